"""The environment variables that aspectgraph reads."""

import ctypes
import os
import platform
from pathlib import Path

from aspectgraph.errors import ResourceError

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it unmaps each tensor, and the next one faults in anew."""
    if platform.libc_ver()[0] == "glibc":
        allocator = ctypes.CDLL(None)
        allocator.mallopt(_MMAP_MAX, 0)
        allocator.mallopt(_TRIM_THRESHOLD, -1)


def cache_root() -> Path:
    """Where parsers, vectors and parses are kept."""
    if named := os.environ.get("ASPECTGRAPH_CACHE"):
        return Path(named).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("aspectgraph")


def data_root() -> Path | None:
    """A folder of raw benchmark files that is tried before any download."""
    named = os.environ.get("ASPECTGRAPH_DATA")
    return Path(named).expanduser() if named else None


def offline() -> bool:
    return os.environ.get("ASPECTGRAPH_OFFLINE", "").lower() not in ("", "0", "false", "no")


def require_online(missing: str, remedy: str) -> None:
    if offline():
        raise ResourceError(
            f"{missing} is missing, and ASPECTGRAPH_OFFLINE forbids a download. Unset that variable, or {remedy}."
        )
