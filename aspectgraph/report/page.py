"""One self-contained HTML page about many reviews. The page holds the data, and draws what is in view."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from aspectgraph.drawing.palette import colour_of

_WITHOUT_SCRIPTS = 50


class Mention(NamedTuple):
    """One aspect in one quote. `marks` holds the aspect's offsets in the quote, then each evidence word's."""

    name: str
    lemma: str
    label: str
    confidence: float
    quote: str
    marks: list[int]


def _in_utf16(text: str, offsets: list[int]) -> list[int]:
    """JavaScript counts an emoji as two characters."""
    return offsets if text.isascii() else [len(text[:n].encode("utf-16-le", "surrogatepass")) // 2 for n in offsets]


class Report:
    """Collects mentions, and groups them by lemma."""

    def __init__(self, title: str, labels: Sequence[str], by: str | None = None) -> None:
        self.title, self.labels, self.by = title, list(labels), by
        self.reviews = 0
        self._quotes: dict[str, int] = {}
        self._values: dict[str, int] = {}
        self._lemmas: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._mentions: defaultdict[str, list[list[int]]] = defaultdict(list)

    def add(self, mentions: Sequence[Mention], value: str = "") -> None:
        """One review's mentions, with its value in the column that is compared."""
        group = self._values.setdefault(value, len(self._values))
        self.reviews += 1
        for name, lemma, label, confidence, quote, marks in mentions:
            self._lemmas[name][lemma] += 1
            number = self._quotes.setdefault(quote, len(self._quotes))
            head = [number, self.labels.index(label), round(100 * confidence), group, self.reviews]
            self._mentions[name].append(head + _in_utf16(quote, marks))

    def _aspects(self) -> list[dict[str, Any]]:
        # A lemma depends on the tag, so each spelling goes wholly under its commonest one.
        spellings = defaultdict(list)
        for name in sorted(self._mentions, key=lambda name: (-len(self._mentions[name]), len(name), name)):
            spellings[self._lemmas[name].most_common(1)[0][0]].append(name)
        aspects: list[dict[str, Any]] = [
            {
                "names": names,
                "mentions": sorted((m for name in names for m in self._mentions[name]), key=lambda m: -m[2]),
            }
            for names in spellings.values()
        ]
        return sorted(aspects, key=lambda aspect: (-len(aspect["mentions"]), aspect["names"][0]))

    def render(self, note: str) -> str:
        aspects = self._aspects()
        data = {
            "labels": self.labels,
            "colours": [colour_of(label, self.labels) for label in self.labels],
            "by": self.by,
            "values": list(self._values),
            "quotes": list(self._quotes),
            "aspects": aspects,
        }
        environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        return environment.get_template("report.html").render(
            report=self,
            note=note,
            data=data,
            mentions=sum(len(aspect["mentions"]) for aspect in aspects),
            plain=[(a["names"][0], Counter(m[1] for m in a["mentions"])) for a in aspects[:_WITHOUT_SCRIPTS]],
        )
