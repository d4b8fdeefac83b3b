"""The bundled models' test scores, and their card: the words of card.md, filled with them."""

import json
from collections.abc import Collection
from pathlib import Path
from statistics import mean
from string import Template

import aspectgraph
from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.pipeline.folder import CARD
from aspectgraph.pipeline.hub import BUNDLED, BUNDLED_MODELS
from aspectgraph.pipeline.multilingual import LANGUAGES, MULTILINGUAL
from bundling.corpus import CREDITS, MEMD, MENTIONS, UNSEEN
from bundling.language_scores import multilingual_scores

SCORES = Path(__file__).parents[1] / "results" / "bundled.json"
ARTS, ASTE = ["arts-rest", "arts-laptop"], ["aste-rest14", "aste-laptop14"]
Table = dict[str, dict[str, float]]
# A title, a score, the test sets, and whether their mean is shown.
_ROWS = [
    ("Accuracy, given the aspect: Rest14, Laptop14, MAMS", "accuracy", MENTIONS, False),
    ("Calibration error on those", "calibration_error", MENTIONS, False),
    ('Exact-span F1 with `targets="mentions"`: Rest14, Laptop14', "span_f1", MENTIONS[:2], False),
    ("F1 from raw text: the mean of MEMD's five domains", "overlap_f1", MEMD, True),
    ("The same: books, clothing, hotels, laptops, restaurants", "overlap_f1", MEMD, False),
    ("The same: the mean of the unseen pets and toys", "overlap_f1", UNSEEN, True),
    ("Negative targets found: MEMD's mean", "complaints_found", MEMD, True),
    ("The same: pets and toys", "complaints_found", UNSEEN, True),
    ("The opinion phrase overlaps a labelled one, given the target: MEMD's mean", "opinion_overlap", MEMD, True),
    ("The same: pets and toys", "opinion_overlap", UNSEEN, True),
    ("F1 of implicit opinions: MEMD's mean", "implicit_f1", MEMD, True),
    ('Exact triplet F1 on ASTE with `targets="opinions"`: restaurants, laptops', "triplet_f1", ASTE, False),
    ("Robustness on ARTS: restaurants, laptops", "robustness", ARTS, False),
]


_LANGUAGE_NAMES = {
    "en": "English",
    "ar": "Arabic",
    "da": "Danish",
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "hr": "Croatian",
    "id": "Indonesian",
    "it": "Italian",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "sk": "Slovak",
    "sv": "Swedish",
    "tr": "Turkish",
}


def scores_of(name: str) -> Table:
    model, table = aspectgraph.load(name), {}
    for data in (*MENTIONS, *MEMD, *UNSEEN, *ASTE, *ARTS):
        scores = aspectgraph.evaluate(model, data, targets="both" if data in (*MEMD, *UNSEEN) else None).to_dict()
        table[data] = {key: round(value, 4) for key, value in scores.items() if isinstance(value, float)}
    return table


def _multilingual_figures(table: Table) -> dict[str, str]:
    def rows(prefix: str) -> str:
        own = sorted((_LANGUAGE_NAMES[code], table[prefix + code]) for code in LANGUAGES if prefix + code in table)
        cells = ([name, *(f"{100 * scores[key]:.1f}" for key in ("accuracy", "f1", "read"))] for name, scores in own)
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)

    translated = [scores["f1"] for name, scores in table.items() if name in CATALOG and name != "mabsa-en"]
    ours, default = table[f"memd-val of {MULTILINGUAL}"], table["memd-val of bundled"]
    shares = {"mean_f1": mean(translated), "english_f1": table["mabsa-en"]["f1"]}
    shares |= {"memd_f1": ours["f1"], "default_memd_f1": default["f1"]}
    return {key: f"{100 * share:.1f}" for key, share in shares.items()} | {
        "mabsa_rows": rows("mabsa-"),
        "written_rows": rows("written-"),
        "lines": str(table["mabsa-en"]["texts"]),
        "rate": f"{ours['rate'] / default['rate']:.2f}",
    }


def card_text(scores: dict[str, Table]) -> str:
    def cell(table: Table, key: str, names: list[str], averaged: bool) -> str:
        values = [100 * table[name][key] for name in names]
        return ", ".join(f"{value:.1f}" for value in ([mean(values)] if averaged else values))

    rows = [f"| {title} | {' | '.join(cell(scores[name], *row) for name in BUNDLED_MODELS)} |" for title, *row in _ROWS]
    sources: dict[str, list[str]] = {}
    for name, credit in (CREDITS | {"mabsa-*, for `multilingual` alone": CATALOG["mabsa-en"].credit}).items():
        sources.setdefault(credit, []).append(name)
    return Template(Path(__file__).with_name("card.md").read_text(encoding="utf-8")).substitute(
        _multilingual_figures(scores[MULTILINGUAL]),
        rows="\n".join(rows),
        sources="\n".join(f"| {', '.join(names)} | {credit} |" for credit, names in sources.items()),
    )


def write_card(groups: Collection[str]) -> str:
    """Score the `english` models, the `multilingual` one, or both. The other's scores stay as they are stored."""
    scores = json.loads(SCORES.read_text())
    if "english" in groups:
        scores |= {name: scores_of(name) for name in BUNDLED_MODELS}
    if MULTILINGUAL in groups:
        scores[MULTILINGUAL] = multilingual_scores()
    SCORES.write_text(json.dumps(scores, indent=1) + "\n")
    (BUNDLED / CARD).write_text(card := card_text(scores), encoding="utf-8")
    return card
