"""The tables of defaults in docs/training.md, from the code. Run this file to rewrite them there."""

import re
from pathlib import Path

from aspectgraph.evaluation.summary import markdown
from aspectgraph.models.config import BERT
from aspectgraph.models.encoders.resolver import encoder_class
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.training.settings import all_settings, resolve

PAGE = Path(__file__).parents[2] / "docs" / "training.md"
SHORT_NAMES = {BERT: "BERT-base", "sentence-transformers/all-MiniLM-L6-v2": "MiniLM", "en_core_web_lg": "lg"}


def defaults(kind, preset=None, aspects=10**6, **given):
    found = all_settings(kind, *resolve(kind, preset, given, aspects))
    texts = {name: f"{value:g}" if isinstance(value, float) else str(value) for name, value in found.items()}
    return {name: SHORT_NAMES.get(text, text.lower()) for name, text in texts.items()}


def settings_table(meanings):
    pairs = [(defaults(kind, aspects=4999), defaults(kind, aspects=5000)) for kind in ARCHITECTURES.values()]
    columns = [{name: " / ".join(dict.fromkeys([few[name], many[name]])) for name in few} for few, many in pairs]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[f"`{name}`", *(column.get(name, "") for column in columns), meanings.get(name, "TODO")] for name in names]
    return markdown([["Setting", *ARCHITECTURES, "Meaning"], *rows])


def changes_table():
    rows = []
    for arch, kind in ARCHITECTURES.items():
        cases = {f"`--preset {preset}`": defaults(kind, preset) for preset in ("paper", "small")}
        if not encoder_class(kind.config_class.encoder).is_transformer:
            cases["a transformer"] = defaults(kind, encoder=BERT) | {"encoder": defaults(kind)["encoder"]}
        for case, found in cases.items():
            changed = [f"{name}={value}" for name, value in found.items() if value != defaults(kind)[name]]
            rows.append([arch, case, ", ".join(changed) or "nothing"])
    return markdown([["Model", "With", "Changes"], *rows])


def true_page():
    page = PAGE.read_text(encoding="utf-8")
    meanings = dict(re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", page, re.MULTILINE))
    page = re.sub(r"\| Setting \|.*?(?=\n\n)", lambda _: settings_table(meanings), page, flags=re.DOTALL)
    return re.sub(r"\| Model \| With \|.*?(?=\n\n|\n\Z)", lambda _: changes_table(), page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(true_page(), encoding="utf-8")
