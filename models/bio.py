"""BIO tags: each word is outside any term, begins one, or is inside one."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from aspectgraph.graphs.examples import Span

OUTSIDE, BEGIN, INSIDE = range(3)


def bio_tags(length: int, terms: Iterable[Span]) -> np.ndarray:
    """The tag of each word of a sentence, given the word ranges of its terms. Where two overlap, the first counts."""
    tags = np.full(length, OUTSIDE)
    for first, last in terms:
        if not tags[first:last].any():
            tags[first], tags[first + 1 : last] = BEGIN, INSIDE
    return tags


def bio_spans(probabilities: Tensor, opens: Tensor, threshold: float = 0.5) -> tuple[Tensor, Tensor]:
    """The first word of each term, and the word after its last.

    Args:
        probabilities: ``[words, 3]``, of each tag, for sentences that lie end to end.
        opens: ``[words]``, true at each sentence's first word.
        threshold: How likely a word must be to belong to a term.
    """
    inside = probabilities[:, OUTSIDE] < 1 - threshold
    begins = inside & (opens | ~inside.roll(1) | (probabilities[:, BEGIN] > probabilities[:, INSIDE]))
    ends = inside & (begins | ~inside).roll(-1)
    return begins.nonzero().flatten(), ends.nonzero().flatten() + 1
