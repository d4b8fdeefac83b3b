import os
import shutil

import pytest
from firefox import launched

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


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on PATH")
    with launched(path, tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture(params=["chromium", "firefox"])
def either(request):
    """Opens a file in each browser, on the screen that is named."""
    is_firefox = request.param == "firefox"
    page = request.getfixturevalue("firefox") if is_firefox else request.getfixturevalue("browser").new_page()

    def open_file(path, screen="desktop"):
        if is_firefox:
            page.open(path.as_uri(), SCREENS[screen])
        else:
            page.set_viewport_size(SCREENS[screen])
            page.goto(path.as_uri())
        return page

    yield open_file
    page.close()


@pytest.fixture
def report(cli, tmp_path):
    def run(*arguments):
        outcome = cli("report", *arguments, "-o", "r.html", "--overwrite")
        assert outcome.status == 0, outcome.err
        return (tmp_path / "r.html").read_text(encoding="utf-8")

    return run
