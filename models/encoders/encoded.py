"""What every encoder hands to every head."""

from typing import NamedTuple

import numpy as np
from torch import Tensor


class Encoded(NamedTuple):
    """Features of a batch's words. The indices stay on the host.

    Attributes:
        x: `[rows, channels]`. Graphs over one sentence may share rows.
        word_rows: The row of each word of each graph.
        term_rows: The rows that make up each graph's aspect term, one graph after another.
        term_lengths: How many of those each graph has; at least one.
        summary_rows: Per graph, a row that stands for the sentence and term together, if there is one.
        windowed: Per graph, whether the text was too long and only its part round the aspect was read.
    """

    x: Tensor
    word_rows: np.ndarray
    term_rows: np.ndarray
    term_lengths: np.ndarray
    summary_rows: np.ndarray | None
    windowed: np.ndarray
