"""The engine of any architecture: spaCy parses, a tagger finds the targets, and the model reads a graph of each."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import NULL, Context, contexts_of, passages_of, with_placeholders
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.layout import first_of_each, pointers
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.samplers import plan_bounded_batches, runs_of
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.view import BatchView
from aspectgraph.inference.chunk import ASKED, FOUND, IMPLICIT, TARGET, Chunk
from aspectgraph.models.execution import evaluating, traces
from aspectgraph.pipeline.pipeline import Pipeline, TargetFinder

_BATCH_SIZE = 128


def find_targets(
    tagger: TargetFinder, parses: Sequence[Parse], convention: str = "both"
) -> tuple[list[list[Span]], list[list[Context]]]:
    """For each parse, the character spans of its terms, and its sentences with an opinion that names no aspect."""
    passages = [
        (number, first, parse.cut(first, last))
        for number, parse in enumerate(parses)
        for first, last in passages_of(parse)
    ]
    found = []
    with evaluating(tagger):
        for batch in plan_bounded_batches(np.array([len(part) for _, _, part in passages], int), _BATCH_SIZE):
            for rows in tagger.find([passages[number][2] for number in batch], convention):
                found += [(batch[row], first, last) for row, first, last in rows.tolist()]
    spans: list[list[Span]] = [[] for _ in parses]
    implicit: list[list[Context]] = [[] for _ in parses]
    for passage, first, last in sorted(found):
        number, shift, part = passages[passage]
        parse = parses[number]
        if last:
            spans[number].append((parse.starts[shift + first], parse.ends[shift + last - 1]))
        else:
            implicit[number].append(Context(part, NULL, 0 if part is parse else parse.starts[shift]))
    return spans, implicit


# Graphs are built for about so many words at a time, which bounds the memory that a very long text takes.
_WORDS_AT_ONCE = 400_000


def _lay_out(chunk: Chunk, contexts: Sequence[Context]) -> np.ndarray:
    """Write the words of the distinct contexts into the chunk. Returns where each context's words start."""
    firsts, number = first_of_each((id(context.parse), context.shift) for context in contexts)
    parses = [contexts[first].parse for first in firsts]
    lengths = np.array([len(parse) for parse in parses])

    def joined(field: str, dtype: type) -> np.ndarray:
        return np.fromiter(chain.from_iterable(getattr(parse, field) for parse in parses), dtype)

    shifts, heads = np.repeat([contexts[first].shift for first in firsts], lengths), joined("heads", int)
    chunk.words, chunk.relations, chunk.tags = (
        joined("words", object).tolist(),
        joined("relations", object),
        joined("tags", object),
    )
    chunk.starts, chunk.ends = joined("starts", int) + shifts, joined("ends", int) + shifts
    chunk.heads = np.where(heads < 0, -1, heads + pointers(lengths)[:-1].repeat(lengths))
    return pointers(lengths)[number]


class GraphEngine:
    """`tagger` is called only when targets must be found, since it may have to load one."""

    def __init__(self, pipeline: Pipeline, parser: AnyParser, tagger: Callable[[], TargetFinder]) -> None:
        self.pipeline, self.parser, self.tagger = pipeline, parser, tagger

    def prepare(self, chunk: Chunk) -> None:
        """Parse the texts that have no parse yet."""
        unparsed = [number for number, text in enumerate(chunk.texts) if text and chunk.parses[number] is None]
        for number, parse in zip(unparsed, self.parser([chunk.texts[number] for number in unparsed]), strict=True):
            chunk.parses[number] = parse

    def run(self, chunk: Chunk, batch_size: int | None = None) -> None:
        """Fill in every target, with its context's words and tree, its logits and its weights."""
        found, chunk.parses = list(self._contexts(chunk)), []
        if not found:
            return
        contexts = [context for *_, context in found]
        contexts = with_placeholders(contexts, self.parser) if self.pipeline.placeholder else contexts
        rows = [
            (
                text,
                kind,
                rank,
                low + context.words[0],
                low + context.words[1],
                low,
                low + len(context.parse),
                context.windowed,
                0,
            )
            for (text, kind, rank, _), context, low in zip(
                found, contexts, _lay_out(chunk, contexts).tolist(), strict=True
            )
        ]
        targets, results = np.array(rows, TARGET), []
        for run in runs_of(
            range(len(contexts)), lambda number: len(contexts[number].parse), len(contexts), _WORDS_AT_ONCE
        ):
            store = GraphStore([contexts[number] for number in run], self.pipeline.vocabulary)
            for graphs, batch, trace in traces(self.pipeline.module, self.pipeline.graphs(store), batch_size):
                own, weights = targets[run[0] + graphs], trace.weights
                own["windowed"] |= False if trace.windowed is None else trace.windowed
                if weights is not None and trace.edge_probabilities is not None and chunk.pictures:
                    view, edges = BatchView(batch), trace.edge_probabilities
                    into_node = edges.new_ones(view.num_nodes).index_copy(0, batch.edge_index[1].long(), edges)
                    weights = torch.stack([weights, into_node[view.words], into_node[view.stops]], dim=1)
                table = None if weights is None else weights.float().view(len(weights), -1).cpu().numpy()
                results.append((own, trace.logits.float().cpu().numpy(), table))
        chunk.set_results(results)

    def _contexts(self, chunk: Chunk) -> Iterator[tuple[int, int, int, Context]]:
        """Each target's text, kind and rank, as in `TARGET`, and its context."""
        parses = {number: parse for number, parse in enumerate(chunk.parses) if parse}
        targets: dict[int, list[tuple[int, int, Span | None]]] = {number: [] for number in parses}
        for rank, (text, span, _) in enumerate(chunk.asked):
            targets.get(text, []).append((ASKED, rank, span))
        if searched := [number for number in parses if chunk.needs_targets[number] or chunk.implicit]:
            found = find_targets(self.tagger(), [parses[number] for number in searched], chunk.convention)
            for text, spans, sentences in zip(searched, *found, strict=True):
                if chunk.needs_targets[text]:
                    targets[text] += [(FOUND, rank, span) for rank, span in enumerate(spans)]
                if chunk.implicit:
                    yield from ((text, IMPLICIT, rank, sentence) for rank, sentence in enumerate(sentences))
        for text, own in targets.items():
            try:
                contexts = (
                    contexts_of(parses[text], [span for *_, span in own], self.pipeline.whole_words) if own else []
                )
                yield from ((text, kind, rank, context) for (kind, rank, _), context in zip(own, contexts, strict=True))
            except InputError as error:
                chunk.errors[text] = error
