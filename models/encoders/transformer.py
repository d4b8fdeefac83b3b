"""Any Hugging Face encoder, reading the sentence and the term as a pair."""

import inspect
import json
import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_geometric.utils import segment

from aspectgraph.errors import InputError
from aspectgraph.graphs.layout import all_to_device, bucket, pointers, ranges
from aspectgraph.graphs.pretrained import load_transformer
from aspectgraph.graphs.view import BatchView, PaddedBatch, PaddedView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.encoders.int8_layers import Int8Layers, SeparateAttention
from aspectgraph.models.encoders.wordpieces import PairTokenizer, Pieces, read_tokenizer
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.matmul import Int8Linear, linear

# In these, pieces meet only in a plain attention. They also take a ready four-dimensional mask, which
# spares the look at its values that transformers would take, a read from the device.
_UNPADDED_FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert")


def _any_shape_attention(device: torch.device) -> AbstractContextManager[None]:
    """Leave out cuDNN's attention, which plans anew for each shape, and nearly every batch has its own."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(kernels) if device.type == "cuda" else nullcontext()


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scaling: float, dropout: float = 0) -> Tensor:
    if not (query.is_cpu and (dropout or query.requires_grad)):
        return functional.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scaling)
    # On a CPU, torch's fused kernel has no dropout, and its backward pass is slow for short sentences.
    with torch.autocast("cpu", enabled=False):
        precise = torch.promote_types(query.dtype, torch.float32)
        scores = (query * scaling).to(precise) @ key.to(precise).transpose(-1, -2)
        weights = Dropout(dropout)(scores.masked_fill(~mask, -math.inf).softmax(dim=-1))
        return (weights @ value.to(precise)).to(value.dtype)


def _attention(
    _: nn.Module, *inputs: Tensor, scaling: float, dropout: float = 0, rows: Tensor, cells: Tensor, **__: Any
) -> tuple[Tensor, None]:
    *parts, mask = inputs
    shape = (len(mask), mask.size(-1))
    if shape == (1, len(cells)):  # A lone sequence already lies as its padded batch would.
        return attend(parts[0], parts[1], parts[2], mask, scaling, dropout).transpose(1, 2), None
    query, key, value = (
        part[0].transpose(0, 1).index_select(0, rows).unflatten(0, shape).transpose(1, 2) for part in parts
    )
    out = attend(query, key, value, mask, scaling, dropout)
    return out.transpose(1, 2).flatten(0, 1).index_select(0, cells)[None], None


def _register_attention(transformer: Any) -> None:
    from transformers import AttentionInterface

    AttentionInterface.register("aspectgraph", _attention)
    transformer.config._attn_implementation = "aspectgraph"


class _TunedLinear(nn.Linear):
    int8: Int8Linear | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.int8 is not None and not torch.is_grad_enabled():
            return self.int8(x.reshape(-1, x.size(-1))).view(*x.shape[:-1], -1)
        return linear(x, self.weight, self.bias)


def _pretrained(name: str) -> tuple[Any, PairTokenizer]:
    model, tokenizer, limit, padding = load_transformer(name)
    return model, PairTokenizer(tokenizer, limit, padding)


def _blank(folder: Path) -> tuple[Any, PairTokenizer]:
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    pairs = PairTokenizer(read_tokenizer(folder), **json.loads((folder / "pairs.json").read_bytes()))
    return AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False), pairs


class TransformerEncoder(Encoder):
    """A word's features are the mean of its pieces'; zeros if it has none or lies outside the window."""

    is_transformer = True
    settings = {"freeze_pieces", "freeze_layers"}
    _uses_int8 = False

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__(vocabulary, config)
        self.transformer, self.pairs = _pretrained(config.encoder) if saved is None else _blank(saved)
        self.transformer.train()
        if getattr(self.transformer, "pooler", None) is not None:
            self.transformer.pooler = None
        self.transformer.get_input_embeddings().requires_grad_(not config.freeze_pieces)
        if config.freeze_layers:
            self._freeze(config.freeze_layers)
        self.channels: int = self.transformer.config.hidden_size
        takes_types = "token_type_ids" in inspect.signature(self.transformer.forward).parameters
        self.has_types = takes_types and getattr(self.transformer.config, "type_vocab_size", 2) > 1
        self.unpadded = self.transformer.config.model_type in _UNPADDED_FAMILIES
        if self.unpadded:
            _register_attention(self.transformer)
        for module in self.transformer.modules():
            # The same parameters under the same names, with our forward passes.
            if tuned := {nn.Linear: _TunedLinear, nn.Dropout: Dropout}.get(type(module)):
                module.__class__ = tuned

    def _freeze(self, count: int) -> None:
        """Fix the embeddings and the lowest layers, so that the backward pass stops above them."""
        depth = self.transformer.config.num_hidden_layers
        stacks = [m for m in self.transformer.modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
        most = depth if stacks and hasattr(self.transformer, "embeddings") else 0
        if count > most:
            raise InputError(f"The setting `freeze_layers=` is {count}. With this encoder, give {most} at most.")
        for module in (self.transformer.embeddings, *stacks[0][:count]):
            module.requires_grad_(False)

    def save(self, folder: Path) -> None:
        """Write all but the weights."""
        folder.mkdir()
        self.transformer.config.save_pretrained(folder)
        self.pairs.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "pairs.json").write_text(json.dumps({"limit": self.pairs.limit, "padding": self.pairs.padding}))

    def use_int8(self) -> None:
        self._uses_int8 = True
        if self.unpadded:
            self._int8_layers = Int8Layers(self.transformer)
            return
        for module in self.transformer.modules():
            if isinstance(module, _TunedLinear):
                module.int8 = Int8Linear(module.weight, module.bias)

    def _inputs(self, ids: Tensor, types: Tensor, places: Tensor) -> dict[str, Tensor]:
        """What the transformer takes of pieces that lie end to end, each at a place in its own sequence."""
        first = getattr(self.transformer.embeddings, "padding_idx", -1) + 1  # RoBERTa counts on from its padding id.
        inputs = {"input_ids": ids[None], "position_ids": (places + first)[None]}
        return inputs | ({"token_type_ids": types[None]} if self.has_types else {})

    def _end_to_end(self, ids: Tensor, types: Tensor, mask: Tensor, rows: Tensor, cells: Tensor) -> Tensor:
        """The features of pieces that lie end to end. Only the attention sees any padding.

        `mask` is that of the padded batch, `cells` has each piece's cell in it, and `rows` each cell's piece.
        """
        transformer, mask = self.transformer, mask.bool()[:, None, None]
        _register_attention(transformer)  # A model that was unpickled in a new process has not been registered there.
        inputs = self._inputs(ids, types, cells % mask.size(-1))
        with _any_shape_attention(ids.device):
            return transformer(**inputs, attention_mask=mask, rows=rows, cells=cells).last_hidden_state[0]

    def _with_padding(self, ids: np.ndarray, types: np.ndarray, mask: np.ndarray, device: torch.device) -> Tensor:
        """The features of each cell of a padded batch."""
        inputs = {"input_ids": ids, "attention_mask": mask} | ({"token_type_ids": types} if self.has_types else {})
        with _any_shape_attention(device):
            output = self.transformer(**dict(zip(inputs, all_to_device([*inputs.values()], device), strict=True)))
        return output.last_hidden_state.flatten(0, 1)

    def _hidden(self, pieces: Pieces, device: torch.device) -> tuple[Tensor, np.ndarray]:
        """The pieces' features, and the row among them of each cell of the padded batch."""
        int8 = self._uses_int8 and not torch.is_grad_enabled()
        if not (self.unpadded or int8):
            return self._with_padding(*pieces[:3], device), np.arange(pieces.ids.size)
        lengths, width = pieces.mask.sum(1), pieces.mask.shape[1]
        order = np.arange(len(lengths)) if self.unpadded else lengths.argsort(kind="stable")
        cells, rows = ranges(order * width, lengths[order]), np.zeros(pieces.mask.size, np.int64)
        rows[cells] = np.arange(len(cells))
        if not self.unpadded:  # In int8, sequences of one length go together, so that there is no padding.
            groups = ([part[lengths == length, :length] for part in pieces[:3]] for length in np.unique(lengths))
            with SeparateAttention():
                return torch.cat([self._with_padding(ids, types, mask, device) for ids, types, mask in groups]), rows
        if len(lengths) > 1:
            cells = np.append(cells, np.zeros(bucket(len(cells)) - len(cells), np.int64))
        ids, types = pieces.ids.ravel()[cells], pieces.types.ravel()[cells]
        if int8:
            embedded = self.transformer.embeddings(**self._inputs(*all_to_device([ids, types, cells % width], device)))
            return self._int8_layers(embedded[0], lengths.tolist()), rows
        return self._end_to_end(*all_to_device([ids, types, pieces.mask, rows, cells], device)), rows

    def _padded(self, batch: PaddedBatch) -> Encoded:
        """A padded batch brings its pieces, and the range among them of each word and each term."""
        count, width = batch.is_piece.shape
        cells = torch.arange(count * width, device=batch.is_piece.device)
        hidden = self._end_to_end(batch.piece_id.flatten(), batch.piece_type.flatten(), batch.is_piece, cells, cells)
        in_word, in_term = (
            (bounds[..., :1] <= cells[:width]) & (cells[:width] < bounds[..., 1:])
            for bounds in (batch.word_range, batch.term_range)
        )
        sums = (in_word.to(hidden.dtype) @ hidden.unflatten(0, (count, width))).to(hidden.dtype)
        x = torch.cat([hidden, (sums / in_word.sum(2, keepdim=True).clamp_min(1)).flatten(0, 1)])
        word_rows, term_ptr = (
            torch.arange(len(cells), len(x), device=x.device),
            torch.arange(count + 1, device=x.device),
        )
        return Encoded(x, word_rows, cells.where(in_term.flatten(), -1), term_ptr * width)

    def forward(self, graphs: BatchView) -> Encoded:
        if isinstance(graphs, PaddedView):
            return self._padded(graphs.data)
        pieces = self.pairs(graphs)
        hidden, rows = self._hidden(pieces, graphs.device)
        counts, term_lengths = np.diff(pieces.words).ravel(), np.diff(pieces.terms).ravel()
        extra = np.concatenate([ranges(pieces.terms[:, 0], term_lengths), pieces.summaries])
        of_words, ptr, of_extra, term_ptr = all_to_device(
            [rows[ranges(pieces.words[:, 0], counts)], pointers(counts), rows[extra], pointers(term_lengths)],
            graphs.device,
        )
        words = segment(hidden.index_select(0, of_words), ptr) / ptr.diff().clamp_min(1)[:, None]
        x = torch.cat([words, hidden.index_select(0, of_extra)])
        parts = [len(words), int(term_lengths.sum()), len(pieces.ids)]
        word_rows, term_rows, summary_rows = torch.arange(len(x), device=x.device).split(parts)
        return Encoded(x, word_rows, term_rows, term_ptr, summary_rows, pieces.windowed)
