"""A server on loopback, for tests of downloads."""

import threading
from contextlib import contextmanager
from http.server import HTTPServer


@contextmanager
def serving(handler):
    """Yields the running server, with its `url`, and an empty list of `paths` for the handler to fill."""
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
