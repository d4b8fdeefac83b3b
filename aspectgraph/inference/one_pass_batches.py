"""The part of the one-pass engine that needs the device. It takes and gives arrays of numbers, and sees no text.

A target is a row `(sentence, first word, word after the last)`, as in `OnePass`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from aspectgraph.graphs.layout import all_to_host, pointers, ranges, to_device
from aspectgraph.graphs.samplers import plan_bounded_batches
from aspectgraph.inference.requests import Query
from aspectgraph.inference.workers import in_main_process
from aspectgraph.models.encoders.pieces import TokenIds
from aspectgraph.models.execution import autocast, evaluating, inference_batch_size, inference_precision
from aspectgraph.models.one_pass import HeadOutputs, OnePass

T = TypeVar("T")
# Each target walks its own copy of its sentence. One walk takes at most `batch_size` times this many words.
_WALKED_WORDS = 512
NOT_GIVEN = -1


class Walks(NamedTuple):
    """Some targets, classified.

    Attributes:
        rows: The targets.
        numbers: Each one's number among those that were given, or `NOT_GIVEN` if the model found it.
        logits: As in `Classified`.
        weights: Likewise.
    """

    rows: np.ndarray
    numbers: np.ndarray
    logits: np.ndarray
    weights: np.ndarray


class ParsedBatch(NamedTuple):
    """All that one pass tells of a batch of sentences.

    Attributes:
        sentences: Their numbers.
        has_implicit: For each, whether it holds an opinion that names no aspect.
        heads: For each of their words, its head's place in the sentence, or -1.
        relations: The id of its relation.
        tags: The id of its tag.
        has_opinion: Whether an opinion in its own sentence is about it.
        walks: Their targets, given and found.
    """

    sentences: np.ndarray
    has_implicit: np.ndarray
    heads: np.ndarray
    relations: np.ndarray
    tags: np.ndarray
    has_opinion: np.ndarray
    walks: list[Walks]


def _in_batch(given: np.ndarray, batch: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The given targets that lie in one batch out of `count` sentences, as rows of that batch, and their numbers."""
    place = np.full(count, -1)
    place[batch] = np.arange(len(batch))
    numbers = np.flatnonzero(place[given[:, 0]] >= 0)
    return np.column_stack([place[given[numbers, 0]], given[numbers, 1:]]), numbers


class OnePassBatches:
    """Runs a one-pass model in batches of sentences of like length. Running out of memory halves all batches."""

    def __init__(self, model: OnePass) -> None:
        self.model, self._halved_by = model, 1

    @in_main_process
    def parse(
        self, sentences: TokenIds, given: np.ndarray, searched: np.ndarray, query: Query, batch_size: int | None
    ) -> list[ParsedBatch]:
        """Parse sentences. Classify the `given` targets, and those found in the sentences that `searched` marks."""

        def batches(size: int) -> Iterator[ParsedBatch]:
            for batch, outputs in self._encoded(sentences, size):
                trees, model = self.model.trees(outputs), self.model
                terms = model.targets(outputs, query.targets) if searched[batch].any() else trees.new_zeros(0, 3)
                of_words = outputs.tags.argmax(1), model.has_opinion(outputs)
                found, has_implicit, (heads, relations), tags, has_opinion = all_to_host(
                    [terms, model.has_implicit(outputs), trees, *of_words]
                )
                unnamed = np.outer(np.flatnonzero(has_implicit * query.implicit), [1, 0, 0])
                rows, numbers = _in_batch(given, batch, len(searched))
                rows = np.concatenate([rows, found[searched[batch[found[:, 0]]]], unnamed])
                numbers = np.append(numbers, np.full(len(rows) - len(numbers), NOT_GIVEN))
                walks = self._walked(outputs, trees, batch, sentences.lengths, rows, numbers, query.pictures, size)
                yield ParsedBatch(batch, has_implicit, heads, relations, tags, has_opinion, list(walks))

        return self._fitting(batches, batch_size)

    @in_main_process
    def classify(
        self, sentences: TokenIds, trees: np.ndarray, given: np.ndarray, pictures: bool, batch_size: int | None
    ) -> list[Walks]:
        """Classify targets on ready trees, as `OnePass.tree_ids` gives them."""
        lengths, starts = sentences.lengths, pointers(sentences.lengths)

        def batches(size: int) -> Iterator[Walks]:
            for batch, outputs in self._encoded(sentences, size):
                own = to_device(trees[:, ranges(starts[batch], lengths[batch])], self.model.device)
                yield from self._walked(
                    outputs, own, batch, lengths, *_in_batch(given, batch, len(lengths)), pictures, size
                )

        return self._fitting(batches, batch_size)

    def _fitting(self, batches: Callable[[int], Iterator[T]], batch_size: int | None) -> list[T]:
        """All that `batches` yields, at a batch size that fits the device."""
        repwalk, device = self.model.repwalk, self.model.device
        size = batch_size or inference_batch_size(repwalk, device)
        while True:
            try:
                with (
                    torch.inference_mode(device.type == "cpu"),  # It makes each of the many small operators cheaper.
                    evaluating(self.model),
                    autocast(repwalk, device, inference_precision(repwalk, device)),
                ):
                    return list(batches(max(size // self._halved_by, 1)))
            except torch.OutOfMemoryError:
                if size <= self._halved_by:
                    raise
                self._halved_by *= 2

    def _encoded(self, sentences: TokenIds, size: int) -> Iterator[tuple[np.ndarray, HeadOutputs]]:
        """The numbers of each batch's sentences, and their encoding."""
        lengths, starts = sentences.lengths, pointers(sentences.lengths)
        for batch in plan_bounded_batches(lengths, size):
            yield batch, self.model.encode(sentences.select(starts[batch], lengths[batch]))

    def _walked(
        self,
        outputs: HeadOutputs,
        trees: Tensor,
        batch: np.ndarray,
        lengths: np.ndarray,
        rows: np.ndarray,
        numbers: np.ndarray,
        pictures: bool,
        size: int,
    ) -> Iterator[Walks]:
        """Classify the targets of a batch, in parts of a bounded number of words."""
        step = max(size * _WALKED_WORDS // outputs.mask.size(1), 1)
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            sentences = batch[rows[part, 0]]
            num_words = int(lengths[sentences].sum())
            trace = self.model.walk(outputs, trees, to_device(rows[part], trees.device), num_words)
            assert trace.weights is not None and trace.edge_probabilities is not None, "a one-pass model walks"
            weights = torch.cat([trace.weights, trace.edge_probabilities]) if pictures else trace.weights
            results = all_to_host([trace.logits.float(), weights.float().view(-1, num_words).t()])
            yield Walks(np.column_stack([sentences, rows[part, 1:]]), numbers[part], *results)
