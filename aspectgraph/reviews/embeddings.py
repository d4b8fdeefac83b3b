"""Vectors of single words, from the weights in a bundled model's folder."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from aspectgraph.models.encoders.wordpieces import read_tokenizer
from aspectgraph.pipeline.folder import ENCODER, WEIGHTS
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.multilingual import ENCODER_PREFIX, MULTILINGUAL, cache_entry, whole_folder
from aspectgraph.pipeline.weights import unpacked
from aspectgraph.progress import notice

# Gives a vector of unit length for each of some words.
Embed = Callable[[Sequence[str]], np.ndarray]
_TABLE = "embeddings.word_embeddings.weight"
_MOST_LETTERS, _WORDS_AT_ONCE = 40, 128


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def _table_rows(folder: Path, pieces: list[int]) -> Tensor:
    """These pieces' input embeddings. The table is large, and is no longer in memory when this returns."""
    table = ENCODER_PREFIX + _TABLE
    stored = {name: tensor[pieces] for name, tensor in load_file(folder / WEIGHTS).items() if name.startswith(table)}
    return unpacked(stored)[table].float()


def _input_embeddings(words: Sequence[str]) -> np.ndarray:
    """The mean of each word's pieces in the default model's table. No model is built or run."""
    folder = BUNDLED_MODELS["bundled"]
    tokenizer = read_tokenizer(folder / ENCODER)
    pieces = [tokenizer.encode(word, add_special_tokens=False).ids or [0] for word in words]
    used = sorted(set(chain(*pieces)))
    table = _table_rows(folder, used).numpy()
    return unit(np.array([table[np.searchsorted(used, own)].mean(axis=0) for own in pieces]))


def _encoder(folder: Path, pieces: list[int]) -> Any:
    """The model's transformer, with a table of only these pieces, numbered in this order."""
    from transformers import AutoConfig, AutoModel

    table = _table_rows(folder, pieces)
    config = AutoConfig.from_pretrained(folder / ENCODER, vocab_size=len(pieces), local_files_only=True)
    with torch.random.fork_rng(devices=[]):
        encoder = AutoModel.from_config(config, add_pooling_layer=False, dtype=torch.float32).eval()
    stored = unpacked(load_file(folder / WEIGHTS))
    own = {name.removeprefix(ENCODER_PREFIX): stored[name] for name in stored if name.startswith(ENCODER_PREFIX)}
    encoder.load_state_dict(own | {_TABLE: table})
    return encoder


@torch.inference_mode()
def _encoded(folder: Path, words: Sequence[str]) -> np.ndarray:
    """The mean of each word's pieces as the encoder gives them, when it reads that word alone."""
    tokenizer = read_tokenizer(folder / ENCODER)
    pieces = [tokenizer.encode(word[:_MOST_LETTERS]).ids for word in words]
    used, lengths = sorted(set(chain(*pieces))), np.array(list(map(len, pieces)))
    encoder = _encoder(folder, used)
    vectors = np.empty((len(words), encoder.config.hidden_size), np.float32)
    for alike in (np.flatnonzero(lengths == length) for length in np.unique(lengths)):
        for rows in np.array_split(alike, len(alike) // _WORDS_AT_ONCE + 1):
            ids = torch.from_numpy(np.searchsorted(used, [pieces[row] for row in rows]))
            vectors[rows] = encoder(ids).last_hidden_state[:, 1:-1].sum(dim=1).numpy()  # Less the start and the end.
    return unit(vectors)


def bundled_embeddings(languages: Sequence[str]) -> Embed:
    """They don't depend on the model that read the reviews, so a file of its answers is grouped as they were.

    Other languages go through the multilingual model's encoder, since only its upper layers bring a word near its
    translations. Nothing is downloaded: failing that model, the English pieces still tell one word from another.
    """
    if list(languages) == ["en"]:
        return _input_embeddings
    if cache_entry().is_dir():
        return partial(_encoded, whole_folder())
    notice(
        "Some reviews are not in English, and a problem may be listed once for each language. To join those, run "
        f'aspectgraph.load("{MULTILINGUAL}") once on this machine, and make the report again.'
    )
    return _input_embeddings
