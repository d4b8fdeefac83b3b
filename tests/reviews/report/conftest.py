import os
import shutil

import pytest

SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 640}}


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("ASPECTGRAPH_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on PATH, or its path in ASPECTGRAPH_TEST_BROWSER")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*quiet, "--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture(params=SCREENS)
def visit(browser, request):
    """Opens a file on each screen, and afterwards checks that the page raised nothing and asked for nothing else."""
    page = browser.new_page(viewport=SCREENS[request.param], has_touch=request.param == "phone")
    page.set_default_timeout(120_000)  # On a busy machine, the largest page outlasts the usual 30 seconds.
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    page.close()
    assert not errors
    assert all(url.startswith("file:") and ".html" in url for url in requests)
