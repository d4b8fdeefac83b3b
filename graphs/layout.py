"""What the host knows about a batch, so that a model never has to read a size back from the device."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aspectgraph.errors import InputError


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Send indices to the device. From pinned memory the copy doesn't wait for the work queued there."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def pointers(lengths: np.ndarray) -> np.ndarray:
    """Where each segment starts, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start ... start + length`, one after another."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1] if len(ends) else 0)


def first_of_each(keys: Any) -> tuple[np.ndarray, np.ndarray]:
    """For hashable keys: where each distinct one first appears, and each key's number among those."""
    numbers: dict[Any, int] = {}
    inverse = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    return np.unique(inverse, return_index=True)[1], inverse


@dataclass
class Layout:
    """The sizes and offsets of a batch of syntax graphs.

    Attributes:
        lengths: The words in each graph.
        aspects: `[graphs, 2]`, the range of each aspect's words; empty for a NULL target.
        sentence: A number per graph that is equal where the words are.
        words: The id of every word of every graph.
        offsets: `[words, 2]`, each word's place in its graph's text.
        max_depth: A bound on the edges in any path, if one is known.
    """

    lengths: np.ndarray
    aspects: np.ndarray
    sentence: np.ndarray
    words: np.ndarray
    offsets: np.ndarray
    max_depth: int | None = None

    @cached_property
    def word_ptr(self) -> np.ndarray:
        return pointers(self.lengths)

    @cached_property
    def graph_of_word(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def position(self) -> np.ndarray:
        """Each word's place in its graph."""
        return np.arange(self.word_ptr[-1]) - self.word_ptr[self.graph_of_word]

    @cached_property
    def word_nodes(self) -> np.ndarray:
        return self.position + 2 * self.word_ptr[self.graph_of_word]

    @cached_property
    def stop_nodes(self) -> np.ndarray:
        return self.word_nodes + self.lengths[self.graph_of_word]

    @cached_property
    def in_aspect(self) -> np.ndarray:
        first, last = self.aspects[self.graph_of_word].T
        return (first <= self.position) & (self.position < last)

    @classmethod
    def of(cls, batch: Any) -> Layout:
        """The layout that a batch was cut with. For one that PyG collated, it is read from the tensors."""
        known = getattr(batch, "_layout", None)
        if known is not None and 2 * known.word_ptr[-1] == batch.stop_mask.size(0):
            return known
        missing = [key for key in ("word", "tag", "offsets", "stop_mask", "aspect_mask") if key not in batch]
        if missing:
            raise InputError(
                f"The graphs have no {', '.join(missing)}. Make them with SyntaxGraphBuilder or our datasets."
            )
        stop = batch.stop_mask.cpu().numpy()
        sizes = np.diff(batch.ptr.cpu().numpy()) if "ptr" in batch else np.array([len(stop)])
        lengths = sizes // 2
        if not np.array_equal(stop, np.repeat(np.tile([False, True], len(sizes)), np.repeat(lengths, 2))):
            raise InputError(
                "A model needs each graph's words first and then their stop nodes, but these nodes were "
                "added, dropped or reordered. Remove that transform, or use the layers directly."
            )
        words, tags, in_aspect, offsets = (
            batch[key].cpu().numpy()[~stop] for key in ("word", "tag", "aspect_mask", "offsets")
        )
        ptr = pointers(lengths)
        parts = [slice(start, end) for start, end in zip(ptr, ptr[1:], strict=False)]
        marked = [np.flatnonzero(in_aspect[part]) for part in parts]
        aspects = np.array([(found[0], found[-1] + 1) if len(found) else (0, 0) for found in marked])
        _, sentence = first_of_each((words[part].tobytes(), tags[part].tobytes()) for part in parts)
        return cls(lengths, aspects, sentence, words, offsets)
