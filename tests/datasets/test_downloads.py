import hashlib
import os
import socket
import sys
from http.server import BaseHTTPRequestHandler

import pytest
from servers import serving

from aspectgraph.datasets import catalog
from aspectgraph.datasets.catalog import load_split
from aspectgraph.errors import ResourceError

BODY = b"$T$ is good\ntea\n1\n" * 200


@pytest.fixture
def server(monkeypatch):
    """A local host for one pinned file. Each request gets the next of `server.replies`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            local.paths.append(self.path)
            status, body = local.replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(body)

    pinned = {"repository": "a/b", "commit": "c0ffee", "path": "t.raw", "sha256": hashlib.sha256(BODY).hexdigest()}
    monkeypatch.setattr(catalog, "sources", lambda: {"twitter/test.raw": pinned})
    monkeypatch.setattr("aspectgraph.download._PAUSES", (0, 0))
    monkeypatch.delenv("ASPECTGRAPH_DATA", raising=False)
    with serving(Handler) as local:
        monkeypatch.setattr(catalog, "HOST", local.url)
        local.replies = []
        yield local


@pytest.mark.parametrize(
    ("reply", "message"),
    [((200, BODY[:99]), "failed"), ((200, BODY.upper()), "SHA-256"), ((404, BODY), r"failed \(HTTP 404")],
)
def test_a_bad_download_leaves_nothing_and_the_next_works(server, tmp_path, reply, message):
    server.replies += [reply] * 3 + [
        reply,
        (200, BODY),
    ]  # The first call fails three times; the second succeeds on a retry.
    with pytest.raises(ResourceError, match=message):
        load_split(tmp_path, "twitter", "test")
    assert not list((tmp_path / "twitter" / "raw").iterdir())
    assert len(load_split(tmp_path, "twitter", "test")) == len(load_split(tmp_path, "twitter", "test")) == 200
    assert server.paths == ["/a/b/c0ffee/t.raw"] * 5


def test_offline_asks_no_server(server, offline, tmp_path):
    with pytest.raises(ResourceError, match="test.raw is missing.*twitter/test.raw.*ASPECTGRAPH_DATA"):
        load_split(tmp_path, "twitter", "test")
    assert not server.paths


def test_a_silent_server_times_out(server, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectgraph.download.TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(catalog, "HOST", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(ResourceError, match="Timeout"):
            load_split(tmp_path, "twitter", "test")


def test_a_terminal_gets_a_progress_bar(server, tmp_path, monkeypatch, capsys):
    server.replies.append((200, BODY))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    load_split(tmp_path, "twitter", "test")
    assert "100%" in capsys.readouterr().err


def test_a_local_copy_needs_no_writable_root(server, tmp_path, monkeypatch):
    (tmp_path / "twitter").mkdir()
    (local := tmp_path / "twitter" / "test.raw").write_bytes(BODY)
    monkeypatch.setenv("ASPECTGRAPH_DATA", str(tmp_path))
    assert len(load_split(local / "no folder can be here", "twitter", "test")) == 200
    assert not server.paths


def test_a_download_follows_the_umask(server, tmp_path):
    server.replies.append((200, BODY))
    before = os.umask(0o027)
    try:
        load_split(tmp_path, "twitter", "test")
    finally:
        os.umask(before)
    assert (tmp_path / "twitter" / "raw" / "test.raw").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("proxy", ["http://jo:secret@", "http://", "http://jo:secret@127.0.0.1:port"])
def test_a_malformed_proxy_is_no_wrong_checksum_and_its_password_is_not_shown(server, tmp_path, monkeypatch, proxy):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy)
    with pytest.raises(ResourceError, match="failed.*any proxy") as raised:
        load_split(tmp_path, "twitter", "test")
    assert "secret" not in str(raised.value)
