"""Finding a spaCy pipeline, and fetching it into the cache if it is not on this machine."""

import importlib.util
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from aspectgraph.environment import cache_root, require_online
from aspectgraph.errors import ResourceError
from aspectgraph.progress import notice

DEFAULT_PARSER = "en_core_web_sm"
VERSION = "3.8.0"
RELEASE = "https://github.com/explosion/spacy-models/releases/download/{0}-{1}/{0}-{1}-py3-none-any.whl"


def _pipeline_in(folder: Path, pattern: str = "*/config.cfg") -> Path | None:
    if (folder / "config.cfg").is_file():
        return folder
    return next((config.parent for config in sorted(folder.glob(pattern))), None)


def _installed(name: str) -> Path | None:
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    return _pipeline_in(Path(spec.origin).parent) if spec and spec.origin else None


def _from_conda_forge(name: str, scratch: Path) -> Path | None:
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client is None:
        return None
    notice(f"Downloading the spaCy pipeline {name} from conda-forge, once, into {cache_root()}")
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    package = f"spacy-model-{name}={VERSION.rpartition('.')[0]}"
    command = [client, "create", *options, "--prefix", str(scratch / "env"), package]
    if subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False).returncode:
        return None
    return _pipeline_in(scratch, f"**/{name}-*/config.cfg")


def _from_release(name: str, scratch: Path) -> Path | None:
    import pooch

    url = RELEASE.format(name, VERSION)
    notice(f"Downloading the spaCy pipeline {name} from {url}, once, into {cache_root()}")
    try:
        pooch.HTTPDownloader(timeout=60)(url, str(scratch / "pipeline.whl"), None)
        with zipfile.ZipFile(scratch / "pipeline.whl") as wheel:
            wheel.extractall(scratch / "wheel")
    except (OSError, zipfile.BadZipFile):
        return None
    return _pipeline_in(scratch / "wheel" / name)


def find_pipeline(name: str) -> Path:
    """The folder of a pipeline: a path, an installed package, our cache, conda-forge, or spaCy's release."""
    cached = cache_root() / "pipelines" / Path(name).name
    if found := _pipeline_in(Path(name)) or _installed(name):
        return found
    remedy = f"install it with `python -m spacy download {name}`, or give a pipeline's folder"
    if not re.fullmatch(r"[a-z]{2,3}_[a-z]+_[a-z]+_[a-z]+", name):
        raise ResourceError(
            f"{name} is neither a spaCy pipeline's folder nor its name. Give one such as {DEFAULT_PARSER}."
        )
    if cached.is_dir():
        return cached
    require_online(f"The spaCy pipeline {name}", remedy)

    from filelock import FileLock

    cached.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{cached}.lock"), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
        if not cached.is_dir():
            fetched = _from_conda_forge(name, Path(scratch)) or _from_release(name, Path(scratch))
            if fetched is None:
                raise ResourceError(
                    f"The spaCy pipeline {name} could not be downloaded. Check its name and your "
                    f"connection, or {remedy}."
                )
            fetched.rename(cached)
    return cached


def import_own_code(name: str) -> None:
    """Import an installed pipeline, which registers any components of its own. Other packages are left alone."""
    if not _pipeline_in(Path(name)) and (folder := _installed(name)) and (folder / "meta.json").is_file():
        importlib.import_module(name)
