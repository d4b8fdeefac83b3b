"""The heads that share RepWalk's encoder."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.layout import pointers, ranges, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.matmul import project
from aspectgraph.validators import Fraction, PositiveInt

# The conventions of what a target is: every term that is mentioned, or only what an opinion is about.
CONVENTIONS = ("mentions", "opinions")
_FAR = 16


@dataclass
class HeadsConfig:
    """`threshold` is for the mean of the two conventions; one alone takes a half."""

    size: PositiveInt = 64
    threshold: Fraction = 0.4
    implicit_threshold: Fraction = 0.5


class Grid(NamedTuple):
    """The words of sentences, laid end to end and as a padded table.

    Attributes:
        ptr: Where each sentence starts, and where the last ends.
        sentence: Each word's sentence.
        place: Each word's place in it.
        rows: ``[sentences, longest]``, the word in each cell; the padding repeats a sentence's last.
        mask: False at the padding.
    """

    ptr: Tensor
    sentence: Tensor
    place: Tensor
    rows: Tensor
    mask: Tensor

    @classmethod
    def of(cls, lengths: np.ndarray, device: torch.device) -> "Grid":
        ptr, columns = pointers(lengths), np.arange(lengths.max())
        sentence, place = np.repeat(np.arange(len(lengths)), lengths), ranges(np.zeros_like(lengths), lengths)
        rows = ptr[:-1, None] + np.minimum(columns, lengths[:, None] - 1)
        return cls(*(to_device(part, device) for part in (ptr, sentence, place, rows, columns < lengths[:, None])))

    def padded(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)


class Scores(NamedTuple):
    """What the heads say before any choice is made.

    Attributes:
        arcs: ``[sentences, longest, longest]``, the log-probability of each word's head; its own stands for the root.
        ends: ``[words, 2, size]``, each word as a dependent and as a head, for `Heads.relations`.
        tags: ``[words, tags]``, logits.
        marks: ``[words, conventions, 3]``, logits.
        implicit: ``[sentences]``, the logit of an opinion that names no aspect.
    """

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

    def forward(self, x: Tensor, grid: Grid) -> Scores:
        hidden = functional.leaky_relu((project(x, self.hidden.weight) + self.hidden.bias)[: len(grid.place)], 0.1)
        dependent, head, ends, tag, mark, implicit = hidden.split(self.widths, 1)
        place = torch.arange(grid.mask.size(1), device=x.device)
        arcs = grid.padded(self.arc(dependent)) @ grid.padded(head).transpose(1, 2)
        arcs = arcs.float() + self.distance[(place - place[:, None]).clamp(-_FAR, _FAR) + _FAR]
        return Scores(
            arcs.masked_fill(~grid.mask[:, None], -math.inf).log_softmax(2),
            ends.unflatten(1, (2, -1)),
            self.tag(tag).float(),
            self.mark(mark).float().unflatten(1, (-1, 3)),
            self.implicit(grid.padded(implicit).amax(1)).float().flatten(),
        )

    def relations(self, scores: Scores, heads: Tensor) -> Tensor:
        """The logits of the relation to each word's head, given as a row. A relation's id is twice its column."""
        return self.relation((scores.ends[:, 0] + scores.ends[:, 1].index_select(0, heads)).tanh()).float()
