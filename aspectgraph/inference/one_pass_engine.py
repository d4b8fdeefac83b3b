"""The engine of a one-pass model: one encoder pass over a sentence gives its tree, its targets and their labels."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import (
    MAX_FRAGMENT_TOKENS,
    MAX_WORDS,
    check_aspect,
    context_range,
    in_blocks,
    null_context,
)
from aspectgraph.graphs.examples import Parse
from aspectgraph.graphs.layout import pointers, ranges, to_device
from aspectgraph.graphs.samplers import plan_bounded_batches
from aspectgraph.inference.chunk import ASKED, FOUND, IMPLICIT, TARGET, Chunk
from aspectgraph.models.encoders.pieces import TokenIds
from aspectgraph.models.execution import autocast, evaluating, inference_batch_size, inference_precision
from aspectgraph.models.one_pass import HeadOutputs
from aspectgraph.pipeline.pipeline import OnePassPipeline
from aspectgraph.text.splitter import split

# Each target walks its own copy of its sentence. One walk takes at most `batch_size` times this many words.
_WALKED_WORDS = 512
PRONOUNS = frozenset(["it", "its", "they", "this", "these", "that", "he", "she", "both", "mine"])
# Some targets, with their logits and their words' weights.
BatchResult = tuple[np.ndarray, np.ndarray, np.ndarray]


def _blocks(chunk: Chunk) -> np.ndarray:
    """`[blocks + 1]`, where each sentence starts, and each further block of a very long one."""
    return np.array([first for first, _ in in_blocks(chunk.sentence_ptr.tolist())] + [len(chunk.words)])


def _blocks_in_contexts(targets: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """For each block, whether any target's context has words of it."""
    low, high = blocks.searchsorted(targets["context_first"], "right") - 1, blocks.searchsorted(targets["context_last"])
    return (np.bincount(low, minlength=len(blocks)) - np.bincount(high, minlength=len(blocks))).cumsum()[:-1] > 0


def _is_part_of_sentence(chunk: Chunk, targets: np.ndarray) -> np.ndarray:
    """For each target, whether its context is only a part of a very long sentence."""
    starts_sentence = np.zeros(len(chunk.words) + 1, bool)
    starts_sentence[chunk.sentence_ptr] = True
    return ~(starts_sentence[targets["context_first"]] & starts_sentence[targets["context_last"]])


def _with_neighbours(chunk: Chunk, targets: np.ndarray) -> np.ndarray:
    """The targets, where one in a fragment also gets the next sentence, and one in a very long sentence a window."""
    targets, is_short = targets.copy(), targets["context_last"] - targets["context_first"] <= MAX_FRAGMENT_TOKENS
    is_long = _is_part_of_sentence(chunk, targets) | (targets["context_last"] - targets["context_first"] > MAX_WORDS)
    contexts = targets[["context_first", "context_last", "windowed"]]
    numbers = np.flatnonzero((is_short | is_long) & (targets["first"] < targets["last"]))
    bounds, of_text = chunk.sentence_ptr.tolist(), chunk.sentence_ptr.searchsorted(chunk.text_ptr).tolist()
    contexts[numbers] = [
        context_range(chunk.words, chunk.tags, bounds[of_text[text] : of_text[text + 1] + 1], first, last)
        for text, first, last in targets[["text", "first", "last"]][numbers].tolist()
    ]
    return targets


def _without_opinion_words(results: list[BatchResult]) -> Iterator[np.ndarray]:
    """The first words of the aspects whose walk is not likely to stop at any one word."""
    for targets, _, weights in results:
        heaviest = np.maximum.reduceat(weights[:, 0], pointers(targets["context_last"] - targets["context_first"])[:-1])
        yield targets["first"][(heaviest < 0.5) & (targets["first"] < targets["last"])]


def _add_verdicts(targets: np.ndarray, blocks: np.ndarray, gives_verdict: np.ndarray, has_opinion: np.ndarray) -> None:
    """Where a target has no opinion, add the next sentence if that starts with a pronoun and holds one."""
    following = blocks.searchsorted(targets["context_last"])
    ends = np.append(blocks, 0)[following + 1]
    lacks_opinion = (targets["first"] < targets["last"]) & ~has_opinion[targets["first"]] & (targets["windowed"] == 0)
    extended = lacks_opinion & gives_verdict[following] & (ends - targets["context_first"] <= MAX_WORDS)
    targets["context_last"][extended] = ends[extended]


def _positions(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The index of each value in `among`."""
    order = among.argsort()
    return order[among.searchsorted(values, sorter=order)]


class OnePassEngine:
    """Splits words by rule, and runs the model on each sentence.

    The few targets that need more than their own sentence are classified again, on the joined trees: one in a
    fragment ("The pizza? Burnt."), one whose verdict follows a pronoun ("I had the soup. It was cold."), and one in
    a very long sentence.

    Since it makes trees, it also serves as the model's parser (`AnyParser`) in training and evaluation.
    """

    has_lemmas = was_chosen = False

    def __init__(self, pipeline: OnePassPipeline) -> None:
        self.model, self.description, vocabulary = pipeline.finder, pipeline.parser, pipeline.vocabulary
        self._halved_by = 1
        self._relations, self._tags = (np.array(ids.names, object) for ids in (vocabulary.relations, vocabulary.tags))

    def prepare(self, chunk: Chunk) -> None:
        """Fill in the words, their token ids, and the words of the asked targets."""
        chunk.words, chunk.starts, chunk.ends, chunk.text_ptr, chunk.sentence_ptr = split(chunk.texts)
        chunk.token_ids = self.model.encoder.tokenize([chunk.words])
        targets, blocks = [], _blocks(chunk).tolist()
        text_ptr, starts, ends = (part.tolist() for part in (chunk.text_ptr, chunk.starts, chunk.ends))
        for rank, (text, span, _) in enumerate(chunk.asked):
            low, high = text_ptr[text : text + 2]
            if low == high:
                continue
            if span is None:
                targets.append((text, ASKED, rank, low, low, *null_context(low, high), 0))
                continue
            first, last = bisect_right(ends, span[0], low, high), bisect_left(starts, span[1], low, high)
            try:
                check_aspect(span, first, last)
            except InputError as error:
                chunk.errors[text] = error
                continue
            context = blocks[bisect_right(blocks, first) - 1], blocks[bisect_left(blocks, last)]
            targets.append((text, ASKED, rank, first, last, *context, False, 0))
        chunk.targets = np.array(targets, TARGET)

    def run(self, chunk: Chunk, batch_size: int | None = None) -> None:
        """Fill in the trees, and every target with its logits and weights. Running out of memory halves all batches."""
        size = batch_size or inference_batch_size(self.model.repwalk, self.model.device)
        while True:
            try:
                return self._run(chunk, max(size // self._halved_by, 1))
            except torch.OutOfMemoryError:
                if size <= self._halved_by:
                    raise
                self._halved_by *= 2

    def _run(self, chunk: Chunk, size: int) -> None:
        blocks, asked, count = _blocks(chunk), chunk.targets, len(chunk.words)
        texts, under = chunk.text_ptr.searchsorted(blocks[:-1], "right") - 1, _blocks_in_contexts(asked, blocks)
        pronouns = np.array([chunk.words[first].lower() in PRONOUNS for first in blocks[:-1].tolist()], bool)
        pronouns &= np.diff(texts, prepend=-1) == 0  # A text's first sentence refers to no other.
        needed = np.array(chunk.needs_targets, bool)[texts] | (chunk.implicit or chunk.all_trees) | under
        needed |= pronouns & np.roll(under, 1)
        asked_block = blocks.searchsorted(asked["context_first"])
        in_one_block = blocks[asked_block + 1] == asked["context_last"]

        chunk.heads, chunk.relations, chunk.tags = np.full(count, -1), *np.full((2, count), "", object)
        has_implicit, has_opinion = np.zeros(len(blocks), bool), np.zeros(count, bool)
        results: list[BatchResult] = []
        repwalk, device = self.model.repwalk, self.model.device
        with evaluating(self.model), autocast(repwalk, device, inference_precision(repwalk, device)):
            for batch, outputs, trees in self._parsed(chunk, blocks, needed, size):
                implicit = self.model.implicit(outputs).cpu().numpy()
                has_implicit[batch[implicit[:, 0]]] = True
                has_opinion[ranges(blocks[batch], np.diff(blocks)[batch])] = (
                    self.model.has_opinion(outputs).cpu().numpy()
                )
                found = self._found(chunk, outputs, implicit, blocks, batch, texts[batch])
                targets = np.concatenate([asked[in_one_block & np.isin(asked_block, batch)], found])
                sentences = _positions(targets["context_first"], blocks[batch])
                results += self._walked(chunk, outputs, trees, targets, sentences, size)

            for words in _without_opinion_words(results):
                has_opinion[words] = False
            first_pass = np.concatenate([asked[~in_one_block], *(targets for targets, _, _ in results)])
            targets = _with_neighbours(chunk, first_pass)
            _add_verdicts(targets, blocks, np.append(pronouns, False) & has_implicit, has_opinion)
            if len(wider := targets[(targets != first_pass) | (np.arange(len(targets)) < (~in_one_block).sum())]):
                for _ in self._parsed(chunk, blocks, _blocks_in_contexts(wider, blocks) & ~needed, size):
                    pass  # Parsing fills in the trees of the sentences that these contexts add.
                results += self._walked_again(chunk, wider, size)
        chunk.set_results(results)

    def _encoded(
        self, chunk: Chunk, firsts: np.ndarray, lasts: np.ndarray, size: int
    ) -> Iterator[tuple[np.ndarray, HeadOutputs]]:
        """Run the encoder on ranges of words. Yields the numbers of each batch's ranges, and their encoding."""
        token_ids = TokenIds(*chunk.token_ids)
        for batch in plan_bounded_batches(lasts - firsts, size):
            yield batch, self.model.encode(token_ids.select(firsts[batch], (lasts - firsts)[batch]))

    def _parsed(
        self, chunk: Chunk, blocks: np.ndarray, needed: np.ndarray, size: int
    ) -> Iterator[tuple[np.ndarray, HeadOutputs, Tensor]]:
        """Write the needed blocks' trees into the chunk. Yields each batch's blocks, their encoding and their trees."""
        numbers = np.flatnonzero(needed)
        for batch, outputs in self._encoded(chunk, blocks[numbers], blocks[numbers + 1], size):
            firsts, lengths, trees = blocks[numbers[batch]], np.diff(blocks)[numbers[batch]], self.model.trees(outputs)
            heads, relations, tags = torch.cat([trees, outputs.tags.argmax(1)[None]]).cpu().numpy()
            words = ranges(firsts, lengths)
            chunk.heads[words] = np.where(heads < 0, -1, heads + firsts.repeat(lengths))
            chunk.relations[words], chunk.tags[words] = self._relations[relations], self._tags[tags]
            chunk.relations[words[heads < 0]] = "ROOT"
            yield numbers[batch], outputs, trees

    def _found(
        self,
        chunk: Chunk,
        outputs: HeadOutputs,
        implicit: np.ndarray,
        blocks: np.ndarray,
        batch: np.ndarray,
        texts: np.ndarray,
    ) -> np.ndarray:
        """The targets that the model finds in a batch of blocks, and its implicit opinions, where they are wanted."""
        needs_targets = np.array(chunk.needs_targets, bool)[texts]
        rows = np.zeros((0, 3), int)
        if needs_targets.any():
            rows = self.model.targets(outputs, chunk.convention).cpu().numpy()
            rows = rows[needs_targets[rows[:, 0]]]
        if chunk.implicit:
            rows = np.concatenate([rows, implicit])
        sentence, first, last = rows.T
        found, low, high = np.zeros(len(rows), TARGET), blocks[batch[sentence]], blocks[batch[sentence] + 1]
        found["text"], found["kind"] = texts[sentence], np.where(last > 0, FOUND, IMPLICIT)
        found["rank"], found["first"], found["last"] = low + first, low + first, low + last
        found["context_first"], found["context_last"] = low, high
        found["windowed"] = _is_part_of_sentence(chunk, found)
        return found

    def _walked(
        self, chunk: Chunk, outputs: HeadOutputs, trees: Tensor, targets: np.ndarray, sentences: np.ndarray, size: int
    ) -> Iterator[BatchResult]:
        """Classify targets, each on its sentence of the batch, in parts of a bounded number of words."""
        shift = targets["context_first"]
        rows = np.stack([sentences, targets["first"] - shift, targets["last"] - shift], axis=1)
        step = max(size * _WALKED_WORDS // outputs.mask.size(1), 1)
        for start in range(0, len(targets), step):
            trace = self.model.walk(outputs, trees, to_device(rows[start : start + step], trees.device))
            assert trace.weights is not None and trace.edge_probabilities is not None, "a one-pass model walks"
            weights = torch.cat([trace.weights, trace.edge_probabilities]) if chunk.pictures else trace.weights
            weights = weights.float().view(-1, len(trace.weights)).t()
            yield targets[start : start + step], trace.logits.float().cpu().numpy(), weights.cpu().numpy()

    def _walked_again(self, chunk: Chunk, targets: np.ndarray, size: int) -> Iterator[BatchResult]:
        """Classify targets on contexts that are not single blocks. The blocks' trees are cut to fit, and joined."""
        contexts, context_of = np.unique(
            np.stack([targets["context_first"], targets["context_last"]], axis=1), axis=0, return_inverse=True
        )
        for batch, outputs in self._encoded(chunk, contexts[:, 0], contexts[:, 1], size):
            parses = [chunk.parse("", first, last) for first, last in contexts[batch].tolist()]
            own = np.isin(context_of, batch)
            sentences = _positions(context_of[own], batch)
            yield from self._walked(chunk, outputs, self.model.given_trees(parses), targets[own], sentences, size)

    @property
    def identity(self) -> None:
        return None

    def warm_up(self) -> None:
        split(["Ready?"])

    def __call__(self, texts: Sequence[str], *, lemmas: bool = False) -> list[Parse]:
        """The model's own trees of these texts."""
        distinct = list(dict.fromkeys(texts))
        chunk = Chunk(distinct, needs_targets=[False] * len(distinct), all_trees=True)
        self.prepare(chunk)
        self.run(chunk)
        ptr = chunk.text_ptr.tolist()
        parses = {text: chunk.parse(text, ptr[number], ptr[number + 1]) for number, text in enumerate(distinct)}
        return [parses[text] for text in texts]
