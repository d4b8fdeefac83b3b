"""Index arithmetic for sequences that are laid end to end, on the host and on a device."""

from collections.abc import Hashable, Iterable

import numpy as np
import torch
from torch import Tensor


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Send indices to the device. From pinned memory the copy doesn't wait for the work queued there."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def all_to_device(arrays: list[np.ndarray], device: torch.device) -> list[Tensor]:
    """`to_device` for several arrays of whole numbers, in one copy."""
    flat = to_device(np.concatenate([array.ravel() for array in arrays], dtype=np.int64), device)
    parts = flat.split_with_sizes([array.size for array in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


def all_to_host(tensors: list[Tensor]) -> list[np.ndarray]:
    """Several tensors in one copy, so with one wait for the device. They come in the type that holds them all."""
    flat, ends = torch.cat([tensor.flatten() for tensor in tensors]).cpu().numpy(), 0
    return [flat[ends : (ends := ends + tensor.numel())].reshape(tensor.shape) for tensor in tensors]


def pointers(lengths: np.ndarray) -> np.ndarray:
    """Where each segment starts, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start ... start + length`, one after another."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1] if len(ends) else 0)


def places(sizes: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """Each item's segment, and its position there. The `total` of the sizes spares a read from the device."""
    segment = torch.repeat_interleave(sizes, output_size=total)
    return segment, torch.arange(total, device=sizes.device) - (sizes.cumsum(0) - sizes).index_select(0, segment)


def first_of_each(keys: Iterable[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct key first appears, and each key's number among those."""
    numbers: dict[Hashable, int] = {}
    inverse = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    return np.unique(inverse, return_index=True)[1], inverse


def bucket(count: int) -> int:
    """Round up, by an eighth at most, to one of a few sizes, for each of which oneDNN compiles a kernel."""
    step = 1 << max(count.bit_length() - 4, 0)
    return -(-count // step) * step
