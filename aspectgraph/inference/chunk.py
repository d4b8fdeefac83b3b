"""The record that prediction passes from stage to stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.layout import pointers
from aspectgraph.graphs.trees import heads_within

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
        ("row", int),  # Where the rows for those words start in `Chunk.weights`.
    ]
)
_empty = partial(np.zeros, 0, int)


@dataclass(slots=True)
class Chunk:
    """A few hundred texts. Like a PyG `Batch`, it lays their words end to end, and so is cheap to send to a process.

    Given by the predictor:
        texts: The texts. One that needs no reading is empty.
        parses: For each text, a ready parse or `None`.
        asked: The targets that were asked for: a text's number, a span or `None` for NULL, and a group of synonyms.
        needs_targets: For each text, whether the model is to find its targets.
        convention: The kind of target to find there: ``mentions``, ``opinions`` or ``both``.
        implicit: Whether to find the opinions that name no aspect.
        all_trees: Whether to parse even the sentences that have no target.
        pictures: Whether to keep the edges' probabilities, for drawing.
        errors: By number, the texts that can get no predictions, each with the reason.

    Filled in by the one-pass engine's `prepare`; the graph engine fills `parses` there, and these in `run`:
        words: Their spellings, as `prepare` in `text/preparation.py` leaves them.
        starts: Each word's offset in its text.
        ends: The offset after it.
        text_ptr: `[texts + 1]`, where each text's words start.
        sentence_ptr: `[sentences + 1]`, where each sentence's words start.
        token_ids: The words as the encoder reads them.

    Filled in by either engine's `run`:
        heads: Each word's head among the chunk's words, or -1.
        relations: The name of the edge from that head.
        tags: Each word's part of speech.
        targets: A `TARGET` for each prediction.
        logits: `[targets, classes]`.
        weights: A row for each word of each target's context, if the model weighs words. The first column is the
            weight. With `pictures`, RepWalk adds the probabilities of the edge into the word and of its stop edge.
    """

    texts: Sequence[str]
    parses: list[Parse | None] = field(default_factory=list)
    asked: list[tuple[int, Span | None, str | None]] = field(default_factory=list)
    needs_targets: Sequence[bool] = ()
    convention: str = "both"
    implicit: bool = False
    all_trees: bool = False
    pictures: bool = False
    errors: dict[int, InputError] = field(default_factory=dict)

    words: list[str] = field(default_factory=list)
    starts: np.ndarray = field(default_factory=_empty)
    ends: np.ndarray = field(default_factory=_empty)
    text_ptr: np.ndarray = field(default_factory=_empty)
    sentence_ptr: np.ndarray = field(default_factory=_empty)
    token_ids: tuple[np.ndarray, ...] = ()

    heads: np.ndarray = field(default_factory=_empty)
    relations: np.ndarray = field(default_factory=_empty)
    tags: np.ndarray = field(default_factory=_empty)
    targets: np.ndarray = field(default_factory=partial(np.zeros, 0, TARGET))
    logits: np.ndarray = field(default_factory=_empty)
    weights: np.ndarray | None = None

    def parse(self, text: str, first: int, last: int) -> Parse:
        """The tree of a range of the words of `text`."""
        heads, *others = (
            part[first:last].tolist() for part in (self.heads, self.relations, self.tags, self.starts, self.ends)
        )
        relations, tags, starts, ends = others
        return Parse(self.words[first:last], heads_within(heads, first), relations, tags, text, starts, ends)

    def set_results(self, batches: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray | None]]) -> None:
        """Join the batches' targets, logits and weights, in the texts' order. A repeated target keeps its last."""
        if not batches:
            self.targets = self.targets[:0]
            return
        targets, logits, weights = zip(*batches, strict=True)
        joined = np.concatenate(targets)
        joined["row"] = pointers(joined["context_last"] - joined["context_first"])[:-1]
        keys = (3 * joined["text"] + joined["kind"] << 32) + joined["rank"]
        order = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        self.targets, self.logits = joined[order], np.concatenate(logits)[order]
        self.weights = None if weights[0] is None else np.concatenate(weights)
