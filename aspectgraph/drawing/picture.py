"""What there is to draw about one prediction, and the colour of each label."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.trees import heads_within

# Blue against orange is clear to colour-blind readers too.
_SENTIMENTS = {"negative": "#c8481b", "neutral": "#7b8794", "positive": "#1f6fb5"}
_OTHERS = ("#7048a8", "#0f8578", "#b7791f", "#b83280", "#2b6cb0", "#5f7a1f", "#8d5a3b", "#52606d")


def colour_of(label: str, labels: Sequence[str] = ()) -> str:
    return _SENTIMENTS.get(label) or _OTHERS[labels.index(label) % len(_OTHERS) if label in labels else 0]


class Picture(NamedTuple):
    """The words from which an aspect was classified. Few pictures are ever drawn, so these stay plain lists till then.

    Attributes:
        text: The whole text.
        columns: The words with their heads, relations, tags, starts and ends, as prediction's `Trees` have them.
        first: The number of the first word among those, by which the heads are shifted.
        aspect: The range of the aspect's words.
        table: The bytes of the words' rows in `Classified.weights`; empty if the model doesn't weigh words.
    """

    text: str
    columns: tuple[list[Any], ...]
    first: int
    aspect: Span
    table: bytes

    @property
    def parse(self) -> Parse:
        """The words' parse, as the parser gave it."""
        words, heads, relations, tags, starts, ends = self.columns
        offsets = ([offset - starts[0] for offset in own] for own in (starts, ends))
        return Parse(words, heads_within(heads, self.first), relations, tags, self.text[starts[0] : ends[-1]], *offsets)

    @property
    def _rows(self) -> np.ndarray:
        return np.frombuffer(self.table, np.float32).reshape(len(self.columns[0]), -1)

    @property
    def weights(self) -> np.ndarray | None:
        return self._rows[:, 0] if self.table else None

    @property
    def edges(self) -> np.ndarray | None:
        """`[words, 2]`: RepWalk's probability of the edge into each word, and of the edge to its stop node."""
        return self._rows[:, 1:] if self.table and self._rows.shape[1] > 1 else None

    def shades(self) -> list[float]:
        """The weights, scaled so that the heaviest is 1."""
        if self.weights is None or not self.weights.any():
            return [0.0] * len(self.parse)
        return (self.weights / self.weights.max()).tolist()
