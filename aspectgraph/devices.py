"""Choosing a device that works."""

import torch

from aspectgraph.errors import InputError
from aspectgraph.progress import notice


def _fault_of(device: str | torch.device) -> str | None:
    """Why a tiny operation fails on the device, if it does. A GPU can be visible, and yet too old or too full."""
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().partition("\n")[0].split(". ")[0][:100]
    return None


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device of this name, once it has been seen to work. ``auto`` is a CUDA GPU that works, or else the CPU."""
    if name == "auto":
        if torch.cuda.is_available() and (fault := _fault_of("cuda")):
            notice(f"The GPU can't be used ({fault}), so the work goes to the CPU.")
            return torch.device("cpu")
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if str(name).startswith("mps"):
        raise InputError('Apple\'s GPU (mps) is not supported: it lacks operators that we use. Pass `device="cpu"`.')
    if fault := _fault_of(name):
        raise InputError(f"The device {name} can't be used ({fault}). Choose auto or cpu.")
    return torch.device(name)
