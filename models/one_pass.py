"""The one-pass model: RepWalk, and heads on its encoder that parse, find the targets and find implicit opinions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.examples import Parse
from aspectgraph.graphs.layout import all_to_device, pointers, ranges, to_device
from aspectgraph.graphs.spanning import reroot_forest
from aspectgraph.graphs.trees import join_roots
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Trace
from aspectgraph.models.encoders.pieces import PieceEncoder, TokenIds
from aspectgraph.models.kernels.matmul import project
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.tagger import OUTSIDE, bio_spans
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


class HeadOutputs(NamedTuple):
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

    def forward(self, x: Tensor, lengths: np.ndarray) -> HeadOutputs:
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
        return HeadOutputs(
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

    def relations(self, outputs: HeadOutputs, heads: Tensor) -> Tensor:
        """The logits of the relation to each word's head, given by its place. A relation's id is twice its column."""
        rows = heads + outputs.ptr[outputs.sentence]
        return self.relation((outputs.ends[:, 0] + outputs.ends[:, 1].index_select(0, rows)).tanh()).float()


def _count_cycles(heads: Tensor, mask: Tensor) -> Tensor:
    """The cycles in each row of heads, apart from the loop at its root."""
    place = torch.arange(mask.size(1), device=mask.device).expand_as(heads)
    top, lowest = heads, place  # A far ancestor, which is on a cycle, and the lowest place on the way to it.
    for _ in range(mask.size(1).bit_length()):
        top, lowest = top.gather(1, top), torch.minimum(lowest, lowest.gather(1, top))
    return ((lowest.gather(1, top) == place) & mask).sum(1) - 1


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
    # Each round opens one cycle of every sentence that still has one. So one wait for the device plans them all.
    cycles = _count_cycles(heads, mask).cpu().numpy()
    for done in range(cycles.max()):
        rows = to_device(np.flatnonzero(cycles > done), mask.device)
        top = heads[rows]
        for _ in range(mask.size(1).bit_length()):
            top = top.gather(1, top)
        attached = top == root[rows]
        on_cycle = torch.zeros_like(attached).scatter(1, top, True) & ~attached & mask[rows]
        allowed = on_cycle[:, :, None] & attached[:, None]
        gains = (scores[rows] - best[rows, :, None]).nan_to_num().masked_fill(~allowed, -math.inf)
        choice = gains.flatten(1).argmax(1)
        heads[rows, choice // len(place)] = choice % len(place)
    return heads


class OnePass(nn.Module):
    """Parses sentences, finds their targets and classifies those, from one encoder pass.

    A target is a row `(sentence, first word, word after the last)`; a NULL target's words are `(0, 0)`.
    Trees are ``[2, words]``: each word's head, as a place in its sentence or -1, and the id of its relation.
    """

    def __init__(self, repwalk: RepWalk, heads: Heads) -> None:
        super().__init__()
        self.repwalk, self.heads, self.training = repwalk, heads, repwalk.training

    @property
    def encoder(self) -> PieceEncoder:
        assert isinstance(self.repwalk.encoder, PieceEncoder), "only such an encoder gets heads"
        return self.repwalk.encoder

    @property
    def device(self) -> torch.device:
        return self.heads.distance.device

    def encode(self, sentences: TokenIds) -> HeadOutputs:
        return self.heads(self.encoder.encode(sentences), sentences.lengths)

    def trees(self, outputs: HeadOutputs) -> Tensor:
        """The likeliest trees."""
        heads = best_trees(outputs.arcs, outputs.mask)[outputs.sentence, outputs.place]
        relations = self.heads.relations(outputs, heads).argmax(1)
        return torch.stack([heads.masked_fill(heads == outputs.place, -1), 2 * relations])

    def given_trees(self, parses: Sequence[Parse]) -> Tensor:
        """Another parser's trees. A parse with several roots is joined into one tree."""
        return to_device(self.tree_ids(parses), self.device)

    def tree_ids(self, parses: Sequence[Parse]) -> np.ndarray:
        """`given_trees`, on the host."""
        joined = [join_roots(parse.heads, parse.relations) for parse in parses]
        relations = self.repwalk.vocabulary.relations.ids(name for _, names in joined for name in names)
        return np.array([[head for heads, _ in joined for head in heads], relations])

    def targets(self, outputs: HeadOutputs, convention: str = "both") -> Tensor:
        """The terms that one convention's tagger finds, or the mean of both."""
        place, marks = outputs.place, outputs.marks.softmax(2)
        if convention in CONVENTIONS:
            first, last = bio_spans(marks[:, CONVENTIONS.index(convention)], place == 0)
        else:
            first, last = bio_spans(marks.mean(1), place == 0, self.heads.config.threshold)
        return torch.stack([outputs.sentence[first], place[first], place[first] + last - first], 1)

    def has_implicit(self, outputs: HeadOutputs) -> Tensor:
        """For each sentence, whether it holds an opinion on something that it doesn't name."""
        return outputs.implicit.sigmoid() > self.heads.config.implicit_threshold

    def implicit(self, outputs: HeadOutputs) -> Tensor:
        """A NULL target for each such sentence."""
        found = self.has_implicit(outputs).nonzero()
        return torch.cat([found, found.new_zeros(len(found), 2)], 1)

    def has_opinion(self, outputs: HeadOutputs) -> Tensor:
        """For each word, whether an opinion in its own sentence is about it."""
        return outputs.marks[:, CONVENTIONS.index("opinions")].softmax(1)[:, OUTSIDE] < 0.5

    def tokenize(self, parses: Sequence[Parse]) -> TokenIds:
        """Another parser's words, as `find` takes them. This needs no device."""
        return self.encoder.tokenize([parse.words for parse in parses])

    def find(self, sentences: TokenIds, convention: str = "both") -> tuple[Tensor, Tensor]:
        """The terms, and the NULL targets."""
        outputs = self.encode(sentences)
        return self.targets(outputs, convention), self.implicit(outputs)

    def walk(self, outputs: HeadOutputs, trees: Tensor, targets: Tensor, num_words: int | None = None) -> Trace:
        """Classify each target on a copy of its sentence's tree, rerooted there. The weights follow copy after copy.

        Given `num_words`, the words in all those copies, nothing is read back from the device.
        """
        sentence, first, last = targets.unbind(1)
        lengths = outputs.ptr.diff()[sentence]
        ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        graph = torch.repeat_interleave(lengths, output_size=num_words)
        words, base = torch.arange(len(graph), device=ptr.device), ptr[graph]
        place = words - base
        rows = outputs.ptr[sentence][graph] + place
        in_aspect = (first[graph] <= place) & (place < last[graph])
        heads, relations = trees[:, rows]
        roots, longest = in_aspect & (place == first[graph]), outputs.mask.size(1)
        heads, child = reroot_forest(torch.where(heads < 0, -1, heads + base), roots, longest)
        relations = relations[child] ^ (child != words)  # A relation's id and its reverse's differ in the last bit.
        return self.repwalk.walk(outputs.x, heads, relations, in_aspect, ptr, longest, rows)

    def forward(self, sentences: TokenIds) -> tuple[Tensor, Trace]:
        """Every target of the sentences, implicit ones last, and the walks from them."""
        outputs = self.encode(sentences)
        targets = torch.cat([self.targets(outputs), self.implicit(outputs)])
        return targets, self.walk(outputs, self.trees(outputs), targets)
