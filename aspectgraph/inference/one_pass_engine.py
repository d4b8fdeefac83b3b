"""The engine of a one-pass model: one encoder pass over a sentence gives its tree, its targets and their labels."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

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
from aspectgraph.graphs.layout import pointers, ranges
from aspectgraph.inference.chunk import ASKED, FOUND, IMPLICIT, TARGET, Chunk, Classified, Findings, Trees
from aspectgraph.inference.one_pass_batches import NOT_GIVEN, OnePassBatches
from aspectgraph.inference.requests import Query
from aspectgraph.pipeline.pipeline import OnePassPipeline
from aspectgraph.text.splitter import Words, split

PRONOUNS = frozenset(["it", "its", "they", "this", "these", "that", "he", "she", "both", "mine"])


def _asked_targets(chunk: Chunk, words: Words, blocks: list[int]) -> tuple[np.ndarray, dict[int, InputError]]:
    """The targets that were asked for, and by their text's number the faults of those that hold no word."""
    targets, errors = [], {}
    text_ptr, starts, ends = (part.tolist() for part in (words.text_ptr, words.starts, words.ends))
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
            errors[text] = error
            continue
        context = blocks[bisect_right(blocks, first) - 1], blocks[bisect_left(blocks, last)]
        targets.append((text, ASKED, rank, first, last, *context, False, 0))
    return np.array(targets, TARGET), errors


def _blocks_in_contexts(targets: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """For each block, whether any target's context has words of it."""
    low, high = blocks.searchsorted(targets["context_first"], "right") - 1, blocks.searchsorted(targets["context_last"])
    return (np.bincount(low, minlength=len(blocks)) - np.bincount(high, minlength=len(blocks))).cumsum()[:-1] > 0


def _is_part_of_sentence(words: Words, targets: np.ndarray) -> np.ndarray:
    """For each target, whether its context is only a part of a very long sentence."""
    starts_sentence = np.zeros(len(words.words) + 1, bool)
    starts_sentence[words.sentence_ptr] = True
    return ~(starts_sentence[targets["context_first"]] & starts_sentence[targets["context_last"]])


def _with_neighbours(words: Words, tags: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The targets, where one in a fragment also gets the next sentence, and one in a very long sentence a window."""
    targets, is_short = targets.copy(), targets["context_last"] - targets["context_first"] <= MAX_FRAGMENT_TOKENS
    is_long = _is_part_of_sentence(words, targets) | (targets["context_last"] - targets["context_first"] > MAX_WORDS)
    contexts = targets[["context_first", "context_last", "windowed"]]
    numbers = np.flatnonzero((is_short | is_long) & (targets["first"] < targets["last"]))
    bounds, of_text = words.sentence_ptr.tolist(), words.sentence_ptr.searchsorted(words.text_ptr).tolist()
    contexts[numbers] = [
        context_range(words.words, tags, bounds[of_text[text] : of_text[text + 1] + 1], first, last)
        for text, first, last in targets[["text", "first", "last"]][numbers].tolist()
    ]
    return targets


def _without_opinion_words(results: list[Classified]) -> Iterator[np.ndarray]:
    """The first words of the aspects whose walk is not likely to stop at any one word."""
    for targets, _, weights in results:
        assert weights is not None, "a one-pass model weighs words"
        heaviest = np.maximum.reduceat(weights[:, 0], pointers(targets["context_last"] - targets["context_first"])[:-1])
        yield targets["first"][(heaviest < 0.5) & (targets["first"] < targets["last"])]


def _add_verdicts(targets: np.ndarray, blocks: np.ndarray, gives_verdict: np.ndarray, has_opinion: np.ndarray) -> None:
    """Where a target has no opinion, add the next sentence if that starts with a pronoun and holds one."""
    following = blocks.searchsorted(targets["context_last"])
    ends = np.append(blocks, 0)[following + 1]
    lacks_opinion = (targets["first"] < targets["last"]) & ~has_opinion[targets["first"]] & (targets["windowed"] == 0)
    extended = lacks_opinion & gives_verdict[following] & (ends - targets["context_first"] <= MAX_WORDS)
    targets["context_last"][extended] = ends[extended]


def _rows(targets: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """Targets as the model takes them, where their contexts are the sentences of these numbers."""
    shift = targets["context_first"]
    return np.column_stack([sentences, targets["first"] - shift, targets["last"] - shift])


class _ChunkRun:
    """The work on one chunk. A block is a sentence, or a part of a very long one.

    Attributes:
        blocks: `[blocks + 1]`, where each block's words start.
        texts: Each block's text.
        is_english: Whether each block is in English.
        trees: The words. Their trees are filled in as their blocks are parsed.
        has_implicit: Likewise, whether each block holds an opinion that names no aspect. There is one spare.
        has_opinion: Likewise, whether an opinion in its own block is about each word.
    """

    def __init__(
        self,
        engine: OnePassEngine,
        texts: Sequence[str],
        languages: Sequence[str],
        query: Query,
        batch_size: int | None,
    ) -> None:
        self.engine, self.query, self.batch_size = engine, query, batch_size
        self.words = words = split(texts, languages)
        self.token_ids = engine.model.encoder.tokenize([words.words])
        self.blocks = np.array([first for first, _ in in_blocks(words.sentence_ptr.tolist())] + [len(words.words)])
        self.texts = words.text_ptr.searchsorted(self.blocks[:-1], "right") - 1
        self.is_english = np.array([language == "en" for language in languages], bool)[self.texts]
        self.trees = Trees.unparsed(words.words, words.starts, words.ends)
        self.has_implicit, self.has_opinion = np.zeros(len(self.blocks), bool), np.zeros(len(words.words), bool)

    def classify(self, asked: np.ndarray, searched: np.ndarray) -> list[Classified]:
        """The `asked` targets and those of the `searched` blocks: on their own block, and some again on more."""
        blocks, words, under = self.blocks, self.words, _blocks_in_contexts(asked, self.blocks)
        pronouns = np.array([words.words[first].lower() in PRONOUNS for first in blocks[:-1].tolist()], bool)
        pronouns &= self.is_english & (np.diff(self.texts, prepend=-1) == 0)  # A first sentence refers to no other.
        needed = searched | self.query.implicit | under | (pronouns & np.roll(under, 1))
        in_one_block = blocks[blocks.searchsorted(asked["context_first"]) + 1] == asked["context_last"]
        results = self.parse(needed, asked[in_one_block], searched)

        for firsts in _without_opinion_words(results):
            self.has_opinion[firsts] = False
        first_pass = np.concatenate([asked[~in_one_block], *(result.targets for result in results)])
        targets = _with_neighbours(words, self.trees.tags, first_pass)
        _add_verdicts(targets, blocks, np.append(pronouns, False) & self.has_implicit, self.has_opinion)
        if len(wider := targets[(targets != first_pass) | (np.arange(len(targets)) < (~in_one_block).sum())]):
            self.parse(_blocks_in_contexts(wider, blocks) & ~needed, asked[:0], searched)
            results += self._classify_again(wider)
        return results

    def parse(self, needed: np.ndarray, asked: np.ndarray, searched: np.ndarray) -> list[Classified]:
        """Fill in the `needed` blocks. Classify the `asked` targets, which lie in one each, and those found there."""
        if not len(numbers := np.flatnonzero(needed)):
            return []
        firsts, lengths, trees, results = self.blocks[numbers], np.diff(self.blocks)[numbers], self.trees, []
        sentences, given = (
            self.token_ids.select(firsts, lengths),
            _rows(asked, firsts.searchsorted(asked["context_first"])),
        )
        for batch in self.engine.batches.parse(sentences, given, searched[numbers], self.query, self.batch_size):
            own_firsts, own_lengths = firsts[batch.sentences], lengths[batch.sentences]
            words = ranges(own_firsts, own_lengths)
            trees.heads[words] = np.where(batch.heads < 0, -1, batch.heads + own_firsts.repeat(own_lengths))
            trees.relations[words] = self.engine.relations[batch.relations]
            trees.relations[words[batch.heads < 0]] = "ROOT"
            trees.tags[words], self.has_opinion[words] = self.engine.tags[batch.tags], batch.has_opinion
            self.has_implicit[numbers[batch.sentences]] = batch.has_implicit
            for walks in batch.walks:
                targets = self._as_found(numbers[walks.rows[:, 0]], walks.rows[:, 1], walks.rows[:, 2])
                was_asked = walks.numbers != NOT_GIVEN
                targets[was_asked] = asked[walks.numbers[was_asked]]
                results.append(Classified(targets, walks.logits, walks.weights))
        return results

    def _as_found(self, blocks: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Targets that the model found in these blocks, at these places."""
        found, low, high = np.zeros(len(blocks), TARGET), self.blocks[blocks], self.blocks[blocks + 1]
        found["text"], found["kind"] = self.texts[blocks], np.where(last > 0, FOUND, IMPLICIT)
        found["rank"], found["first"], found["last"] = low + first, low + first, low + last
        found["context_first"], found["context_last"] = low, high
        found["windowed"] = _is_part_of_sentence(self.words, found)
        return found

    def _classify_again(self, targets: np.ndarray) -> list[Classified]:
        """Classify targets on contexts that are not single blocks. The blocks' trees are cut to fit, and joined."""
        contexts, context_of = np.unique(
            np.stack([targets["context_first"], targets["context_last"]], axis=1), axis=0, return_inverse=True
        )
        sentences = self.token_ids.select(contexts[:, 0], contexts[:, 1] - contexts[:, 0])
        trees = self.engine.model.tree_ids([self.trees.parse("", first, last) for first, last in contexts.tolist()])
        given = _rows(targets, context_of)
        walked = self.engine.batches.classify(sentences, trees, given, self.query.pictures, self.batch_size)
        return [Classified(targets[walks.numbers], walks.logits, walks.weights) for walks in walked]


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
        self.batches, self.language_of = OnePassBatches(self.model), pipeline.language_of
        self.relations, self.tags = (np.array(ids.names, object) for ids in (vocabulary.relations, vocabulary.tags))

    def run(self, chunk: Chunk, batch_size: int | None = None) -> Findings:
        run = _ChunkRun(self, chunk.texts, chunk.languages, chunk.query, batch_size)
        asked, errors = _asked_targets(chunk, run.words, run.blocks.tolist())
        results = run.classify(asked, np.array(chunk.needs_targets, bool)[run.texts])
        return Findings(run.trees, Classified.joined(results), errors)

    @property
    def identity(self) -> None:
        return None

    def warm_up(self) -> None:
        split(["Ready?"])

    def __call__(self, texts: Sequence[str], *, lemmas: bool = False) -> list[Parse]:
        """The model's own trees of these texts."""
        distinct = list(dict.fromkeys(texts))
        run = _ChunkRun(self, distinct, list(map(self.language_of, distinct)), Query(), None)
        everything = np.ones(len(run.texts), bool)
        run.parse(everything, np.zeros(0, TARGET), searched=~everything)
        ptr = run.words.text_ptr.tolist()
        parses = {text: run.trees.parse(text, ptr[number], ptr[number + 1]) for number, text in enumerate(distinct)}
        return [parses[text] for text in texts]
