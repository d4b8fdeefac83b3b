"""Redraws the README's picture of a report: `python benchmarks/reviews/report_picture.py`. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from aspectgraph.cli.demo import demo

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "report.png"
WIDTH = 1100


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        demo(file := Path(scratch, "report.html"))
        quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(file.as_uri())
        height = page.locator(".ratings").evaluate("section => section.offsetTop")
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


if __name__ == "__main__":
    main()
