"""Each opinion as a vector: a weighted mean of the embeddings of the words that say what happened."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from aspectgraph.reviews.embeddings import Embed, unit
from aspectgraph.reviews.report.reviews import Mention
from aspectgraph.reviews.words import Word

_MOST_WORDS = 20_000
_REVIEWS_FOR_CONTEXTS = 5000
_ALIKE = 0.45  # Two words whose embeddings are so near mean much the same.
# The numbers were chosen on the data that `benchmarks/reviews/problems.py` leaves for that.
_RARE_UNDER, _COMMON_OVER = 6, 0.1  # A word in fewer opinions, or in a greater share of them, weighs less.
_CONTEXT, _CONTEXT_KNOWN_FROM, _REVIEW = 0.55, 12, 0.3


class Opinion(NamedTuple):
    """A mention, with the number of its review, that review's language, and its words as `weighed` gives them."""

    review: int
    language: str
    mention: Mention
    words: list[tuple[Word, float]]


class Features:
    """The opinions of one side, such as all the complaints of a file.

    Attributes:
        columns: The column of each word, by its language and key.
        weights: `[opinions, words]`, sparse, with rows of unit length.
        reviews: Each opinion's review, numbered from 0.
        meanings: `[words, size]`, the embeddings, less the mean of their language.
        vectors: The same, each moved towards the reviews in which the word is used. That brings "toilets" nearer to
            "showers" in a file about lounges, and gives a meaning to words that the embeddings know only in pieces.
    """

    def __init__(self, opinions: Iterable[Opinion], embed: Embed) -> None:
        columns: dict[tuple[str, str], int] = {}
        spellings: Counter[tuple[int, str]] = Counter()
        words, weights, in_phrase, ends, reviews = array("i"), array("f"), array("b"), array("i", [0]), array("i")
        for opinion in opinions:
            for word, weight in opinion.words:
                words.append(columns.setdefault((opinion.language, word.key), len(columns)))
                weights.append(weight)
                in_phrase.append(word.overlaps(opinion.mention.opinion))
                spellings[words[-1], word.spelling] += 1
            ends.append(len(words))
            reviews.append(opinion.review)
        self.reviews = np.unique(reviews, return_inverse=True)[1]

        uses = np.bincount(words, minlength=len(columns))
        # A word that is often part of an opinion phrase, as "crashes" is, says what went wrong.
        says_what = 1 + np.bincount(words, in_phrase, len(columns)) / (uses + 3)
        rarity = np.log(1 + len(reviews) / uses) * np.minimum(uses / _RARE_UNDER, 1)
        scale = says_what * np.sqrt(rarity * np.minimum(_COMMON_OVER * len(reviews) / uses, 1))
        kept = np.sort(np.argsort(-uses, kind="stable")[:_MOST_WORDS])
        matrix = sparse.csr_array((np.array(weights), np.array(words), np.array(ends)), (len(reviews), len(columns)))
        matrix = matrix[:, kept] * scale[kept].astype(np.float32)
        lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1)).clip(min=1e-9)
        self.weights = sparse.csr_array(matrix * (1 / lengths)[:, None])
        gather = sparse.csr_array((np.ones(len(reviews), np.float32), (self.reviews, np.arange(len(reviews)))))
        self._by_review = gather @ self.weights

        names, commonest = list(columns), {column: spelling for (column, spelling), _ in spellings.most_common()[::-1]}
        self.columns = {names[column]: place for place, column in enumerate(kept)}
        self.meanings = embed([commonest[column] for column in kept])
        languages = np.array([language for language, _ in self.columns])
        for own in (languages == language for language in set(languages)):
            self.meanings[own] -= np.average(self.meanings[own], axis=0, weights=uses[kept][own])
        self.meanings = unit(self.meanings)
        self.vectors = self._in_context()

    def _in_context(self) -> np.ndarray:
        reviews = self._by_review[:_REVIEWS_FOR_CONTEXTS]
        wholes, has_word = unit(reviews @ self.meanings), (reviews > 0).astype(np.float32)
        contexts = has_word.T @ (wholes - wholes.mean(axis=0))
        contexts -= (contexts * self.meanings).sum(axis=1, keepdims=True) * self.meanings
        known = np.minimum(has_word.sum(axis=0) / _CONTEXT_KNOWN_FROM, 1)
        return unit(self.meanings + _CONTEXT * known[:, None] * unit(contexts))

    def like(self, columns: Collection[int]) -> np.ndarray:
        """`[words, columns]`: whether each word means much the same as each of these."""
        return self.meanings @ self.meanings[sorted(columns)].T >= _ALIKE

    def of(self, opinions: np.ndarray) -> np.ndarray:
        """The unit vectors of some opinions, each with a little of the others in its review."""
        own, review = self.weights[opinions], self._by_review[self.reviews[opinions]]
        return unit(unit(own @ self.vectors) + _REVIEW * unit(review @ self.vectors))
