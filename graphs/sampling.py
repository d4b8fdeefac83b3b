"""Which graphs share a batch."""

import numpy as np

from aspectgraph.errors import InputError

_JITTER = 0.1


def plan_batches(
    lengths: np.ndarray, sentence: np.ndarray, batch_size: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Batches of graphs of similar length, in which the aspects of one sentence stay together.

    With `rng`, the lengths are jittered by a tenth so that company changes from epoch to epoch, and the
    batches come in random order.
    """
    if batch_size < 1:
        raise InputError(f"A batch size of {batch_size} holds nothing. Give 1 or more.")
    key = lengths.astype(np.float64)
    if rng is not None and len(sentence):
        key *= rng.uniform(1 - _JITTER, 1 + _JITTER, sentence.max() + 1)[sentence]
    order = np.lexsort((sentence, -key))
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    return batches if rng is None else [batches[i] for i in rng.permutation(len(batches))]
