import shutil
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from aspectgraph.errors import ResourceError
from aspectgraph.graphs.parsers import find_pipeline, pipelines
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.storage import sha256_of

NAME = "sl_core_news_sm"


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A wheel on a server of our own, in place of spaCy's."""
    folder = tmp_path / "wheel" / NAME / f"{NAME}-3.8.0"
    folder.mkdir(parents=True)
    (folder / "config.cfg").write_text("[nlp]")
    wheel = Path(shutil.make_archive(tmp_path / NAME, "zip", tmp_path / "wheel"))
    monkeypatch.setenv("ASPECTGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("ASPECTGRAPH_OFFLINE", raising=False)
    monkeypatch.setattr(pipelines, "_from_conda_forge", lambda *_: None)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        monkeypatch.setattr(pipelines, "RELEASE", f"http://127.0.0.1:{server.server_port}/{{0}}.zip")
        yield wheel, threading.Thread(target=server.serve_forever, daemon=True).start


def test_a_download_is_kept_only_if_its_sum_is_the_published_one(release):
    wheel, serve = release
    serve()
    with pytest.raises(ResourceError, match="SHA-256 differs"):
        find_pipeline(NAME)
    assert not (wheel.parent / "cache" / "pipelines" / NAME).exists()


def test_an_official_pipeline_is_downloaded_once(release, monkeypatch):
    wheel, serve = release
    monkeypatch.setitem(pipelines.WHEEL_SUMS, NAME, sha256_of(wheel))
    serve()
    assert (find_pipeline(NAME) / "config.cfg").read_text() == "[nlp]"
    wheel.unlink()
    assert find_pipeline(NAME).is_dir()


def test_a_silent_server_is_given_up(release, monkeypatch):
    monkeypatch.setattr("aspectgraph.download.TIMEOUT", 0.2)
    with pytest.raises(ResourceError, match=r"download of .* failed \(ReadTimeout\).*spacy download"):
        find_pipeline(NAME)


@pytest.mark.parametrize("name", ["en_some_ones_sm", "json", "this"])
def test_no_other_name_is_downloaded_or_imported(release, name):
    with pytest.raises(ResourceError, match="official"):
        Parser(name)(["Good tea."])
    assert "this" not in sys.modules


def test_an_installed_pipeline_brings_its_own_code(tmp_path, monkeypatch):
    import spacy

    package = tmp_path / "en_own_code"
    package.mkdir()
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer", "flat")
    nlp.to_disk(package / "en_own_code-1.0")
    config = package / "en_own_code-1.0" / "config.cfg"
    settings = spacy.util.load_config(config)
    settings["components"]["flat"] = {"factory": "own_flat_parser"}
    settings.to_disk(config)
    (package / "__init__.py").write_text(
        "from spacy.language import Language\n"
        "@Language.component('own_flat_parser')\n"
        "def parse(doc):\n"
        "    for word in doc:\n"
        "        word.head, word.dep_ = doc[0], 'flat'\n"
        "    return doc\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert Parser("en_own_code")(["Good green tea"])[0].heads == [-1, 0, 0]
