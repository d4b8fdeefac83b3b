"""Firefox as a distribution ships it, driven over WebDriver BiDi. Playwright can drive only its own builds."""

import base64
import json
import re
import subprocess
from contextlib import contextmanager

# With these it asks nothing of the network.
QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}


class Tab:
    """The few methods of Playwright's `Page` that the tests for both browsers use."""

    def __init__(self, socket):
        self.socket, self.sent = socket, 0
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120))).get("id") != self.sent:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, url, viewport):
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", context=self.context, viewport=viewport)
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def close(self):
        self.send("browsingContext.close", context=self.context)

    def evaluate(self, expression):
        source = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        reply = self.send("script.evaluate", expression=source, target={"context": self.context}, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def act(self, kind, actions):
        self.send(
            "input.performActions", context=self.context, actions=[{"type": kind, "id": kind, "actions": actions}]
        )

    def click(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{ block: 'center' }})")
        box = self.evaluate(f"{element}.getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        self.act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def fill(self, selector, text):
        self.click(selector)
        self.act("key", [{"type": step, "value": key} for key in text for step in ("keyDown", "keyUp")])

    def pdf(self):
        return base64.b64decode(self.send("browsingContext.print", context=self.context)["data"])


@contextmanager
def launched(path, profile):
    from websockets.sync.client import connect

    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in QUIET.items()))
    command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
