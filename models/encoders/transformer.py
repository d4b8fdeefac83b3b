"""Any Hugging Face encoder, reading the sentence and the term as a pair."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import segment

from aspectgraph.environment import offline
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs.layout import Layout, pointers, ranges, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.matmul import int8_linear, linear
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.encoders import unpadded
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.encoders.wordpieces import PairTokenizer, Pieces
from aspectgraph.models.kernels.dropout import Dropout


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


class TransformerEncoder(Encoder):
    """A word's features are the mean of its pieces'; zeros if it has none or lies outside the window."""

    is_transformer = True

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
        self._has_types = takes_types and getattr(self.transformer.config, "type_vocab_size", 0) > 1
        self._unpadded = self.transformer.config.model_type in unpadded.FAMILIES
        if self._unpadded:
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
            raise InputError(f"The setting freeze_layers is {count}. With this encoder, give {most} at most.")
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
        if self._unpadded:
            return unpadded.run(self.transformer, pieces, self._has_types, device)
        inputs = {"input_ids": pieces.ids, "attention_mask": pieces.mask.astype(np.int64)}
        inputs |= {"token_type_ids": pieces.types} if self._has_types else {}
        output = self.transformer(**{name: to_device(values, device) for name, values in inputs.items()})
        return output.last_hidden_state.flatten(0, 1), np.arange(pieces.ids.size)

    def forward(self, batch: Any, layout: Layout) -> Encoded:
        device = batch.word.device
        pieces = self.pairs([batch.text] if isinstance(batch.text, str) else batch.text, layout)
        hidden, rows = self._hidden(pieces, device)

        counts = pieces.words[:, 1] - pieces.words[:, 0]
        of_words = hidden.index_select(0, to_device(rows[ranges(pieces.words[:, 0], counts)], device))
        words = segment(of_words, to_device(pointers(counts), device), reduce="sum")
        words = words / to_device(counts.clip(min=1)[:, None], device)
        term_lengths = pieces.terms[:, 1] - pieces.terms[:, 0]
        extra = np.concatenate([ranges(pieces.terms[:, 0], term_lengths), np.arange(0, len(rows), pieces.ids.shape[1])])
        x = torch.cat([words, hidden.index_select(0, to_device(rows[extra], device))])
        word_rows, term_rows, summary_rows = np.split(np.arange(len(x)), [len(words), len(x) - len(pieces.ids)])
        return Encoded(x, word_rows, term_rows, term_lengths, summary_rows, pieces.windowed)
