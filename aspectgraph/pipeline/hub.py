"""From a model's name to its folder."""

from os import PathLike
from pathlib import Path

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
    try:
        return Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=wanted, local_files_only=offline())
        )
    except Exception as error:  # The client's errors depend on its HTTP library.
        cause = "ASPECTGRAPH_OFFLINE forbids a download" if offline() else str(error).splitlines()[0]
        raise ResourceError(f"{source} could not be fetched ({cause}). Check the name, or give a folder.") from error
