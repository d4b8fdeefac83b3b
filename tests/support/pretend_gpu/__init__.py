"""A pretend GPU for a CPU-only torch. Import it before torch, or give pytest `-p pretend_gpu`. It needs g++.

Its tensors say that they are on `cuda:0` and hold real values, so our CUDA branches, CUDA's autocast and CUDA graphs
all run. It raises on a mix of devices, on a sync in a capture, and on any use after a fork. It knows nothing of speed,
of memory, of cuDNN's own limits, or of races between streams.

`syncs` counts the waits for the device by the line of ours that caused each, and `launches` the operators by name.
"""

import ctypes
import hashlib
import importlib.util
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path


def _load_backend():
    if "torch" in sys.modules:
        raise ImportError("Import pretend_gpu before torch, which looks for CUDA only once.")
    source, home = Path(__file__).with_name("backend.cpp"), Path(importlib.util.find_spec("torch").origin).parent
    key = hashlib.sha256(f"{home} {metadata.version('torch')} {source.read_text()}".encode()).hexdigest()[:16]
    library = Path(__file__).parents[3] / "build" / "pretend-gpu" / f"{key}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}")
        linking = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lc10", "-ltorch_cpu"]
        command = ["g++", source, "-std=c++20", "-shared", "-fPIC", f"-I{home}/include", *linking, "-o", unfinished]
        subprocess.run(command, check=True)
        unfinished.replace(library)
    ctypes.CDLL(str(library))


_load_backend()

from pretend_gpu import runtime  # noqa: E402
from pretend_gpu.device import launches, syncs  # noqa: E402

__all__ = ["launches", "syncs"]
runtime.install()
