from http.server import BaseHTTPRequestHandler

import pytest
from servers import serving

from aspectgraph.errors import ResourceError
from aspectgraph.pipeline.hub import locate


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A local stand-in for the Hub, which gives every request `hub.status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            local.paths.append(self.path)
            self.send_response(local.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("aspectgraph.download._PAUSES", (0, 0))
    monkeypatch.delenv("ASPECTGRAPH_OFFLINE", raising=False)
    with serving(Handler) as local:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", local.url)
        yield local


@pytest.mark.parametrize(
    ("status", "tries", "remedy"),
    [(429, 3, "Try again later"), (500, 3, "Try again later"), (404, 1, "Check the name")],
)
def test_a_busy_hub_is_asked_again_and_only_a_refusal_blames_the_name(hub, status, tries, remedy):
    hub.status = status
    with pytest.raises(ResourceError, match=f"HTTP {status}.*{remedy}"):
        locate("hf://owner/name")
    assert sum("owner/name" in path for path in hub.paths) == tries
