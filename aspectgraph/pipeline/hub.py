"""From a model's name to its folder."""

from functools import partial
from os import PathLike
from pathlib import Path

from aspectgraph.download import http_status, is_busy, retried
from aspectgraph.environment import offline
from aspectgraph.errors import ResourceError
from aspectgraph.pipeline.folder import is_model

BUNDLED = Path(__file__).parent.parent / "bundled"
BUNDLED_MODELS = {"bundled": BUNDLED / "default", "bundled-fast": BUNDLED / "fast"}


def locate(source: str | PathLike[str] | None) -> Path:
    """The folder of a bundled model, of a local one, or of one on the Hugging Face Hub. A local model wins."""
    if source is None:
        return BUNDLED_MODELS["bundled"]
    if str(source) in BUNDLED_MODELS and not is_model(Path(source)):
        return BUNDLED_MODELS[str(source)]
    if not str(source).startswith("hf://"):
        return Path(source).expanduser()
    from huggingface_hub import snapshot_download

    repository, _, revision = str(source).removeprefix("hf://").partition("@")
    wanted = ["*.json", "*.jsonl", "*.safetensors", "README.md"]
    fetch = partial(snapshot_download, repository, revision=revision or None, allow_patterns=wanted)
    try:
        return Path(retried(partial(fetch, local_files_only=offline()), is_busy))
    except Exception as error:  # The client's errors depend on its HTTP library.
        raise ResourceError(f"{source} could not be fetched {_failure(error)}, or give a folder.") from error


def _failure(error: Exception) -> str:
    """Why the Hub gave nothing, and what to do."""
    if offline():
        return "(ASPECTGRAPH_OFFLINE forbids a download). Unset that variable"
    if is_busy(error):
        return f"(HTTP {http_status(error)}: the Hub is busy or down). Try again later"
    if status := http_status(error):
        return f"(HTTP {status}). Check the name and that you have access"
    if isinstance(error, ValueError):
        return f"({str(error).splitlines()[0]}). Check the name"
    return f"({type(error.__cause__ or error).__name__}). Check the connection and any proxy"
