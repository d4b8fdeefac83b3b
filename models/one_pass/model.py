"""RepWalk and the heads, joined: token ids in, tensors out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from aspectgraph.graphs.examples import Parse
from aspectgraph.graphs.layout import to_device
from aspectgraph.graphs.spanning import reroot_forest
from aspectgraph.graphs.trees import join_roots
from aspectgraph.models.base import Trace
from aspectgraph.models.bio import OUTSIDE, bio_spans
from aspectgraph.models.encoders.pieces import PieceEncoder, TokenIds
from aspectgraph.models.one_pass.heads import CONVENTIONS, Heads, Reading, best_trees
from aspectgraph.models.repwalk import RepWalk


class OnePass(nn.Module):
    """Parses sentences, finds their targets and classifies those, from one encoder pass.

    A target is a row `(sentence, first word, word after the last)`; a NULL target's words are `(0, 0)`.
    Trees are ``[2, words]``: each word's head, as a place in its sentence or -1, and the id of its relation.
    """

    def __init__(self, walker: RepWalk, heads: Heads) -> None:
        super().__init__()
        self.walker, self.heads, self.training = walker, heads, walker.training

    @property
    def encoder(self) -> PieceEncoder:
        assert isinstance(self.walker.encoder, PieceEncoder), "only such an encoder gets heads"
        return self.walker.encoder

    @property
    def device(self) -> torch.device:
        return self.heads.distance.device

    def encode(self, sentences: TokenIds) -> Reading:
        return self.heads(self.encoder.encode(sentences), sentences.lengths)

    def trees(self, reading: Reading) -> Tensor:
        """The likeliest trees."""
        heads = best_trees(reading.arcs, reading.mask)[reading.sentence, reading.place]
        relations = self.heads.relations(reading, heads).argmax(1)
        return torch.stack([heads.masked_fill(heads == reading.place, -1), 2 * relations])

    def given_trees(self, parses: Sequence[Parse]) -> Tensor:
        """Another parser's trees. A parse with several roots is joined into one tree."""
        joined = [join_roots(parse.heads, parse.relations) for parse in parses]
        relations = self.walker.vocabulary.relations.ids(name for _, names in joined for name in names)
        return to_device(np.array([[head for heads, _ in joined for head in heads], relations]), self.device)

    def targets(self, reading: Reading, convention: str = "both") -> Tensor:
        """The terms that one convention's tagger finds, or the mean of both."""
        place, marks = reading.place, reading.marks.softmax(2)
        if convention in CONVENTIONS:
            first, last = bio_spans(marks[:, CONVENTIONS.index(convention)], place == 0)
        else:
            first, last = bio_spans(marks.mean(1), place == 0, self.heads.config.threshold)
        return torch.stack([reading.sentence[first], place[first], place[first] + last - first], 1)

    def implicit(self, reading: Reading) -> Tensor:
        """A NULL target for each sentence that holds an opinion on something that it doesn't name."""
        found = (reading.implicit.sigmoid() > self.heads.config.implicit_threshold).nonzero()
        return torch.cat([found, found.new_zeros(len(found), 2)], 1)

    def has_opinion(self, reading: Reading) -> Tensor:
        """For each word, whether an opinion in its own sentence is about it."""
        return reading.marks[:, CONVENTIONS.index("opinions")].softmax(1)[:, OUTSIDE] < 0.5

    def find(self, parses: Sequence[Parse], convention: str = "both") -> tuple[Tensor, Tensor]:
        """The terms among another parser's words, and the NULL targets."""
        reading = self.encode(self.encoder.tokenize([parse.words for parse in parses]))
        return self.targets(reading, convention), self.implicit(reading)

    def walk(self, reading: Reading, trees: Tensor, targets: Tensor) -> Trace:
        """Classify each target on a copy of its sentence's tree, rerooted there. The weights follow copy after copy."""
        sentence, first, last = targets.unbind(1)
        lengths = reading.ptr.diff()[sentence]
        ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        graph = torch.repeat_interleave(lengths)
        words, base = torch.arange(len(graph), device=ptr.device), ptr[graph]
        place = words - base
        rows = reading.ptr[sentence][graph] + place
        in_aspect = (first[graph] <= place) & (place < last[graph])
        heads, relations = trees[:, rows]
        heads, child, _ = reroot_forest(torch.where(heads < 0, -1, heads + base), in_aspect & (place == first[graph]))
        relations = relations[child] ^ (child != words)  # A relation's id and its reverse's differ in the last bit.
        return self.walker.walk(reading.x, heads, relations, in_aspect, ptr, reading.mask.size(1), rows)

    def forward(self, sentences: TokenIds) -> tuple[Tensor, Trace]:
        """Every target of the sentences, implicit ones last, and the walks from them."""
        reading = self.encode(sentences)
        targets = torch.cat([self.targets(reading), self.implicit(reading)])
        return targets, self.walk(reading, self.trees(reading), targets)
