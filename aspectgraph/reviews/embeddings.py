"""Vectors of single words, from the input embeddings in a bundled model's folder. No model is built or run."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from safetensors import safe_open

from aspectgraph.models.encoders.wordpieces import read_tokenizer
from aspectgraph.pipeline.folder import ENCODER, WEIGHTS
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.multilingual import OWN_PART, cache_entry

# Gives a vector of unit length for each of some words.
Embed = Callable[[Sequence[str]], np.ndarray]
_TABLE = "model.encoder.transformer.embeddings.word_embeddings.weight"
_SCALES = f"{_TABLE}:scale"  # Those of its rows, if it is stored as int8.


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def _means(folder: Path, words: Sequence[str]) -> np.ndarray:
    """Only the rows that the words need are read, since the multilingual table is large."""
    tokenizer = read_tokenizer(folder / ENCODER)
    pieces = [tokenizer.encode(word, add_special_tokens=False).ids or [0] for word in words]
    with safe_open(folder / WEIGHTS, "numpy") as weights:
        table = weights.get_slice(_TABLE)
        rows = {piece: table[piece : piece + 1][0].astype(np.float32) for piece in set(chain(*pieces))}
        if _SCALES in weights.keys():  # noqa: SIM118
            scales = weights.get_tensor(_SCALES)
            rows = {piece: row * scales[piece] for piece, row in rows.items()}
    return unit(np.array([np.mean([rows[piece] for piece in own], axis=0) for own in pieces], np.float32))


def bundled_embeddings(languages: Sequence[str]) -> Embed:
    """They don't depend on the model that read the reviews, so a file of its answers is grouped as they were.

    Other languages get the multilingual model's, if that has been used on this machine. Nothing is downloaded:
    failing those, the English pieces still tell one word from another.
    """
    use_multilingual = list(languages) != ["en"] and OWN_PART.is_dir() and cache_entry().is_dir()
    return partial(_means, cache_entry() if use_multilingual else BUNDLED_MODELS["bundled"])
