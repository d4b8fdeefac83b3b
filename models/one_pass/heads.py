"""The output layers that share RepWalk's encoder: a parser, two taggers and a test for implicit opinions."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.layout import all_to_device, pointers, ranges
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.kernels.matmul import project
from aspectgraph.validators import Fraction, PositiveInt

# The conventions of what a target is: every term that is mentioned, or only what an opinion is about.
CONVENTIONS = ("mentions", "opinions")
# The parser learns a bias for each distance between a word and its head, up to this one.
_FAR = 16


@dataclass
class HeadsConfig:
    """`threshold` is for the mean of the two conventions; one alone takes a half."""

    size: PositiveInt = 64
    threshold: Fraction = 0.4
    implicit_threshold: Fraction = 0.5


class Reading(NamedTuple):
    """One pass over a batch of sentences: the encoder's features, and the heads' scores before any choice is made.

    Attributes:
        x: ``[words, channels]``, with the sentences end to end, and then filler rows.
        ptr: ``[sentences + 1]``, where each sentence starts.
        sentence: ``[words]``, each word's sentence.
        place: ``[words]``, each word's place in it.
        mask: ``[sentences, longest]``, false at the padding.
        arcs: ``[sentences, longest, longest]``, the log-probability of each word's head; its own stands for the root.
        ends: ``[words, 2, size]``, each word as a dependent and as a head, for `Heads.relations`.
        tags: ``[words, tags]``, logits of the parts of speech.
        marks: ``[words, conventions, 3]``, logits of the BIO tags.
        implicit: ``[sentences]``, the logit of an opinion that names no aspect.
    """

    x: Tensor
    ptr: Tensor
    sentence: Tensor
    place: Tensor
    mask: Tensor
    arcs: Tensor
    ends: Tensor
    tags: Tensor
    marks: Tensor
    implicit: Tensor


class Heads(nn.Module):
    """A biaffine parser (Dozat and Manning 2017), a tagger for each convention, and a test for implicit opinions."""

    def __init__(self, vocabulary: Vocabulary, channels: int, config: HeadsConfig) -> None:
        super().__init__()
        self.config, size = config, config.size
        # One product serves every head.
        self.widths = [3 * size // 2, 3 * size // 2, 2 * size, size, 2 * size, size]
        self.hidden = nn.Linear(channels, sum(self.widths))
        self.arc = nn.Linear(self.widths[0], self.widths[1])
        self.distance = nn.Parameter(torch.zeros(2 * _FAR + 1))
        self.relation = nn.Linear(size, vocabulary.num_relations // 2)
        self.tag = nn.Linear(size, len(vocabulary.tags))
        self.mark = nn.Linear(2 * size, 3 * len(CONVENTIONS))
        self.implicit = nn.Linear(size, 1)

    def forward(self, x: Tensor, lengths: np.ndarray) -> Reading:
        """`x` has the features of sentences of these lengths, end to end."""
        starts, columns = pointers(lengths), np.arange(lengths.max())
        sentence, place = np.repeat(np.arange(len(lengths)), lengths), ranges(np.zeros_like(lengths), lengths)
        cells = starts[:-1, None] + np.minimum(columns, lengths[:, None] - 1)  # The padding repeats the last word.
        *layout, rows = all_to_device([starts, sentence, place, cells], x.device)
        column = torch.arange(len(columns), device=x.device)
        mask = column < layout[0].diff()[:, None]

        def padded(values: Tensor) -> Tensor:
            return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)

        hidden = functional.leaky_relu((project(x, self.hidden.weight) + self.hidden.bias)[: len(place)], 0.1)
        dependent, head, ends, tag, mark, implicit = hidden.split(self.widths, 1)
        arcs = padded(self.arc(dependent)) @ padded(head).transpose(1, 2)
        arcs = arcs.float() + self.distance[(column - column[:, None]).clamp(-_FAR, _FAR) + _FAR]
        return Reading(
            x,
            layout[0],
            layout[1],
            layout[2],
            mask,
            arcs.masked_fill(~mask[:, None], -math.inf).log_softmax(2),
            ends.unflatten(1, (2, -1)),
            self.tag(tag).float(),
            self.mark(mark).float().unflatten(1, (-1, 3)),
            self.implicit(padded(implicit).amax(1)).float().flatten(),
        )

    def relations(self, reading: Reading, heads: Tensor) -> Tensor:
        """The logits of the relation to each word's head, given by its place. A relation's id is twice its column."""
        rows = heads + reading.ptr[reading.sentence]
        return self.relation((reading.ends[:, 0] + reading.ends[:, 1].index_select(0, rows)).tanh()).float()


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
