"""What there is to draw about one prediction."""

from typing import NamedTuple

import numpy as np

from aspectgraph.graphs.examples import Parse, Span


class Picture(NamedTuple):
    """The words that were judged.

    Attributes:
        parse: Their parse, as the parser gave it.
        aspect: The range of the aspect's words.
        weights: Each word's weight, if the model has any.
        edges: RepWalk's probability of each edge, in the graph's order.
    """

    parse: Parse
    aspect: Span
    weights: np.ndarray | None
    edges: np.ndarray | None

    def shades(self) -> list[float]:
        """The weights, scaled so that the heaviest is 1."""
        if self.weights is None or not self.weights.any():
            return [0.0] * len(self.parse)
        return (self.weights / self.weights.max()).tolist()
