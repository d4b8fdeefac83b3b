"""RepWalk (Zheng, Zhang, Mensah and Mao, AAAI 2020)."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import segment

from aspectgraph.errors import InputError
from aspectgraph.graphs.structures import Tree, syntax_tree
from aspectgraph.graphs.view import BatchView, PaddedBatch, Words, word_ptr
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Architecture, Trace, batch_mean, lists_settings
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.conv.repwalk_conv import RepWalkConv
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.encoders.resolver import encoder_class
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.validators import Fraction, NonNegativeFloat, PositiveInt

# Chosen by the validation loss on Rest14 and Laptop14. On 24,000 aspects a higher rate and dropout did
# worse than the authors', and at a rate of 4e-3 every edge closes for good.
_SMALL_DATA = 5000
_FOR_SMALL_DATA: dict[str, object] = {"lr": 2e-3, "beta": 0.001, "clip": 1.0, "embedding_dropout": 0.6}
_AS_PUBLISHED = {"epochs": 100, "patience": 100, "relation_dropout": 0.5, "xavier": True, "random_unknown": True}
_AS_PUBLISHED |= {"beta_offset": 2}


@dataclass
class RepWalkConfig(EncoderConfig):
    label_smoothing: Fraction = 0.015
    relation_size: PositiveInt = 50
    beta: NonNegativeFloat = 0.01
    beta_offset: NonNegativeFloat = 0.0
    use_relations: bool = True
    use_graph: bool = True
    relation_dropout: Fraction = 0.0
    read_aspect: bool = False
    opinion_weight: NonNegativeFloat = 0.0
    walk_on_tags: bool = False
    bilinear_scale: NonNegativeFloat = 1.0


def opinion_loss(alpha: Tensor, wanted: Tensor, counted: Tensor) -> Tensor:
    """Pulls the weight of each counted word towards `wanted`, its share in the opinion from 0 to 1."""
    # Written out, since a GPU refuses torch's binary cross-entropy under autocast.
    margin = 8 * torch.finfo(alpha.dtype).eps  # Floats are coarser near 1 than near 0.
    missed = -wanted * (alpha + margin / 100).log() - (1 - wanted) * (1 + margin - alpha).log()
    return (missed * counted).sum() / counted.sum().clamp_min(1)


class RepWalk(Architecture):
    """Weighs each word by the chance that a random walk from the aspect stops on it.

    The paper's five ablations are ``walk_on_tags=True``, and ``use_tags``, ``use_relations``, ``use_graph`` and
    ``use_gru``, each set to ``False``. With ``vectors=None`` the word embeddings are learned.
    """

    config_class = RepWalkConfig
    config: RepWalkConfig

    @lists_settings(RepWalkConfig)
    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__(vocabulary, **settings)
        config, self.conv = self.config, None
        if config.walk_on_tags and not (config.use_graph and getattr(self.encoder, "tags", None)):
            raise InputError(
                "`walk_on_tags=` needs the graph, and the tag embeddings of a GRU or LSTM. Keep those, or leave it out."
            )
        if config.use_graph:
            channels = config.tag_size if config.walk_on_tags else self.channels
            relations = vocabulary.num_relations if config.use_relations else 1
            self.conv = RepWalkConv(channels, relations, config.relation_size)
            self.conv.dropout = Dropout(config.relation_dropout)
        self.classifier = nn.Linear(self.channels * (2 if config.read_aspect else 1), self.num_classes)
        self._redraw_weights()
        if self.conv is not None:
            self.conv.weight.detach().mul_(config.bilinear_scale)

    @classmethod
    def defaults(cls, encoder: str, preset: str | None, aspects: int) -> dict[str, object]:
        settings = super().defaults(encoder, preset, aspects)
        if encoder_class(encoder).is_transformer:
            return settings
        if preset == "paper":
            return settings | _AS_PUBLISHED
        return _FOR_SMALL_DATA | settings if preset is None and aspects < _SMALL_DATA else settings

    def transform(self, graphs: BatchView) -> Tree | None:
        relations = self.vocabulary.num_relations if self.config.use_relations else None
        return syntax_tree(graphs, relations) if self.config.use_graph else None

    def forward(
        self,
        batch: Data | Tensor | None = None,
        edge_index: Tensor | None = None,
        *,
        graph: Data | None = None,
        x: Tensor | None = None,
    ) -> Tensor:
        """The logits of a batch of graphs.

        PyG's `Explainer` calls ``model(x, edge_index, graph=graph)``, with `x` from `node_features`. Some of its
        algorithms pass `x` by name.
        """
        if not isinstance(batch := batch if x is None else x, Tensor):
            return self.trace(batch).logits
        if graph is None or edge_index is None:
            raise InputError("Node features need `edge_index=` and `graph=`. Or pass a batch of graphs alone.")
        graph = copy.copy(graph)
        graph.x, graph.edge_index = batch, edge_index
        tree = self.transform(graphs := self.read(graph))
        return self._walk(graphs.nan_if_faulty(graphs.of_words("x")), None, graphs, tree).logits

    def _classify(self, encoded: Encoded, graphs: BatchView, tree: Tree | None) -> Trace:
        return self._walk(encoded.x, encoded.word_rows, graphs, tree)  # The encoder is eq. 4.

    def _tag_features(self, words: Words) -> tuple[Tensor, Tensor]:
        """What eq. 1 reads under `walk_on_tags`, and each word's row there."""
        if not isinstance(words, BatchView):
            raise InputError("With `walk_on_tags=`, the walk needs the words' tags. Call the model on graphs.")
        x = self.encoder.get_submodule("tags")(words.of_words("tag"))
        return x, torch.arange(len(x), device=x.device)

    def _walk(self, q: Tensor, rows: Tensor | None, words: Words, tree: Tree | None) -> Trace:
        """Word i has the features `q[rows[i]]`, and every stop node has zeros."""
        rows = torch.arange(len(q), device=q.device) if rows is None else rows
        dtype, p = self.classifier.weight.dtype, None
        if self.conv is None or tree is None:
            alpha = words.shares(torch.ones_like(words.in_aspect), dtype)
        else:
            x, x_rows = self._tag_features(words) if self.config.walk_on_tags else (q, rows)
            nodes = rows.new_full(tree.root_mask.shape, len(x)).index_copy(0, tree.words, x_rows)
            edges = tree.edge_index, tree.edge_type
            reach, p = self.conv(x, *edges, tree.root_mask, tree.max_depth, return_edge_probabilities=True, rows=nodes)
            alpha = reach.index_select(0, tree.stops).masked_fill(words.in_aspect, 0)  # eq. 2
        parts = [alpha, words.shares(words.in_term, dtype)] if self.config.read_aspect else [alpha]
        # Eqs. 3 and 5. Both are linear, so W_o goes first and the sum runs over a few columns.
        scores = (q @ self.classifier.weight.view(-1, self.channels).t()).index_select(0, rows)
        scores = (scores.view(len(rows), -1, len(parts)) * torch.stack(parts, dim=1)[:, None]).sum(2)
        return Trace(words.sum(scores) + self.classifier.bias, None if p is None else alpha, p)

    def walk(
        self,
        x: Tensor,
        heads: Tensor,
        relations: Tensor,
        in_aspect: Tensor,
        ptr: Tensor,
        max_depth: int | None = None,
        rows: Tensor | None = None,
    ) -> Trace:
        """The walk and the readout alone, on ready features and trees, with the words of all graphs end to end.

        The trace's `edge_probabilities` are those of the edge into each word, and then of each word's stop edge.

        Args:
            x: `[words, channels]`.
            heads: `[words]`, each word's head among all the words, in trees that hang from the aspects; -1 at a root.
            relations: `[words]`, the type of the edge from that head.
            in_aspect: `[words]`, Boolean.
            ptr: `[graphs + 1]`, where each graph's words start.
            max_depth: A bound on the edges from a root to a word. With it, nothing is read back from the device.
            rows: Lets words share features: word i has ``x[rows[i]]``.
        """
        tree = Tree.of_heads(heads, relations, max_depth)
        if not self.config.use_relations:
            tree = tree._replace(edge_type=torch.zeros_like(tree.edge_type))
        return self._walk(x, rows, Words.of(ptr, in_aspect), tree)

    def loss(self, batch: Data) -> Tensor:
        """Eq. 7, as a mean over the batch. Its L2 term is the optimiser's weight decay."""
        config, trace = self.config, self.trace(batch)
        loss, alpha = self._cross_entropy(trace.logits, batch), trace.weights
        if alpha is None:
            return loss
        total_weight = segment(alpha, word_ptr(batch))
        penalty = config.beta * batch_mean((total_weight + config.beta_offset).square(), batch)  # eq. 6
        if config.opinion_weight and "opinion_mask" in batch:
            in_opinion = (graphs := self.read(batch)).of_words("opinion_mask").bool()
            counted = ~graphs.in_aspect & (graphs.count(in_opinion) > 0)
            if isinstance(batch, PaddedBatch):
                counted = counted & (batch.is_real[graphs.graph] > 0)
            penalty = penalty + config.opinion_weight * opinion_loss(alpha, in_opinion.to(alpha.dtype), counted)
        return loss + penalty
