"""Hugging Face encoders: loading one, aligning its pieces with words, and its features of each word in context."""

from __future__ import annotations

import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from aspectgraph.cache import cached, entry_for
from aspectgraph.environment import offline
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs.examples import Parse
from aspectgraph.graphs.layout import pointers, ranges
from aspectgraph.progress import progress_bar

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from transformers import PreTrainedModel

_BATCH = 32
_FEATURES = "features.npy"


class Pretrained(NamedTuple):
    """An encoder and its tokenizer, with the most pieces that it reads and the id that fills a batch."""

    model: PreTrainedModel
    tokenizer: Tokenizer
    limit: int
    padding: int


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


def load_transformer(name: str) -> Pretrained:
    from transformers import AutoModel, AutoTokenizer

    options = {"local_files_only": offline(), "trust_remote_code": False}
    try:
        with _quietly():
            # By default transformers may swap in kernels from the Hub, which a saved model would then lack.
            model, loaded = AutoModel.from_pretrained(
                name, dtype=torch.float32, use_kernels=False, output_loading_info=True, **options
            )
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
    except (OSError, ValueError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        cause = "ASPECTGRAPH_OFFLINE forbids a download" if offline() else str(error).splitlines()[0]
        raise ResourceError(
            f"The encoder {name} could not be loaded ({cause}). Give a Hugging Face name or a folder."
        ) from error
    if not hasattr(tokenizer, "backend_tokenizer") or model.config.is_encoder_decoder:
        raise InputError(f"{name} is not an encoder with a fast tokenizer. Choose one such as BERT or RoBERTa.")
    # transformers only logs these two, and goes on with random weights, or with a tokenizer of five special tokens.
    if missing := sorted(key for key in loaded["missing_keys"] if not key.startswith("pooler.")):
        raise ResourceError(
            f"The encoder {name} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Save it again with model.save_pretrained, or download it afresh."
        )
    if not len(tokenizer.all_special_ids) + 1 < len(tokenizer) <= model.get_input_embeddings().num_embeddings:
        raise ResourceError(
            f"The encoder {name} has no tokenizer of its own: the one found has {len(tokenizer):,} tokens. "
            "Save that beside it with tokenizer.save_pretrained."
        )
    # RoBERTa's positions start after its padding id.
    skipped = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)  # XLNet's are relative, and it says -1.
    positions = (positions if positions > 0 else 512) - (0 if skipped is None else skipped + 1)
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    limit = min(tokenizer.model_max_length, positions)
    return Pretrained(model, tokenizer.backend_tokenizer, limit, tokenizer.pad_token_id or 0)


def tokenise(tokenizer: Tokenizer, text: str) -> tuple[list[int], np.ndarray]:
    """The text's pieces with no special ones, and their `[pieces, 2]` offsets."""
    tokenizer.encode_special_tokens = True  # A "[SEP]" in a review is just text.
    encoding = tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False)
    return encoding.ids, np.array(encoding.offsets, np.int64).reshape(-1, 2)


def pieces_of_words(pieces: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the offsets of both, each word's range of pieces: all that it overlaps, perhaps none, perhaps shared."""
    low = np.searchsorted(pieces[:, 1], words[:, 0], side="right")
    return low, np.maximum(np.searchsorted(pieces[:, 0], words[:, 1]), low)


def names_transformer(source: str | PathLike[str]) -> bool:
    """Whether `vectors=` means a Hugging Face encoder, rather than a spaCy pipeline or a text file."""
    path, name = Path(source), str(source)
    if path.exists():
        return (path / "config.json").is_file()
    is_file = path.suffix in (".txt", ".vec", ".bin", ".gz", ".zip")
    return not (is_file or name.isidentifier()) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) is not None


@torch.no_grad()
def _in_context(encoder: Pretrained, parses: Sequence[Parse], device: torch.device) -> np.ndarray:
    model, probe = encoder.model.eval().to(device), encoder.tokenizer.encode("a")
    own = [i for i, part in enumerate(probe.sequence_ids) if part == 0]
    before, after = probe.ids[: own[0]], probe.ids[own[-1] + 1 :]
    room = encoder.limit - len(before) - len(after)
    ptr = pointers(np.array([len(parse) for parse in parses]))
    table = np.zeros((ptr[-1], model.config.hidden_size), np.float32)

    # A text past the encoder's limit is read in blocks, to each of which a word adds its share.
    blocks = []
    for first, parse in zip(ptr, parses, strict=False):
        ids, spans = tokenise(encoder.tokenizer, parse.text)
        low, high = pieces_of_words(spans, np.array([parse.starts, parse.ends]).T)
        blocks += [(ids[start : start + room], first, low - start, high - start) for start in range(0, len(ids), room)]
    blocks.sort(key=lambda block: len(block[0]))
    with progress_bar("Encoding", len(blocks), "texts") as advance:
        for start in range(0, len(blocks), _BATCH):
            batch = blocks[start : start + _BATCH]
            rows = [torch.tensor([*before, *ids, *after], device=device) for ids, *_ in batch]
            mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
            states = model(pad_sequence(rows, True, encoder.padding), attention_mask=mask).last_hidden_state.cpu()
            for (ids, first, low, high), hidden in zip(batch, states, strict=True):
                begin, counts = low.clip(0, len(ids)), high.clip(0, len(ids)) - low.clip(0, len(ids))
                pieces, bags = torch.from_numpy(ranges(begin + len(before), counts)), torch.from_numpy(pointers(counts))
                sums = functional.embedding_bag(pieces, hidden, bags[:-1], mode="sum").numpy()
                table[first : first + len(low)] += sums / (high - low).clip(min=1)[:, None]
            advance(len(batch))
    return table


def features_in_context(
    source: str | PathLike[str], parses: Sequence[Parse], folder: Path, device: torch.device, *, force: bool = False
) -> tuple[Tensor, Path]:
    """`[words, size]`, the mean of each word's pieces in the encoder's last layer; and the file that keeps them."""
    local = Path(source)
    files = [(file.name, file.stat().st_mtime_ns) for file in sorted(local.iterdir())] if local.is_dir() else []
    entry = entry_for(folder, [str(source), files, [(parse.text, parse.starts, parse.ends) for parse in parses]])
    table = cached(
        entry,
        lambda fresh: np.save(fresh / _FEATURES, _in_context(load_transformer(str(source)), parses, device)),
        lambda kept: np.lib.format.open_memmap(kept / _FEATURES, "r").copy(),
        force=force,
    )
    return torch.from_numpy(table), entry / _FEATURES
