"""The bundled model's test scores, and its card: the words of card.md, filled with them."""

import json
from pathlib import Path
from string import Template
from typing import Any

import aspectgraph
from aspectgraph.pipeline.folder import CARD
from aspectgraph.pipeline.locating import BUNDLED
from aspectgraph.training.data import TrainingData
from bundling.lessons import BENCHMARKS, PRODUCTS, TAGGER_DATA, UNSEEN

SCORES = Path(__file__).parents[1] / "results" / "bundled.json"


def _scores(model: aspectgraph.Analyzer, name: str) -> dict[str, Any]:
    scores = aspectgraph.evaluate(model, name)
    kept = ["n", "accuracy", "macro_f1", "calibration_error", "robustness"]
    kept += ["span_f1", "span_sentiment_f1"] if name in TAGGER_DATA else []
    found = {key: round(value, 4) for key, value in scores.to_dict().items() if key in kept}
    return found | {"commonest": round(max(map(sum, scores.confusion)) / scores.n, 4)}


def _row(name: str, scores: dict[str, Any]) -> str:
    shares = (f"{100 * scores[key]:.1f}" for key in ("commonest", "accuracy", "macro_f1"))
    title = f"`{name}`" + ", unseen" * (name in UNSEEN)
    return f"| {title} | {scores['n']:,} | {' | '.join(shares)} | {scores['calibration_error']:.3f} |"


def write_card(data: TrainingData) -> str:
    model = aspectgraph.load()
    scores = {name: _scores(model, name) for name in [*BENCHMARKS, "arts-rest", "arts-laptop", *PRODUCTS, *UNSEEN]}
    SCORES.write_text(json.dumps(scores, indent=1) + "\n")
    singles = {
        f"{name.replace('-', '_')}_{key}": f"{100 * value:.1f}"
        for name in scores
        for key, value in scores[name].items()
    }
    training = model.pipeline.training
    card = Template(Path(__file__).with_name("card.md").read_text(encoding="utf-8")).substitute(
        singles,
        fit=f"{training['fit_aspects']:,}",
        taught=f"{sum(aspect.probabilities is not None for example in data.fit for aspect in example.aspects):,}",
        sources="\n".join(f"| {name} | {credit} |" for name, credit in data.credits.items()),
        words=f"{len(model.vocabulary.words):,}",
        rows="\n".join(_row(name, found) for name, found in scores.items()),
    )
    (BUNDLED / CARD).write_text(card, encoding="utf-8")
    return card
