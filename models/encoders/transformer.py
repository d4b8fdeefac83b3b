"""Any Hugging Face encoder, reading the sentence and the term as a pair."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import segment

from aspectgraph.errors import InputError
from aspectgraph.graphs.layout import all_to_device, pointers, ranges
from aspectgraph.graphs.pretrained import load_transformer
from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.encoders import unpadded
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.encoders.wordpieces import PairTokenizer, Pieces
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.matmul import int8_linear, linear


class _TunedLinear(nn.Linear):
    int8: Callable[[Tensor], Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.int8 is not None and not torch.is_grad_enabled():
            return self.int8(x)
        return linear(x, self.weight, self.bias)


def _pretrained(name: str) -> tuple[Any, PairTokenizer]:
    model, tokenizer, limit, padding = load_transformer(name)
    return model, PairTokenizer(tokenizer, limit, padding)


def _blank(folder: Path) -> tuple[Any, PairTokenizer]:
    from tokenizers import Tokenizer
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    pairs = PairTokenizer(tokenizer, **json.loads((folder / "pairs.json").read_bytes()))
    return AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False), pairs


class TransformerEncoder(Encoder):
    """A word's features are the mean of its pieces'; zeros if it has none or lies outside the window."""

    is_transformer = True
    settings = {"freeze_pieces", "freeze_layers"}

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
        self.unpadded = self.transformer.config.model_type in unpadded.FAMILIES
        if self.unpadded:
            unpadded.prepare(self.transformer)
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
        for module in self.transformer.modules():
            if isinstance(module, _TunedLinear):
                module.int8 = int8_linear(module.weight, module.bias)

    def _hidden(self, pieces: Pieces, device: torch.device) -> tuple[Tensor, np.ndarray]:
        """The pieces' features, and the row among them of each cell of the padded batch."""
        if self.unpadded:
            return unpadded.run(self.transformer, pieces, self.has_types, device)
        inputs = {"input_ids": pieces.ids, "attention_mask": pieces.mask}
        inputs |= {"token_type_ids": pieces.types} if self.has_types else {}
        with unpadded.any_shape_attention(device):
            output = self.transformer(**dict(zip(inputs, all_to_device([*inputs.values()], device), strict=True)))
        return output.last_hidden_state.flatten(0, 1), np.arange(pieces.ids.size)

    def forward(self, graphs: BatchView) -> Encoded:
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
