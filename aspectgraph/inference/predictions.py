"""What a model says about one aspect."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, NamedTuple

from aspectgraph.drawing.picture import Picture
from aspectgraph.errors import InputError


class Evidence(NamedTuple):
    """A word that counted, with its offsets in the text and its weight from 0 to 1."""

    text: str
    start: int
    end: int
    weight: float


@dataclass(slots=True)
class Prediction:
    """The sentiment of one aspect. In a notebook it displays as its syntax graph.

    Attributes:
        aspect: The aspect as the text spells it; ``NULL`` for a target that the text doesn't name.
        start: Its offset in the text; `None` for a NULL target.
        end: The offset after it.
        label: The likeliest label.
        confidence: That label's probability.
        probabilities: Every label's probability.
        evidence: The words that counted most, the heaviest first; none has under a twentieth of that one's weight.
        context: The offsets of the sentence or sentences from which the aspect was classified.
        windowed: Whether those were too long, so that only the words round the aspect were read.
        group: The name under which synonyms were asked for, if they were.
        opinion: The phrase that carries the sentiment, if the model can say.
        picture: What `to_svg` draws.
    """

    aspect: str
    start: int | None
    end: int | None
    label: str
    confidence: float
    probabilities: dict[str, float] = field(repr=False)
    evidence: list[Evidence]
    context: tuple[int, int] = field(repr=False)
    windowed: bool = field(default=False, repr=False)
    group: str | None = field(default=None, repr=False)
    opinion: Evidence | None = field(default=None, repr=False)
    picture: Picture | None = field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Predictions come back from worker processes pickled, and a call unpickles faster than twelve attributes."""
        return Prediction, _values_of(self)

    def to_dict(self) -> dict[str, Any]:
        """The attributes but for `picture` as plain values, ready for `json.dumps`. Each `Evidence` becomes a dict."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "picture"}
        return values | {
            "probabilities": dict(self.probabilities),
            "evidence": [word._asdict() for word in self.evidence],
            "context": list(self.context),
            "opinion": self.opinion and self.opinion._asdict(),
        }

    def to_svg(self) -> str:
        """The syntax graph, with the words shaded by weight, as an SVG document."""
        from aspectgraph.drawing.svg import draw

        if self.picture is None:
            raise InputError("This prediction has no syntax graph to draw. Those of `predict` and `pipe` have one.")
        return draw(self.picture, f"{self.aspect}: {self.label} ({self.confidence:.0%})", self.label)

    def _repr_svg_(self) -> str:
        return self.to_svg()


_values_of = attrgetter(*(one.name for one in fields(Prediction)))
