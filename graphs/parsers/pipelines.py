"""Finding a spaCy pipeline, and fetching it into the cache if it is not on this machine."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from aspectgraph.download import download
from aspectgraph.environment import cache_root, require_online
from aspectgraph.errors import ResourceError
from aspectgraph.progress import notice

DEFAULT_PARSER = "en_core_web_sm"
VERSION = "3.8.0"
# spaCy's own pipelines that have a parser. Each sum is the `checksum_whl` of `meta/NAME-3.8.0.json` in
# explosion/spacy-models, at commit 9257066.
WHEEL_SUMS = dict(line.split() for line in Path(__file__).with_name("wheels.tsv").read_text("utf-8").splitlines())
RELEASE = "https://github.com/explosion/spacy-models/releases/download/{0}-{1}/{0}-{1}-py3-none-any.whl"
_CONDA_SECONDS = 1800


def _pipeline_in(folder: Path, pattern: str = "*/config.cfg") -> Path | None:
    if (folder / "config.cfg").is_file():
        return folder
    return next((config.parent for config in sorted(folder.glob(pattern))), None)


def _installed(name: str) -> Path | None:
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    found = _pipeline_in(Path(spec.origin).parent) if spec and spec.origin and spec.submodule_search_locations else None
    return found if found and (found / "meta.json").is_file() else None


def _from_conda_forge(name: str, scratch: Path) -> Path | None:
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client is None:
        return None
    notice(f"Downloading the spaCy pipeline {name} from conda-forge, once, into {cache_root()}")
    options = ["--yes", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    package = f"spacy-model-{name}={VERSION.rpartition('.')[0]}"
    command = [client, "create", *options, "--prefix", str(scratch / "env"), package]
    # The client checks the package against the channel's sums, and draws its own progress.
    shown = sys.stderr if sys.stderr.isatty() else subprocess.DEVNULL
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=shown, stderr=shown, timeout=_CONDA_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return _pipeline_in(scratch, f"**/{name}-*/config.cfg")


def _from_release(name: str, scratch: Path, remedy: str) -> Path:
    path = download(RELEASE.format(name, VERSION), WHEEL_SUMS[name], scratch / f"{name}.whl", remedy)
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(scratch / "wheel")
    return scratch / "wheel" / name / f"{name}-{VERSION}"


def find_pipeline(name: str) -> Path:
    """The folder of a pipeline: a path, an installed package, our cache, or, for an official one, a download."""
    if found := _pipeline_in(Path(name)) or _installed(name):
        return found
    remedy = f"install it with `python -m spacy download {name}`, or give a pipeline's folder"
    if name not in WHEEL_SUMS:
        raise ResourceError(
            f"{name} is neither a spaCy pipeline's folder nor an installed one, and only spaCy's official parsers "
            f"are downloaded. Install it, or give one such as {DEFAULT_PARSER} with `parser=`."
        )
    if (cached := cache_root() / "pipelines" / name).is_dir():
        return cached
    require_online(f"The spaCy pipeline {name}", remedy)

    from filelock import FileLock

    cached.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{cached}.lock"), tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
        if not cached.is_dir():
            (_from_conda_forge(name, Path(scratch)) or _from_release(name, Path(scratch), remedy)).rename(cached)
    return cached


def import_own_code(name: str) -> None:
    """Import an installed pipeline, which registers any components of its own. Other packages are left alone."""
    if not _pipeline_in(Path(name)) and _installed(name):
        importlib.import_module(name)
