"""The last stage of prediction: from logits and weights to labels, evidence and opinion phrases."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from aspectgraph.drawing.picture import Picture
from aspectgraph.errors import InputError
from aspectgraph.inference.chunk import ASKED, FOUND, IMPLICIT, Chunk, Findings
from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.text.other_languages import with_negation

# What a text comes to: its predictions, or the error in its request.
Result = list[Prediction] | InputError

# Shares of the heaviest word's weight: below the first a word is no evidence, and below the second it ends a phrase.
_NEGLIGIBLE, _IN_PHRASE = 0.05, 0.3
# A term that is merely mentioned has no opinion, so a neutral one is given a phrase only where that weighs much.
_LEAST_IF_NEUTRAL = 0.5
_NEGATIONS = frozenset(["not", "n't", "never", "no", "hardly"])
_MOST_BETWEEN = 2
# An aspect that the model finds must have a letter: a stray mark, a number or an emoji is none.
_LETTER = re.compile(r"[^\W\d_]")


def _is_word(word: str) -> bool:
    return word.isalnum() or any(map(str.isalnum, word))


def _with_negation(words: Sequence[str], tags: Sequence[str], first: int, aspect: range) -> int:
    """Where a phrase starts once it has the "not" just before it, without which it would say the opposite."""
    for word in range(first - 1, max(first - _MOST_BETWEEN - 2, -1), -1):
        if words[word].lower() in _NEGATIONS:
            return first if words[word + 1].lower() in ("only", "just") else word
        if word in aspect or tags[word] not in ("RB", "DT", "VB", "VBN"):
            break
    return first


def opinion_words(
    words: Sequence[str], tags: Sequence[str], weights: Sequence[float], peak: int, aspect: range, language: str
) -> tuple[int, int]:
    """The first and the last word of the run of heavy words round `peak`, with any negation beside it."""
    first = last = peak
    while first and weights[first - 1] >= _IN_PHRASE * weights[peak]:
        first -= 1
    while last + 1 < len(words) and weights[last + 1] >= _IN_PHRASE * weights[peak]:
        last += 1
    while not _is_word(words[first]):
        first += 1
    while not _is_word(words[last]):
        last -= 1
    if language != "en":
        return with_negation(words, first, last, language)
    return _with_negation(words, tags, first, aspect), last


def _without_repeats(predictions: list[Prediction], implicit: list[Prediction]) -> list[Prediction]:
    """The implicit opinions, less those that an aspect of another sentence quotes, as in "The pizza? Burnt."."""
    named = sorted((p.opinion.start, p.start) for p in predictions if p.opinion and p.start is not None)

    def is_taken(low: int, high: int) -> bool:
        quoting = named[bisect_left(named, (low,)) : bisect_left(named, (high,))]
        return any(not low <= aspect < high for _, aspect in quoting)

    return [p for p in implicit if not is_taken(*p.context)]


def results_of(chunk: Chunk, findings: Findings, pipeline: Pipeline) -> list[Result]:
    """One result for each text of a chunk that an engine has run."""
    labels, quotes = pipeline.vocabulary.label_names, pipeline.quotes_opinions
    cited = getattr(pipeline.module, "evidence_words", None)
    trees, classified, pictures = findings.trees, findings.classified, chunk.query.pictures
    shares = pipeline.calibrated(torch.from_numpy(classified.logits).view(-1, len(labels))).tolist()
    words, tags, starts, ends = trees.words, trees.tags.tolist(), trees.starts.tolist(), trees.ends.tolist()

    def evidence_of(text: str, low: int, weights: list[float], heaviest: list[int]) -> list[Evidence]:
        evidence: list[Evidence] = []
        for word in heaviest:
            weight, start, end = weights[word], starts[low + word], ends[low + word]
            if len(evidence) == cited or not weight > 0 or (evidence and weight < _NEGLIGIBLE * evidence[0].weight):
                break
            if words[low + word] != "." or text[start:end] == ".":  # Nobody typed the full stop of a line break.
                evidence.append(Evidence(text[start:end], start, end, weight))
        return evidence

    def opinion_of(
        number: int, low: int, weights: list[float], heaviest: list[int], aspect: range, least: float
    ) -> Evidence | None:
        text, own = chunk.texts[number], slice(low, low + len(weights))
        for peak in heaviest:
            if not weights[peak] > least:
                break
            if _is_word(words[low + peak]):
                first, last = opinion_words(words[own], tags[own], weights, peak, aspect, chunk.languages[number])
                first, last = first + low, last + low
                if first > low and words[first].lower() in ("n't", "not") and ends[first - 1] >= starts[first]:
                    first -= 1  # The whole of "wasn't" or "cannot".
                return Evidence(text[starts[first] : ends[last]], starts[first], ends[last], weights[peak])
        return None

    edges = (trees.heads.tolist(), trees.relations.tolist()) if pictures else ([], [])

    @lru_cache(8)  # The targets of a sentence share these.
    def columns_of(low: int, high: int) -> tuple[list[Any], ...]:
        return tuple([column[low:high] for column in (words, *edges, tags, starts, ends)])

    named: list[list[Prediction]] = [[] for _ in chunk.texts]
    implicit: dict[int, list[Prediction]] = {}
    for target, probabilities in zip(classified.targets.tolist(), shares, strict=True):
        number, kind, rank, first, last, low, high, windowed, row = target
        text, span, group = chunk.texts[number], None, None
        if kind == ASKED:
            _, span, group = chunk.asked[rank]
        elif kind == FOUND:
            span = starts[first], ends[last - 1]
            if not _LETTER.search(text, *span):
                continue
        confidence = max(probabilities)
        label, aspect = labels[probabilities.index(confidence)], range(first - low, last - low)
        table = None if classified.weights is None else classified.weights[row : row + high - low]
        weights = [] if table is None else table[:, 0].tolist()
        heaviest = sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
        least = _LEAST_IF_NEUTRAL if label == "neutral" else 0
        prediction = Prediction(
            text[span[0] : span[1]] if span else "NULL",
            span[0] if span else None,
            span[1] if span else None,
            label,
            confidence,
            dict(zip(labels, probabilities, strict=True)),
            evidence_of(text, low, weights, heaviest),
            (starts[low], ends[high - 1]),
            bool(windowed),
            group,
            opinion_of(number, low, weights, heaviest, aspect, least) if quotes else None,
        )
        if pictures:
            prediction.picture = Picture(
                text, columns_of(low, high), low, (first - low, last - low), b"" if table is None else table.tobytes()
            )
        (implicit.setdefault(number, []) if kind == IMPLICIT else named[number]).append(prediction)
    for number, unnamed in implicit.items():
        named[number] += _without_repeats(named[number], unnamed)
    errors = chunk.errors | findings.errors
    return [errors.get(number, predictions) for number, predictions in enumerate(named)]
