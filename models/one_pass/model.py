"""RepWalk and the heads, joined: token ids in, tensors out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from aspectgraph.graphs.spanning import reroot_forest
from aspectgraph.models.base import Trace
from aspectgraph.models.encoders.pieces import PieceEncoder, Sentences
from aspectgraph.models.one_pass.decoding import best_spans, best_trees
from aspectgraph.models.one_pass.heads import CONVENTIONS, Grid, Heads, Scores
from aspectgraph.models.repwalk import RepWalk


class Reading(NamedTuple):
    """One encoder pass over a batch of sentences."""

    x: Tensor
    grid: Grid
    scores: Scores


class Trees(NamedTuple):
    """For each word, its head's place in the sentence, or -1, and the id of its relation."""

    heads: Tensor
    relations: Tensor


class OnePass(nn.Module):
    """A target is a row `(sentence, first word, word after the last)`; a NULL target's words are `(0, 0)`."""

    def __init__(self, walker: RepWalk, heads: Heads) -> None:
        super().__init__()
        self.walker, self.heads, self.training = walker, heads, walker.training

    @property
    def encoder(self) -> PieceEncoder:
        assert isinstance(self.walker.encoder, PieceEncoder), "only such an encoder gets heads"
        return self.walker.encoder

    def read(self, sentences: Sentences) -> Reading:
        x = self.encoder.read(sentences)
        grid = Grid.of(sentences.lengths, x.device)
        return Reading(x, grid, self.heads(x, grid))

    def trees(self, reading: Reading) -> Trees:
        grid = reading.grid
        heads = best_trees(reading.scores.arcs, grid.mask)[grid.sentence, grid.place]
        relations = self.heads.relations(reading.scores, heads + grid.ptr[grid.sentence]).argmax(1)
        return Trees(heads.masked_fill(heads == grid.place, -1), 2 * relations)

    def targets(self, reading: Reading, convention: str = "both") -> Tensor:
        """The terms that one convention's head finds, or the mean of both."""
        grid, marks = reading.grid, reading.scores.marks.softmax(2)
        if convention in CONVENTIONS:
            first, last = best_spans(marks[:, CONVENTIONS.index(convention)], grid.place == 0, 0.5)
        else:
            first, last = best_spans(marks.mean(1), grid.place == 0, self.heads.config.threshold)
        return torch.stack([grid.sentence[first], grid.place[first], grid.place[first] + last - first], 1)

    def implicit(self, reading: Reading) -> Tensor:
        """A NULL target for each sentence that holds an opinion on something that it doesn't name."""
        found = (reading.scores.implicit.sigmoid() > self.heads.config.implicit_threshold).nonzero()
        return torch.cat([found, found.new_zeros(len(found), 2)], 1)

    def walk(self, reading: Reading, trees: Trees, targets: Tensor) -> Trace:
        """Hang a copy of its sentence's tree from each target, and walk it. The weights follow copy after copy."""
        sentence, first, last = targets.unbind(1)
        lengths = reading.grid.ptr.diff()[sentence]
        ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        graph = torch.repeat_interleave(lengths)
        words, base = torch.arange(len(graph), device=ptr.device), ptr[graph]
        place = words - base
        rows = reading.grid.ptr[sentence][graph] + place
        in_aspect = (first[graph] <= place) & (place < last[graph])
        heads = torch.where(trees.heads[rows] < 0, -1, trees.heads[rows] + base)
        heads, child, _ = reroot_forest(heads, in_aspect & (place == first[graph]))
        relations = trees.relations[rows][child] ^ (child != words)
        return self.walker.walk(reading.x, heads, relations, in_aspect, ptr, reading.grid.mask.size(1), rows)

    def forward(self, sentences: Sentences) -> tuple[Tensor, Trace]:
        """Every target of the sentences, implicit ones last, and the walks from them."""
        reading = self.read(sentences)
        targets = torch.cat([self.targets(reading), self.implicit(reading)])
        return targets, self.walk(reading, self.trees(reading), targets)
