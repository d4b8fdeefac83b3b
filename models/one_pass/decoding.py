"""From the heads' scores to trees and spans, for a whole batch on its device."""

import math

import torch
from torch import Tensor

OUTSIDE, BEGIN, INSIDE = range(3)


def best_trees(scores: Tensor, mask: Tensor) -> Tensor:
    """Each word's best head, repaired to a tree with one root. The root and the padding get their own place.

    Where the best arcs make a cycle, the word on it that loses least by the change hangs from the rest of the tree.

    Args:
        scores: ``[sentences, words, words]``, the log-probability of each word's heads. A word's own is that of
            being the root.
        mask: ``[sentences, words]``, false at the padding.
    """
    place = torch.arange(mask.size(1), device=mask.device)
    root = scores.diagonal(dim1=1, dim2=2).masked_fill(~mask, -math.inf).argmax(1, keepdim=True)
    scores = scores.masked_fill(~mask[:, None] | (place[:, None] == place), -math.inf)
    best, heads = scores.max(2)
    heads = torch.where(mask & (place != root), heads, place)
    rows = torch.arange(len(mask), device=mask.device)
    while True:
        top = heads[rows]
        for _ in range(mask.size(1).bit_length()):
            top = top.gather(1, top)
        attached = top == root[rows]
        on_cycle = torch.zeros_like(attached).scatter(1, top, True) & ~attached & mask[rows]
        broken = on_cycle.any(1).nonzero().flatten()
        if not len(broken):
            return heads
        rows, allowed = rows[broken], on_cycle[broken, :, None] & attached[broken, None]
        gains = (scores[rows] - best[rows, :, None]).nan_to_num().masked_fill(~allowed, -math.inf)
        choice = gains.flatten(1).argmax(1)
        heads[rows, choice // len(place)] = choice % len(place)


def best_spans(marks: Tensor, opens: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """The first word of each term, and the word after its last.

    Args:
        marks: ``[words, 3]``, the probabilities of being outside a term, at its beginning and inside it.
        opens: ``[words]``, true at each sentence's first word.
        threshold: How likely a word must be to belong to a term.
    """
    inside = marks[:, OUTSIDE] < 1 - threshold
    begins = inside & (opens | ~inside.roll(1) | (marks[:, BEGIN] > marks[:, INSIDE]))
    ends = inside & (begins | ~inside).roll(-1)
    return begins.nonzero().flatten(), ends.nonzero().flatten() + 1
