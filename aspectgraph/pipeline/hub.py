"""From a model's name to its folder."""

from functools import partial
from os import PathLike
from pathlib import Path

from aspectgraph.download import hub_failure, is_busy, retried
from aspectgraph.environment import offline
from aspectgraph.errors import ResourceError
from aspectgraph.pipeline.folder import is_model
from aspectgraph.pipeline.multilingual import MULTILINGUAL, whole_folder

BUNDLED = Path(__file__).parent.parent / "bundled"
BUNDLED_MODELS = {"bundled": BUNDLED / "default", "bundled-fast": BUNDLED / "fast"}


def locate(source: str | PathLike[str] | None) -> Path:
    """The folder of a bundled model, of a local one, or of one on the Hugging Face Hub. A local model wins."""
    if source is None:
        return BUNDLED_MODELS["bundled"]
    if str(source) in BUNDLED_MODELS and not is_model(Path(source)):
        return BUNDLED_MODELS[str(source)]
    if str(source) == MULTILINGUAL and not is_model(Path(source)):
        return whole_folder()
    if not str(source).startswith("hf://"):
        return Path(source).expanduser()
    from huggingface_hub import snapshot_download

    repository, _, revision = str(source).removeprefix("hf://").partition("@")
    wanted = ["*.json", "*.jsonl", "*.safetensors", "README.md"]
    fetch = partial(snapshot_download, repository, revision=revision or None, allow_patterns=wanted)
    try:
        return Path(retried(partial(fetch, local_files_only=offline()), is_busy))
    except Exception as error:  # The client's errors depend on its HTTP library.
        raise ResourceError(f"{source} could not be fetched {hub_failure(error)}, or give a folder.") from error
