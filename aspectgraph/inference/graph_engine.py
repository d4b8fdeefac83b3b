"""The engine of any architecture: spaCy parses, a tagger finds the targets, and the model reads a graph of each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import NULL, Context, contexts_of, passages_of, with_placeholders
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.layout import all_to_host, first_of_each, pointers
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.samplers import plan_bounded_batches, runs_of
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.view import BatchView
from aspectgraph.inference.chunk import ASKED, FOUND, IMPLICIT, TARGET, Chunk, Classified, Findings, Trees
from aspectgraph.inference.workers import in_main_process
from aspectgraph.models.execution import evaluating, traces
from aspectgraph.pipeline.pipeline import Pipeline, TargetFinder, device_of

_BATCH_SIZE = 128


def _found(tagger: TargetFinder, batches: list[Any], convention: str) -> list[np.ndarray]:
    """For each batch that the tagger has tokenized, the rows of its terms and its NULL targets."""
    with evaluating(tagger):
        return [torch.cat(tagger.find(batch, convention)).cpu().numpy() for batch in batches]


def find_targets(
    tagger: TargetFinder,
    parses: Sequence[Parse],
    convention: str = "both",
    find: Callable[[list[Any], str], list[np.ndarray]] | None = None,
) -> tuple[list[list[Span]], list[list[Context]]]:
    """For each parse, the character spans of its terms, and its sentences with an opinion that names no aspect.

    `find` runs the tagger on tokenized batches, if that is not to be done here.
    """
    passages = [
        (number, first, parse.cut(first, last))
        for number, parse in enumerate(parses)
        for first, last in passages_of(parse)
    ]
    plan = plan_bounded_batches(np.array([len(part) for _, _, part in passages], int), _BATCH_SIZE)
    batches = [tagger.tokenize([passages[number][2] for number in batch]) for batch in plan]
    found = [
        (batch[row], first, last)
        for batch, rows in zip(plan, (find or partial(_found, tagger))(batches, convention), strict=True)
        for row, first, last in rows.tolist()
    ]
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


def _laid_out(contexts: Sequence[Context]) -> tuple[Trees, np.ndarray]:
    """The words of the distinct contexts, and where each context's words start among them."""
    firsts, number = first_of_each((id(context.parse), context.shift) for context in contexts)
    parses = [contexts[first].parse for first in firsts]
    lengths = np.array([len(parse) for parse in parses], int)

    def joined(field: str, dtype: type) -> np.ndarray:
        return np.fromiter(chain.from_iterable(getattr(parse, field) for parse in parses), dtype)

    shifts, heads = np.array([contexts[first].shift for first in firsts], int).repeat(lengths), joined("heads", int)
    trees = Trees(
        joined("words", object).tolist(),
        joined("starts", int) + shifts,
        joined("ends", int) + shifts,
        np.where(heads < 0, -1, heads + pointers(lengths)[:-1].repeat(lengths)),
        joined("relations", object),
        joined("tags", object),
    )
    return trees, pointers(lengths)[number]


class GraphEngine:
    """`tagger` is called only when targets must be found, since it may have to load one."""

    def __init__(self, pipeline: Pipeline, parser: AnyParser, tagger: Callable[[], TargetFinder]) -> None:
        self.pipeline, self.parser, self.tagger = pipeline, parser, tagger

    def run(self, chunk: Chunk, batch_size: int | None = None) -> Findings:
        errors: dict[int, InputError] = {}
        found = list(self._contexts(chunk, errors))
        contexts = [context for *_, context in found]
        contexts = with_placeholders(contexts, self.parser) if contexts and self.pipeline.placeholder else contexts
        trees, starts = _laid_out(contexts)
        rows = [
            (*key, low + context.words[0], low + context.words[1], low, low + len(context.parse), context.windowed, 0)
            for (*key, _), context, low in zip(found, contexts, starts.tolist(), strict=True)
        ]
        targets, results = np.array(rows, TARGET), []
        for run in runs_of(range(len(rows)), lambda number: len(contexts[number].parse), len(rows), _WORDS_AT_ONCE):
            store = GraphStore([contexts[number] for number in run], self.pipeline.vocabulary)
            store.parses = []  # The model has no use for them, and they would be slow to send to it.
            results += self._classify(store, targets[run], chunk.query.pictures, batch_size)
        return Findings(trees, Classified.joined(results), errors)

    @in_main_process
    def _find(self, batches: list[Any], convention: str) -> list[np.ndarray]:
        tagger, device = self.tagger(), self.pipeline.device
        return _found(tagger if device_of(tagger) == device else tagger.to(device), batches, convention)

    @in_main_process
    def _classify(
        self, store: GraphStore, targets: np.ndarray, pictures: bool, batch_size: int | None
    ) -> list[Classified]:
        """Run the model on a store that has a graph for each of these targets."""
        results = []
        for graphs, batch, trace in traces(self.pipeline.module, self.pipeline.graphs(store), batch_size):
            own, weights = targets[graphs], trace.weights
            own["windowed"] |= False if trace.windowed is None else trace.windowed
            if weights is None:
                results.append(Classified(own, trace.logits.float().cpu().numpy(), None))
                continue
            if trace.edge_probabilities is not None and pictures:
                view, edges = BatchView(batch), trace.edge_probabilities
                into_node = edges.new_ones(view.num_nodes).index_copy(0, batch.edge_index[1].long(), edges)
                weights = torch.stack([weights, into_node[view.words], into_node[view.stops]], dim=1)
            results.append(
                Classified(own, *all_to_host([trace.logits.float(), weights.float().view(len(weights), -1)]))
            )
        return results

    def _parses(self, chunk: Chunk) -> dict[int, Parse]:
        """By number, the parse of each text that has words."""
        unparsed = [number for number, text in enumerate(chunk.texts) if text and chunk.parses[number] is None]
        new = dict(zip(unparsed, self.parser([chunk.texts[number] for number in unparsed]), strict=True))
        return {number: parse for number, given in enumerate(chunk.parses) if (parse := new.get(number, given))}

    def _contexts(self, chunk: Chunk, errors: dict[int, InputError]) -> Iterator[tuple[int, int, int, Context]]:
        """Each target's text, kind and rank, as in `TARGET`, and its context. Faulty texts are added to `errors`."""
        parses, query = self._parses(chunk), chunk.query
        targets: dict[int, list[tuple[int, int, Span | None]]] = {number: [] for number in parses}
        for rank, (text, span, _) in enumerate(chunk.asked):
            targets.get(text, []).append((ASKED, rank, span))
        if searched := [number for number in parses if chunk.needs_targets[number] or query.implicit]:
            found = find_targets(self.tagger(), [parses[number] for number in searched], query.targets, self._find)
            for text, spans, sentences in zip(searched, *found, strict=True):
                if chunk.needs_targets[text]:
                    targets[text] += [(FOUND, rank, span) for rank, span in enumerate(spans)]
                if query.implicit:
                    yield from ((text, IMPLICIT, rank, sentence) for rank, sentence in enumerate(sentences))
        for text, own in targets.items():
            try:
                contexts = (
                    contexts_of(parses[text], [span for *_, span in own], self.pipeline.whole_words) if own else []
                )
                yield from ((text, kind, rank, context) for (kind, rank, _), context in zip(own, contexts, strict=True))
            except InputError as error:
                errors[text] = error
