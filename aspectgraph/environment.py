"""The environment variables that aspectgraph reads."""

import os
from pathlib import Path

from aspectgraph.errors import ResourceError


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
