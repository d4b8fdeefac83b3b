"""The records that prediction passes from stage to stage: a `Chunk` goes into an engine, and `Findings` come out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.layout import pointers
from aspectgraph.graphs.trees import heads_within
from aspectgraph.inference.requests import Query
from aspectgraph.text.headings import Item

# The kinds of target, in the order in which a text's predictions are listed.
ASKED, FOUND, IMPLICIT = range(3)
TARGET = np.dtype(
    [
        ("text", int),  # The number of its text in the chunk.
        ("kind", int),
        ("rank", int),  # Orders the targets of one text and kind. An asked target's is its index in `Chunk.asked`.
        ("first", int),  # Its first word, and
        ("last", int),  # the word after its last. The two are equal for a NULL target.
        ("context_first", int),  # Likewise for the words from which it is classified.
        ("context_last", int),
        ("windowed", int),  # Whether those are only a part of a very long sentence.
        ("row", int),  # Where the rows for those words start in `Classified.weights`.
    ]
)


@dataclass(frozen=True)
class Chunk:
    """A few hundred texts, and what is asked of them.

    Attributes:
        texts: The texts. One that needs no reading is empty.
        languages: For each text, the language by whose rules it is read.
        parses: For each text, a ready parse or `None`.
        needs_targets: For each text, whether the model is to find its targets.
        asked: The targets that were asked for: a text's number, a span or `None` for NULL, and a group of synonyms.
        errors: By number, the texts that can get no predictions, each with the reason.
        query: The options of the job.
        items: By number, the bare items of the texts that may have a heading such as "Cons".
    """

    texts: Sequence[str]
    languages: Sequence[str]
    parses: Sequence[Parse | None]
    needs_targets: Sequence[bool]
    asked: Sequence[tuple[int, Span | None, str | None]]
    errors: dict[int, InputError]
    query: Query
    items: dict[int, list[Item]] = field(default_factory=dict)


class Trees(NamedTuple):
    """The words of a chunk with their trees, laid end to end as a PyG `Batch` lays its nodes.

    Attributes:
        words: Their spellings, as `prepare` in `text/preparation.py` leaves them.
        starts: Each word's offset in its text.
        ends: The offset after it.
        heads: Each word's head among all these words, or -1.
        relations: The name of the edge from that head.
        tags: Each word's part of speech.
    """

    words: list[str]
    starts: np.ndarray
    ends: np.ndarray
    heads: np.ndarray
    relations: np.ndarray
    tags: np.ndarray

    @classmethod
    def unparsed(cls, words: list[str], starts: np.ndarray, ends: np.ndarray) -> Trees:
        """Words whose heads, relations and tags are yet to be filled in."""
        return cls(words, starts, ends, np.full(len(words), -1), *np.full((2, len(words)), "", object))

    def parse(self, text: str, first: int, last: int) -> Parse:
        """The tree of a range of the words of `text`."""
        starts, ends, heads, relations, tags = (part[first:last].tolist() for part in self[1:])
        return Parse(self.words[first:last], heads_within(heads, first), relations, tags, text, starts, ends)


class Classified(NamedTuple):
    """Targets, with what the model made of them.

    Attributes:
        targets: A `TARGET` for each prediction.
        logits: `[targets, classes]`.
        weights: A row for each word of each target's context, if the model weighs words. The first column is the
            weight. For pictures, RepWalk adds the probabilities of the edge into the word and of its stop edge.
    """

    targets: np.ndarray
    logits: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def joined(cls, batches: Sequence[Classified]) -> Classified:
        """The batches as one, in the texts' order. A target that was classified twice keeps its last result."""
        if not batches:
            return cls(np.zeros(0, TARGET), np.zeros(0), None)
        targets, logits, weights = zip(*batches, strict=True)
        joined = np.concatenate(targets)
        joined["row"] = pointers(joined["context_last"] - joined["context_first"])[:-1]
        keys = (3 * joined["text"] + joined["kind"] << 32) + joined["rank"]
        order = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        return cls(
            joined[order], np.concatenate(logits)[order], None if weights[0] is None else np.concatenate(weights)
        )


class Findings(NamedTuple):
    """What an engine makes of a chunk. `errors` has the texts whose asked targets turn out to hold no word."""

    trees: Trees
    classified: Classified
    errors: dict[int, InputError]
