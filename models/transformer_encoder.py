"""Any Hugging Face encoder, reading the sentence and the term as a pair."""

import inspect
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import segment

from aspectgraph.environment import offline
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs.layout import Layout, pointers, ranges, to_device
from aspectgraph.matmul import int8_linear, linear
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.dropout import Dropout
from aspectgraph.models.encoded import Encoded
from aspectgraph.models.wordpieces import PairTokenizer

# These attend in the plain way, so they can take `_attention` and a ready four-dimensional mask. That
# mask also spares the look at its values that transformers would take, a read from the device.
_PLAIN_ATTENTION = ("bert", "roberta", "xlm-roberta", "distilbert")


def _attention(
    _: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    scaling: float,
    dropout: float = 0,
    **__: Any,
) -> tuple[Tensor, None]:
    if not (dropout and query.is_cpu):
        out = functional.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scaling)
        return out.transpose(1, 2).contiguous(), None
    # With dropout, torch has no fused kernel on a CPU, and its fallback draws the mask slowly.
    with torch.autocast("cpu", enabled=False):
        precise = torch.promote_types(query.dtype, torch.float32)
        scores = (query * scaling).to(precise) @ key.to(precise).transpose(-1, -2)
        weights = Dropout(dropout)(scores.masked_fill(~mask, -math.inf).softmax(dim=-1))
        return (weights @ value.to(precise)).to(value.dtype).transpose(1, 2).contiguous(), None


class _TunedLinear(nn.Linear):
    int8: Callable[[Tensor], Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.int8 is not None and not torch.is_grad_enabled():
            return self.int8(x)
        return linear(x, self.weight, self.bias)


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the report that a pre-training head went unused, which is always so."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _pretrained(name: str) -> tuple[Any, PairTokenizer]:
    from transformers import AutoModel, AutoTokenizer

    def fetch(local: bool) -> tuple[Any, Any]:
        options = {"local_files_only": local, "trust_remote_code": False}
        # By default transformers may swap in kernels from the Hub, which a saved model would then lack.
        model = AutoModel.from_pretrained(name, dtype=torch.float32, use_kernels=False, **options)
        return model, AutoTokenizer.from_pretrained(name, **options)

    try:
        with _quietly():
            model, tokenizer = fetch(offline())
    except (OSError, ValueError) as error:
        cause = "ASPECTGRAPH_OFFLINE forbids a download" if offline() else str(error).splitlines()[0]
        raise ResourceError(
            f"The encoder {name} could not be loaded ({cause}). Give a Hugging Face name, a folder, or `gru`."
        ) from error
    if not hasattr(tokenizer, "backend_tokenizer") or model.config.is_encoder_decoder:
        raise InputError(f"{name} is not an encoder with a fast tokenizer. Choose one such as BERT or RoBERTa.")
    # RoBERTa's positions start after its padding id.
    skipped = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", 512) - (0 if skipped is None else skipped + 1)
    limit = min(tokenizer.model_max_length, positions)
    return model, PairTokenizer(tokenizer.backend_tokenizer, limit, tokenizer.pad_token_id or 0)


def _blank(folder: Path) -> tuple[Any, PairTokenizer]:
    from tokenizers import Tokenizer
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    pairs = PairTokenizer(tokenizer, **json.loads((folder / "pairs.json").read_bytes()))
    return AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False), pairs


class TransformerEncoder(nn.Module):
    """A word's features are the mean of its pieces'; zeros if it has none or lies outside the window.

    With `saved`, the folder that `save` wrote, the encoder is built offline and awaits its weights.
    """

    def __init__(self, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__()
        self.transformer, self.pairs = _pretrained(config.encoder) if saved is None else _blank(saved)
        self.transformer.train()
        if getattr(self.transformer, "pooler", None) is not None:
            self.transformer.pooler = None
        self.transformer.get_input_embeddings().requires_grad_(not config.freeze_pieces)
        self.channels: int = self.transformer.config.hidden_size
        takes_types = "token_type_ids" in inspect.signature(self.transformer.forward).parameters
        self._has_types = takes_types and getattr(self.transformer.config, "type_vocab_size", 0) > 1
        self._plain = self.transformer.config.model_type in _PLAIN_ATTENTION
        if self._plain:
            from transformers import AttentionInterface

            AttentionInterface.register("aspectgraph", _attention)
            self.transformer.config._attn_implementation = "aspectgraph"
        for module in self.transformer.modules():
            # The same parameters under the same names, with our forward passes.
            if tuned := {nn.Linear: _TunedLinear, nn.Dropout: Dropout}.get(type(module)):
                module.__class__ = tuned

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

    def forward(self, batch: Any, layout: Layout) -> Encoded:
        device = batch.word.device
        pieces = self.pairs([batch.text] if isinstance(batch.text, str) else batch.text, layout)
        mask = to_device(pieces.mask, device)
        inputs = {
            "input_ids": to_device(pieces.ids, device),
            "attention_mask": mask[:, None, None] if self._plain else mask.long(),
        }
        if self._has_types:
            inputs["token_type_ids"] = to_device(pieces.types, device)
        hidden = self.transformer(**inputs).last_hidden_state.flatten(0, 1)

        counts = pieces.words[:, 1] - pieces.words[:, 0]
        of_words = hidden.index_select(0, to_device(ranges(pieces.words[:, 0], counts), device))
        words = segment(of_words, to_device(pointers(counts), device), reduce="sum")
        words = words / to_device(counts.clip(min=1)[:, None], device)
        term_lengths = pieces.terms[:, 1] - pieces.terms[:, 0]
        extra = np.concatenate([ranges(pieces.terms[:, 0], term_lengths), np.arange(0, len(hidden), mask.size(1))])
        x = torch.cat([words, hidden.index_select(0, to_device(extra, device))])
        word_rows, term_rows, summary_rows = np.split(np.arange(len(x)), [len(words), len(x) - len(mask)])
        return Encoded(x, word_rows, term_rows, term_lengths, summary_rows, pieces.windowed)
