"""Choosing a device that works, and asking what it does fast."""

from functools import cache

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


def processor_has(probe: str) -> bool:
    """The answer of one of `torch.cpu`'s probes, or false if it is gone."""
    return torch.backends.mkldnn.is_available() and getattr(torch.cpu, probe, bool)()


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and processor_has("_is_avx512_bf16_supported")


@cache
def onednn_is_faster() -> bool:
    """Whether oneDNN beats MKL at float32 products. It does with AVX-512, which MKL uses only on Intel's chips."""
    processor = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    mkl_uses_it = torch.backends.mkl.is_available() and "Intel" in processor.get("cpu_name", "")
    return processor_has("_is_avx512_supported") and not mkl_uses_it
