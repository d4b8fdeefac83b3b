"""Running a one-pass model over sentences, and its use as a parser."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aspectgraph.graphs.contexts import MAX_WORDS
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.layout import pointers, to_device
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.parsers.splitting import Words, split
from aspectgraph.models.inference import autocast, evaluating, inference_batch_size, inference_precision
from aspectgraph.models.one_pass.model import OnePass, Reading

NULL = (0, 0)
# A batch holds as many words, its padding included, as so many sentences of this length.
_USUAL_WORDS = 32


class Walk(NamedTuple):
    """One target's walk: the logits, each word's weight, and the probability of each edge of its graph."""

    logits: np.ndarray
    weights: np.ndarray | None
    edges: np.ndarray | None


@dataclass(slots=True)
class Sentence:
    """Words to read, and then what was read from them.

    Attributes:
        targets: The word ranges to walk from. Those that the model finds are added, `NULL` last.
        convention: The kind of target to find, if any.
        implicit: Whether to look for an opinion that names no aspect.
    """

    words: list[str]
    targets: list[Span] = field(default_factory=list)
    convention: str | None = None
    implicit: bool = False
    heads: list[int] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    walks: list[Walk] = field(default_factory=list)


def batches_of(sentences: Sequence[Sentence], size: int) -> Iterator[list[Sentence]]:
    """Longest first. Short sentences make a larger batch."""
    ordered, start = sorted(sentences, key=lambda sentence: -len(sentence.words)), 0
    while start < len(ordered):
        count = max(min(size * _USUAL_WORDS // len(ordered[start].words), 4 * size if size > 1 else 1), 1)
        yield ordered[start : start + count]
        start += count


def parts_of(values: Tensor | None, lengths: np.ndarray) -> Sequence[np.ndarray | None]:
    """Each graph's share of the values, on the host."""
    if values is None:
        return [None] * len(lengths)
    flat, ends = values.float().cpu().numpy(), lengths.cumsum().tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _find(model: OnePass, reading: Reading, batch: Sequence[Sentence]) -> None:
    for convention in {sentence.convention for sentence in batch} - {None}:
        for row, first, last in model.targets(reading, str(convention)).tolist():
            if batch[row].convention == convention and any(map(str.isalnum, "".join(batch[row].words[first:last]))):
                batch[row].targets.append((first, last))
    if any(sentence.implicit for sentence in batch):
        for row in model.implicit(reading)[:, 0].tolist():
            batch[row].targets += [NULL] * batch[row].implicit


def _parse_and_walk(model: OnePass, reading: Reading, batch: Sequence[Sentence]) -> None:
    trees, vocabulary, start = model.trees(reading), model.walker.vocabulary, 0
    heads, relations, tags = torch.stack([*trees, reading.scores.tags.argmax(1)]).tolist()
    relation_names, tag_names = vocabulary.relations.names, vocabulary.tags.names
    for sentence in batch:
        own = slice(start, start := start + len(sentence.words))
        sentence.heads, sentence.tags = heads[own], [tag_names[tag] for tag in tags[own]]
        sentence.relations = [relation_names[relation] for relation in relations[own]]
        sentence.relations[sentence.heads.index(-1)] = "ROOT"
    if not (rows := [(row, *words) for row, sentence in enumerate(batch) for words in sentence.targets]):
        return
    trace = model.walk(reading, trees, to_device(np.array(rows), reading.x.device))
    lengths = np.array([len(batch[row].words) for row, _, _ in rows])
    # A graph's edges are those into each word but the root, and then those into the stop nodes.
    roots = pointers(lengths)[:-1] + [first if last else batch[row].heads.index(-1) for row, first, last in rows]
    order = np.argsort(np.tile(np.repeat(np.arange(len(rows)), lengths), 2), kind="stable")
    kept = to_device(order[~np.isin(order, roots)], reading.x.device)
    edges = parts_of(None if trace.edge_probabilities is None else trace.edge_probabilities[kept], 2 * lengths - 1)
    walks = map(Walk, trace.logits.float().cpu().numpy(), parts_of(trace.weights, lengths), edges)
    for (row, _, _), walk in zip(rows, walks, strict=True):
        batch[row].walks.append(walk)


def read(model: OnePass, sentences: Sequence[Sentence], batch_size: int | None = None, *, walk: bool = True) -> None:
    """Fill in the sentences, each from one encoder pass. Without `walk`, only their targets are found."""
    device = model.heads.distance.device
    with evaluating(model), autocast(model.walker, device, inference_precision(model.walker, device)):
        for batch in batches_of(sentences, batch_size or inference_batch_size(model.walker, device)):
            reading = model.read(model.encoder.tokenize([sentence.words for sentence in batch]))
            _find(model, reading, batch)
            if walk:
                _parse_and_walk(model, reading, batch)


def bounds_of(words: Words) -> list[Span]:
    """The word ranges of the sentences, with any very long one in blocks."""
    ends = [*words.sentences[1:], len(words.words)]
    return [
        (start, min(start + MAX_WORDS, last))
        for first, last in zip(words.sentences, ends, strict=False)
        for start in range(first, last, MAX_WORDS)
    ]


class OwnParser(Parser):
    """Parses with a one-pass model's heads. It takes the name of the pipeline that taught them."""

    def __init__(self, model: OnePass, taught_by: dict[str, Any]) -> None:
        super().__init__(taught_by["name"])
        self.model, self.taught_by = model, taught_by

    @property
    def meta(self) -> dict[str, Any]:
        taught_by = self.taught_by
        return {
            "version": taught_by["version"],
            "lang": taught_by["language"],
            "labels": {"parser": taught_by["relations"]},
        }

    @property
    def identity(self) -> None:
        return None

    def warm_up(self) -> None:
        split(["Ready?"])

    def __call__(self, texts: Sequence[str], *, lemmas: bool = False) -> list[Parse]:
        found = dict(zip(distinct := list(dict.fromkeys(texts)), split(distinct), strict=True))
        parts = {text: {a: Sentence(words.words[a:b]) for a, b in bounds_of(words)} for text, words in found.items()}
        read(self.model, [sentence for part in parts.values() for sentence in part.values()])
        parses = {}
        for text, (words, starts, ends, _) in found.items():
            heads = [head if head < 0 else head + first for first, s in parts[text].items() for head in s.heads]
            relations = list(chain.from_iterable(sentence.relations for sentence in parts[text].values()))
            tags = list(chain.from_iterable(sentence.tags for sentence in parts[text].values()))
            parses[text] = Parse(words, heads, relations, tags, text, starts, ends)
        return [parses[text] for text in texts]
