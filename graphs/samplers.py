"""Which graphs, sentences or texts share a batch."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from aspectgraph.errors import InputError

T = TypeVar("T")
_JITTER = 0.1
USUAL_WORDS = 32
MOST_GRAPHS = 32_768  # In a batch for inference. A GPU gains nothing from more.


def _longest_first(lengths: np.ndarray, sentence: np.ndarray, batch_size: int) -> np.ndarray:
    if batch_size < 1:
        raise InputError(f"A batch size of {batch_size} holds nothing. Give 1 or more.")
    return np.lexsort((sentence, -lengths))


def plan_batches(
    lengths: np.ndarray, sentence: np.ndarray, batch_size: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Batches of graphs of similar length, in which the aspects of one sentence stay together.

    With `rng`, the lengths are jittered by a tenth so that company changes from epoch to epoch, and the
    batches come in random order.
    """
    key = lengths.astype(np.float64)
    if rng is not None and len(sentence):
        key *= rng.uniform(1 - _JITTER, 1 + _JITTER, sentence.max() + 1)[sentence]
    order = _longest_first(key, sentence, batch_size)
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    return batches if rng is None else [batches[i] for i in rng.permutation(len(batches))]


def plan_random_batches(count: int, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Batches of any of `count` graphs, as a shuffling `DataLoader` draws them."""
    return np.split(rng.permutation(count), range(batch_size, count, batch_size))


def plan_bounded_batches(lengths: np.ndarray, batch_size: int, sentence: np.ndarray | None = None) -> list[np.ndarray]:
    """Batches for inference, longest first. Padding included, each has as many words as `batch_size` usual sentences.

    So its memory doesn't depend on the lengths. A `batch_size` of 1 gives each item a batch of its own.
    """
    order = _longest_first(lengths, np.arange(len(lengths)) if sentence is None else sentence, batch_size)
    batches, start, most = [], 0, min(4 * batch_size, MOST_GRAPHS) if batch_size > 1 else 1
    while start < len(order):
        count = min(max(batch_size * USUAL_WORDS // lengths[order[start]], 1), most)
        batches.append(order[start : (start := start + count)])
    return batches


def runs_of(items: Iterable[T], size: Callable[[T], int], most: int, full: int) -> Iterator[list[T]]:
    """The items in order, in lists that end at `most` items, or once their sizes add up to `full`."""
    run: list[T] = []
    total = 0
    for item in items:
        run.append(item)
        total += size(item)
        if len(run) >= most or total >= full:
            yield run
            run, total = [], 0
    if run:
        yield run
