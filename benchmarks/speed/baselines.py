"""The models as papers' code writes them: plain PyTorch, stock transformers, and padding."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from aspectgraph.benchmarks.timing import spread
from aspectgraph.graphs.store import GraphStore
from aspectgraph.models.encoders.wordpieces import PairTokenizer

PADDED_PIECES = 85
# On a GPU, transformers would otherwise fetch kernels from the Hub and run them.
_STOCK: dict[str, Any] = {"use_kernels": False}


def padded_dataset(store: GraphStore, longest: int) -> dict[str, Tensor]:
    """Every sentence padded to `longest` words, with the path to each word padded to the deepest."""
    columns: dict[str, list[Tensor]] = {name: [] for name in ("word", "tag", "head", "relation", "counts", "path")}
    depth = int(store.depths.max()) - 1
    for graph in store.batch(np.arange(len(store))).to_data_list():
        n = graph.num_nodes // 2
        heads, relations = [-1] * n, [0] * n
        for source, target, kind in zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True):
            if target < n:
                heads[target], relations[target] = source, kind
        # Words count from 1 in a path, and 0 pads it.
        paths = [[0] * depth for _ in range(n)]
        for word, path in enumerate(paths):
            for step in range(depth):
                if heads[word] >= 0:
                    path[step], word = word + 1, heads[word]
        values = (
            graph.word[:n],
            graph.tag[:n],
            np.maximum(heads, 0),
            relations,
            ~graph.aspect_mask[:n],
            paths,
        )
        for column, value in zip(columns.values(), values, strict=True):
            column.append(torch.as_tensor(value, dtype=torch.long))
    padded = {
        name: pad_sequence([*rows, rows[0].new_zeros(longest, *rows[0].shape[1:])], batch_first=True)[:-1]
        for name, rows in columns.items()
    }
    return padded | {"length": torch.from_numpy(store.lengths), "y": store.tensors["y"]}


class _Multiplied(nn.Bilinear):
    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return (input1 @ self.weight[0] * input2).sum(dim=-1, keepdim=True) + self.bias


class PaddedRepWalk(nn.Module):
    """A packed `nn.GRU`, `nn.Bilinear` on every edge, and a product over padded paths. It copies our weights.

    `nn.Bilinear`, which the authors use, has a slow backward pass. Without `bilinear`, a matrix product stands in.
    """

    def __init__(self, ours: Any, *, bilinear: bool = True) -> None:
        super().__init__()
        encoder, conv, self.config = ours.encoder, ours.conv, ours.config
        self.words, self.tags, self.classifier = map(copy.deepcopy, (encoder.words, encoder.tags, ours.classifier))
        self.gru = copy.deepcopy(encoder.gru.layers[0])
        self.gru.flatten_parameters()
        self.relations = nn.Embedding.from_pretrained(conv.relation.detach().clone(), freeze=False)
        self.bilinear = (nn.Bilinear if bilinear else _Multiplied)(2 * ours.channels, conv.relation.size(1), 1).to(
            conv.weight
        )
        self.bilinear.weight.data.copy_(torch.cat(conv.weight.unbind(1))[None])
        self.bilinear.bias.data.copy_(conv.bias)
        self.dropout = nn.Dropout(self.config.embedding_dropout)
        self.ext = ours.vocabulary.relations["ext"]

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        x = self.dropout(torch.cat([self.words(batch["word"]), self.tags(batch["tag"])], dim=-1))
        packed = pack_padded_sequence(x, batch["length"], batch_first=True, enforce_sorted=False)
        q, _ = pad_packed_sequence(self.gru(packed)[0], batch_first=True, total_length=x.size(1))
        heads = q.gather(1, batch["head"][..., None].expand_as(q))
        edge = self.bilinear(torch.cat([heads, q], dim=-1), self.relations(batch["relation"])).squeeze(-1).sigmoid()
        ext = self.relations(torch.full_like(batch["relation"], self.ext))
        stop = self.bilinear(torch.cat([q, torch.zeros_like(q)], dim=-1), ext).squeeze(-1).sigmoid()
        along = functional.pad(edge, (1, 0), value=1).gather(1, batch["path"].flatten(1)).view_as(batch["path"])
        alpha = along.prod(dim=-1) * stop * batch["counts"]
        return self.classifier((alpha[:, None] @ q).squeeze(1)), alpha

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        logits, alpha = self(batch)
        loss = functional.cross_entropy(logits, batch["y"], label_smoothing=self.config.label_smoothing)
        return loss + self.config.beta * alpha.sum(dim=1).square().mean()


def padded_batch(dataset: dict[str, Tensor], rows: np.ndarray, device: torch.device) -> dict[str, Tensor]:
    return {name: column[rows] if name == "length" else column[rows].to(device) for name, column in dataset.items()}


def padded_sagcn(ours: Any, encoder: str) -> Any:
    """A copy of our SA-GCN on a stock transformer, with every pair padded or cut to 85 pieces.

    It keeps our head, which costs under a hundredth of the encoder.
    """
    from transformers import AutoModel

    stock = copy.deepcopy(ours)
    transformer = AutoModel.from_pretrained(encoder, add_pooling_layer=False, **_STOCK)
    stock.encoder.transformer, stock.encoder.unpadded = transformer.to(ours.encoder.transformer.device), False
    pairs = ours.encoder.pairs
    stock.encoder.pairs = PairTokenizer(pairs.tokenizer, PADDED_PIECES, pairs.padding, step=PADDED_PIECES)
    return stock


class PairBaseline:
    """A BERT sentence-pair classifier as transformers gives it, on length-sorted batches."""

    def __init__(self, encoder: str, device: torch.device) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self.tokenizer, self.device = AutoTokenizer.from_pretrained(encoder), device
        self.model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=3, **_STOCK)
        self.model.to(device).eval()

    def sample(self, pairs: Sequence[tuple[str, str]], size: int, count: int) -> list[Sequence[tuple[str, str]]]:
        """So many batches of similar length, spread evenly over the lengths."""
        ordered = sorted(pairs, key=lambda pair: len(self.tokenizer(*pair).input_ids))
        return spread([ordered[start : start + size] for start in range(0, len(ordered), size)], count)

    def encode(self, batch: Sequence[tuple[str, str]]) -> dict[str, Tensor]:
        return dict(self.tokenizer(*map(list, zip(*batch, strict=True)), padding=True, return_tensors="pt"))

    @torch.no_grad()
    def __call__(self, inputs: dict[str, Tensor]) -> Tensor:
        """The labels, still on the device."""
        return self.model(**{name: ids.to(self.device) for name, ids in inputs.items()}).logits.argmax(dim=1)
