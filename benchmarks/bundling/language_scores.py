"""The multilingual model's scores: on M-ABSA, on the model-written `checks.txt`, and beside `bundled` in English."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import aspectgraph
from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.evaluation.metrics import overlap_scores
from aspectgraph.graphs.examples import Aspect, Example
from aspectgraph.graphs.parsers.language import other_language
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Query, in_lists, request_for
from aspectgraph.pipeline.multilingual import LANGUAGES, MULTILINGUAL
from bundling.corpus import MEMD, Corpus

_STEP = 8
_MARKED = re.compile(r"\{([+-])(.*?)\}")
_TURN = 100  # The two models are timed in turns of so many sentences, so that a busy moment slows both.


def _predicted(model: Analyzer, examples: Sequence[Example], *, given: bool = False) -> list[list[Prediction]]:
    requests = (request_for(e.text, [a.span for a in e.aspects if a.span] if given else None) for e in examples)
    results = [result for some in in_lists(requests) for result in model.predictor.predict(some, Query())]
    return [result if isinstance(result, list) else [] for result in results]


def _f1(examples: Sequence[Example], said: Sequence[list[Prediction]]) -> float:
    found = [[((p.start, p.end), p.label) for p in own] for own in said]
    return overlap_scores(found, [[(a.span, a.label) for a in e.aspects if a.span] for e in examples])[0]


def scores_on(model: Analyzer, examples: Sequence[Example]) -> dict[str, float]:
    """`read` is the share of the texts that a table's rows would not leave out as another language."""
    hits = [
        any((p.start, p.end) == aspect.span and p.label == aspect.label for p in said)
        for example, said in zip(examples, _predicted(model, examples, given=True), strict=True)
        for aspect in example.aspects
        if aspect.span and aspect.is_graded
    ]
    read = mean(not other_language(example.text, LANGUAGES) for example in examples)
    return {
        "texts": len(examples),
        "accuracy": mean(hits),
        "f1": _f1(examples, _predicted(model, examples)),
        "read": read,
    }


def mabsa_sample(language: str, split: str, step: int = _STEP) -> list[Example]:
    """One in `step` of the lines whose English has a label. They are the same lines in every language."""
    lines = zip(Corpus.read(f"mabsa-{language}", split), Corpus.read("mabsa-en", split), strict=True)
    return [line for line, english in lines if english.aspects][::step]


def written_checks() -> dict[str, list[Example]]:
    def example(marked: str) -> Example:
        aspects = []
        for found in _MARKED.finditer(marked):
            start = len(_MARKED.sub(r"\2", marked[: found.start()]))
            aspects.append(Aspect((start, start + len(found[2])), "positive" if found[1] == "+" else "negative"))
        return Example(_MARKED.sub(r"\2", marked), tuple(aspects))

    lines = Path(__file__).with_name("checks.txt").read_text(encoding="utf-8").splitlines()
    columns = zip(*(line.split(" | ") for line in lines if not line.startswith("#")), strict=True)
    return {language: list(map(example, texts)) for language, *texts in columns}


def english_scores(models: dict[str, Analyzer]) -> dict[str, dict[str, float]]:
    """Each model's mean F1 on MEMD's validation splits, and its sentences a second of processor time there."""
    f1s, seconds, count = {name: [] for name in models}, dict.fromkeys(models, 0.0), 0
    for examples in (Corpus.read(data, "val") for data in MEMD):
        said: dict[str, list[list[Prediction]]] = {name: [] for name in models}
        for start in range(0, len(examples), _TURN):
            for name, model in models.items():
                began = time.process_time()
                said[name] += _predicted(model, examples[start : start + _TURN])
                seconds[name] += time.process_time() - began
        count += len(examples)
        for name in models:
            f1s[name].append(_f1(examples, said[name]))
    return {name: {"f1": mean(f1s[name]), "rate": count / seconds[name]} for name in models}


def multilingual_scores() -> dict[str, dict[str, float]]:
    models = {name: aspectgraph.load(name, device="cpu") for name in ("bundled", MULTILINGUAL)}
    for model in models.values():
        model.predict("The first text also pays for what is loaded on first need.")
    sets = {f"mabsa-{code}": mabsa_sample(code, "test") for code in LANGUAGES if f"mabsa-{code}" in CATALOG}
    sets |= {f"written-{code}": examples for code, examples in written_checks().items()}
    table = {name: scores_on(models[MULTILINGUAL], examples) for name, examples in sets.items()}
    table |= {f"memd-val of {name}": scores for name, scores in english_scores(models).items()}
    return {name: {key: round(value, 4) for key, value in scores.items()} for name, scores in table.items()}
