"""The bundled model for other languages.

The package holds the weights that we trained. The encoder's embeddings, lowest layers and tokenizer are as their
makers left them, and come from the Hugging Face Hub. The first use joins the two into a model folder in the cache.
"""

import json
import shutil
from functools import partial
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from aspectgraph.cache import cached
from aspectgraph.download import DIFFERS, hub_failure, is_busy, retried
from aspectgraph.environment import cache_root, offline
from aspectgraph.errors import ModelError, ResourceError
from aspectgraph.pipeline.folder import CONFIG, ENCODER, WEIGHTS, fingerprint
from aspectgraph.progress import notice
from aspectgraph.storage import sha256_of

MULTILINGUAL = "multilingual"
OWN_PART = Path(__file__).parent.parent / "bundled" / MULTILINGUAL
# Those in which it was measured to work.
LANGUAGES = ["en", "ar", "da", "de", "es", "fr", "hr", "id", "it", "nl", "pl", "pt", "ru", "sk", "sv", "tr"]
REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
TOKENIZER = "tokenizer.json"
SHA256 = {
    WEIGHTS: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
    TOKENIZER: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
}
ENCODER_PREFIX = "model.encoder.transformer."
_UNUSED = ("pooler.", "embeddings.position_ids")


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    fetch = partial(hf_hub_download, REPOSITORY, name, revision=REVISION, local_files_only=offline())
    try:
        path = Path(retried(fetch, is_busy))
    except Exception as error:  # The client's errors depend on its HTTP library.
        raise ResourceError(
            f"The model {MULTILINGUAL} needs 480 MB of huggingface.co/{REPOSITORY}, once, which could not be fetched "
            f'{hub_failure(error)}; or run aspectgraph.load("{MULTILINGUAL}").save(folder) on another machine, and '
            "give a copy of that folder as the model."
        ) from error
    if sha256_of(path) != SHA256[name]:
        raise ResourceError(f"{path.resolve()} {DIFFERS}. Delete it, and retry.")
    return path


def _join(own: Path, folder: Path) -> None:
    config = json.loads((own / CONFIG).read_bytes())
    if sha256_of(own / WEIGHTS) != config["weights_sha256"]:
        raise ModelError(f"{own / WEIGHTS} is damaged. Install aspectgraph again.")
    notice(f"Setting up the model {MULTILINGUAL}, once. It needs 480 MB of {REPOSITORY} from the Hugging Face Hub.")
    tokenizer, tensors = _downloaded(TOKENIZER), load_file(own / WEIGHTS)
    with safe_open(_downloaded(WEIGHTS), "pt") as published:
        for name in published.keys():  # noqa: SIM118
            if ENCODER_PREFIX + name not in tensors and not name.startswith(_UNUSED):
                tensors[ENCODER_PREFIX + name] = published.get_tensor(name).half()
    (folder / ENCODER).mkdir()
    for path in own.rglob("*.*"):
        shutil.copyfile(path, folder / path.relative_to(own))
    shutil.copyfile(tokenizer, folder / ENCODER / TOKENIZER)
    save_file(tensors, folder / WEIGHTS)
    (folder / CONFIG).write_text(json.dumps(config | {"weights_sha256": sha256_of(folder / WEIGHTS)}, indent=1))


def _checked(folder: Path) -> Path:
    config = json.loads((folder / CONFIG).read_bytes())
    for name, sha256 in (config["encoder_sha256"] | {WEIGHTS: config["weights_sha256"]}).items():
        if sha256_of(folder / name) != sha256:
            raise ValueError(f"{name} has changed")
    return folder


def cache_entry(own: Path = OWN_PART) -> Path:
    """Where the whole model is kept, if it has been used before."""
    return cache_root() / "models" / f"{MULTILINGUAL}-{fingerprint(own)[:16]}"


def whole_folder(own: Path = OWN_PART) -> Path:
    """The whole model, which is made anew if the cache lacks it or has a damaged one."""
    if not (folder := cached(cache_entry(own), partial(_join, own), _checked)).exists():
        raise ResourceError(f"{cache_root()} can't be written. Point ASPECTGRAPH_CACHE at a folder that can be.")
    return folder
