"""Scoring what a model finds and quotes in raw text."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.evaluation.metrics import Judged, Scores, overlap_scores, overlaps
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Aspect, Example, Span
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import AskedAspects, Query, Request, in_lists
from aspectgraph.training.tasks import set_f1


def _predict(model: Analyzer, requests: Iterable[Request], query: Query) -> list[list[Prediction]]:
    results = [result for some in in_lists(requests) for result in model.predictor.predict(some, query)]
    return [result if isinstance(result, list) else [] for result in results]


def _phrases(aspect: Aspect) -> list[Span]:
    return [opinion.span for opinion in aspect.opinions if opinion.span]


def _numbered(texts: Sequence[Sequence[Judged]]) -> set[tuple[int, Span, str | None]]:
    return {(number, span, label) for number, targets in enumerate(texts) for span, label in targets}


def _opinion_overlap(model: Analyzer, examples: Sequence[Example]) -> float | None:
    quoted = [{a.span: _phrases(a) for a in example.aspects if a.span and _phrases(a)} for example in examples]
    requests = [Request(e.text, AskedAspects(list(own)), e.parse) for e, own in zip(examples, quoted, strict=True)]
    hits = sum(
        p.opinion is not None and any(overlaps(p.opinion[1:3], phrase) for phrase in own[p.start or 0, p.end or 0])
        for own, predictions in zip(quoted, _predict(model, requests, Query()), strict=True)
        for p in predictions
    )
    return hits / total if (total := sum(map(len, quoted))) else None


def _implicit_f1(examples: Sequence[Example], said: Sequence[list[Prediction]]) -> float | None:
    """An opinion is in the sentence that has its words. In a text with one that has none, the place doesn't count."""
    found, true = set(), set()
    for number, (example, predictions) in enumerate(zip(examples, said, strict=True)):
        parse = parse_of(example)
        unnamed = [a for a in example.aspects if a.span is None]
        opinions = [o[:2] for a in unnamed for o in a.opinions or [(None, a.label)]]
        starts = [parse.starts[first] for first, _ in passages_of(parse)[1:] if all(span for span, _ in opinions)]
        true |= {(number, bisect_right(starts, span[0] if span else 0), label) for span, label in opinions}
        found |= {(number, bisect_right(starts, p.context[0]), p.label) for p in predictions if p.start is None}
    return set_f1(found, true) if true else None


def with_findings(scores: Scores, model: Analyzer, examples: Sequence[Example], targets: str) -> Scores:
    """The scores, with those of the targets and opinions. `examples` has each text once, with all its aspects."""
    finds_opinions = model.pipeline.finds_opinions
    query = Query(implicit=finds_opinions, targets=targets if finds_opinions else "both")
    said = _predict(model, (Request(example.text, None, example.parse) for example in examples), query)
    found = [[((p.start, p.end), p.label) for p in own if p.start is not None and p.end] for own in said]
    true = [[(a.span, a.label) for a in example.aspects if a.span] for example in examples]
    exact = [_numbered(found), _numbered(true)]
    scores = replace(
        scores,
        span_f1=set_f1(*({target[:2] for target in side} for side in exact)),
        span_sentiment_f1=set_f1(*exact),
        targets=targets if finds_opinions else None,
        implicit_f1=_implicit_f1(examples, said) if finds_opinions else None,
    )
    if {"negative", "positive"} <= set(scores.labels):
        overlap_f1, complaints = overlap_scores(found, true)
        scores = replace(scores, overlap_f1=overlap_f1, complaints_found=complaints)
    if not model.pipeline.quotes_opinions or (overlap := _opinion_overlap(model, examples)) is None:
        return scores
    triplets = {
        (i, a.span, o.span, o.label) for i, e in enumerate(examples) for a in e.aspects for o in a.opinions if a.span
    }
    quoted = {
        (i, (p.start, p.end), p.opinion[1:3], p.label) for i, own in enumerate(said) for p in own if p.end and p.opinion
    }
    return replace(scores, opinion_overlap=overlap, triplet_f1=set_f1(quoted, triplets))
