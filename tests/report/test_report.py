import os
import shutil
from xml.etree import ElementTree

import pandas
import pytest

from aspectgraph.drawing.terminal import shaded
from aspectgraph.graphs import SyntaxGraphBuilder
from aspectgraph.report.page import Mention, Report

TEXT = "The food is good but the service is slow."
HOSTILE = "</script><img src=x onerror=\"document.title='run'\">"


def texts_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_drawing_shows_each_edge_with_its_own_probability(bundled):
    [found] = bundled.predict(TEXT, ["service"])
    graph = SyntaxGraphBuilder(bundled.vocabulary)(TEXT, (25, 32))
    edges = zip(graph.edge_type.tolist(), bundled.module.trace(graph).edge_probabilities.tolist(), strict=True)
    labels = {f"{bundled.vocabulary.relations.names[kind]} {p:.2f}".removeprefix("ext ") for kind, p in edges}
    assert labels | {"food", "slow"} <= set(texts_in(found._repr_svg_()))


def test_the_terminal_shades_the_evidence_and_underlines_the_aspect(bundled):
    [found], [steering] = (bundled.predict(text, ["food"]) for text in (TEXT, TEXT + "\x1b[2J"))
    text = shaded(found._picture, found.label)
    styles = {text.plain[span.start : span.end]: str(span.style) for span in text.spans}
    assert "on #1f6fb5" in styles["good"] and "underline" in styles["food"]
    assert "\x1b" not in shaded(steering._picture, steering.label).plain


def test_explain_writes_well_formed_svg(cli, tmp_path):
    outcome = cli(
        "explain",
        "The <b> food & \x07 is good but the service is slow.",
        "-o",
        "out.svg",
        "--aspect",
        "food",
        "--aspect",
        "service",
    )
    assert outcome.status == 0 and "negative" in outcome.out
    assert texts_in((tmp_path / "out.svg").read_text()).count("&") == 2
    assert cli("explain", TEXT, "--aspect", "wine").status == 2


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("ASPECTGRAPH_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on PATH, or its path in ASPECTGRAPH_TEST_BROWSER")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards checks that the page raised nothing and asked for nothing else."""
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    page.close()
    assert not errors and len(requests) == 1


def expect_aspects(page, names):
    from playwright.sync_api import expect

    expect(page.locator("summary > :first-child")).to_have_text(names)


def test_a_report_ranks_searches_filters_compares_and_escapes(cli, visit, tmp_path):
    reviews = [
        "😍😍 The pizza was delicious.",
        "The pizzas were great.",
        "The pizza was awful.",
        f"The waiter was rude. {HOSTILE}",
    ]
    days = pandas.to_datetime(["2026-01-05", "2026-01-20", "2026-02-01", "2026-02-02"])
    pandas.DataFrame({"Review": reviews, "Date": days}).to_excel(tmp_path / "in.xlsx", index=False)
    assert cli("report", "in.xlsx", "-o", "r.html", "--by", "date:month", "--title", HOSTILE).status == 0
    page = visit(tmp_path / "r.html")
    assert page.title() == HOSTILE and page.locator("img").count() == 0
    assert page.locator("summary").first.inner_text().split()[:2] == ["pizza", "3"]
    assert page.locator("summary .bar").first.get_attribute("title") == "1 negative, 0 neutral, 2 positive"
    quote = page.locator("blockquote", has_text="😍")
    assert quote.locator("strong").inner_text() == "pizza" and "delicious" in quote.locator("mark").all_inner_texts()
    assert page.locator("details .compare .split > :first-child").all_inner_texts() == ["2026-01", "2026-02"]
    page.fill("#search", "WAITER")
    expect_aspects(page, ["waiter"])
    page.fill("#search", "")
    page.select_option("#value", label="2026-01")
    expect_aspects(page, ["pizza"])
    page.select_option("#label", label="Only negative")
    assert page.inner_text("#count") == "Nothing matches."
    assert "no column 'shop'" in cli("report", "in.xlsx", "--by", "shop").err


def test_a_report_of_100000_reviews_draws_only_a_page_of_them(visit, tmp_path):
    report = Report("Many", ["bad", "good"], "shop")
    for i in range(100_000):
        name = HOSTILE if i % 2 else f"thing{i % 5000}"
        report.add([Mention(name, name, "good", 0.9, f"{HOSTILE} review {i}.", [0, 3, 4, 8])], f"{HOSTILE}{i % 300}")
    (tmp_path / "r.html").write_text(report.render(HOSTILE))
    page = visit(tmp_path / "r.html")
    page.wait_for_selector("blockquote")
    assert page.locator("*").count() < 2000 and page.locator("img").count() == 0
    page.locator("#aspects > button").click()
    assert page.locator("details").count() == 80
    page.fill("#search", "review 99998.")
    expect_aspects(page, ["thing4998"])


def test_demo_ends_with_a_credited_report(cli, tmp_path):
    outcome = cli("demo")
    assert outcome.status == 0 and "positive" in outcome.out and "negative" in outcome.out
    assert "model-written" in (tmp_path / "aspectgraph-demo.html").read_text()
