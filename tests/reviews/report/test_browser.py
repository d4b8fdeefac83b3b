"""Using one page of 300 reviews in Chromium, at desktop and phone width."""

import calendar
import io

import pytest
from locators import expect, names, row
from reports import LABELS, review, write
from scipy import stats

from aspectgraph.reviews.report.columns import group_by
from aspectgraph.reviews.report.page import Report
from aspectgraph.reviews.report.reviews import GENERAL

pytestmark = pytest.mark.slow
SIZE = 300


def made_up(i):
    """Review `i` of 300. Deliveries are late in the last 100, and waiters rude only in the north."""
    if i == 0:
        return review("😍😍 The crème brûlée was divine. We didn’t stay.", ("crème brûlée", "positive", "divine"))
    if i == 1:
        return review("We met at the café next door, and didn’t go in.")
    if i == 2:
        return review("Das war gut.", status="other language")
    if i >= 200 and i % 2:
        text = f"The delivery was late on day {i}. Such slow shipping!"
        return review(
            text, ("delivery", "negative", "late", "late delivery"), ("shipping", "negative", "slow", "late delivery")
        )
    if i % 6 == 0:
        name = ("kitchen staff", "staff", "bar staff")[i // 6 % 3]
        return review(f"The {name} was rude to guest {i}.", (name, "negative", "rude", "rude staff"))
    if i % 10 == 5:
        return review("Never again.", (None, "negative", "Never again", GENERAL))
    name = f"dish{i % 40}" if i % 4 == 1 else "pizzas" if i % 4 == 2 else "pizza"
    return review(f"The {name} was great on visit {i}.", (name, "positive", "great"))


REVIEWS = [made_up(i)._replace(source=f"row {i + 2}") for i in range(SIZE)]
LATE = [i >= 200 and i % 2 == 1 for i in range(SIZE)]
RATINGS = [None if i % 50 == 49 else 1 + i % 3 if LATE[i] else 2 + i % 4 for i in range(SIZE)]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    groupings = [
        group_by("shop", ["Tiny" if i == 4 else ("North", "South", "West")[i % 3] for i in range(SIZE)], None, None),
        group_by("date", [f"{2025 + i // 150}-{i // 25 % 6 + 1:02}-03" for i in range(SIZE)], "month", None),
        group_by("month", [calendar.month_name[i % 12 + 1] for i in range(SIZE)], None, None),
    ]
    return write(tmp_path_factory.mktemp("page"), Report("Shops", LABELS, REVIEWS, groupings, ("stars", RATINGS)))


@pytest.fixture
def page(visit, file):
    return visit(file)


def widths(locator):
    return locator.evaluate_all("bars => bars.map(bar => bar.getBoundingClientRect().width)")


def is_readable(locator):
    """Whether it is in the window, and no sticky control covers it."""
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(box.left + 5, box.top + 5)) && box.bottom <= innerHeight;
    }""")


def test_it_opens_with_problems_that_count_reviews(page):
    coverage = "300 reviews, of which 1 in another language. Shares are of the 299 that were read."
    assert page.inner_text("#coverage") == coverage
    problems = page.locator("#findings section").first.locator(".finding")
    assert problems.locator("summary").all_inner_texts() == [
        "late delivery\n50 reviews · 17%",
        "rude staff\n49 reviews · 16%",
        "In general (bare verdicts)\n20 reviews · 7%",
    ]
    delivery, staff, _ = problems.all()
    assert "was rude to guest" in staff.inner_text()
    delivery.locator("summary").click()
    for part in ("“late” 50", "delivery, shipping", "Up since 2026-03: 50 of 100 reviews (50%), against 0 of 199"):
        assert part in delivery.inner_text()
    staff.locator("summary").click()
    assert "North: 49 of 100 reviews (49%), against 0% elsewhere" in staff.locator(".details .remarks").inner_text()
    assert "since" not in staff.locator(".details .remarks").inner_text()


def test_the_rating_gap_has_welchs_interval(page):
    read = [i for i in range(SIZE) if RATINGS[i] and REVIEWS[i].status != "other language"]
    these, rest = ([RATINGS[i] for i in read if LATE[i] == side] for side in (True, False))
    low, high = stats.ttest_ind(these, rest, equal_var=False).confidence_interval()
    assert page.evaluate(
        "() => { const { low, high } = ratingGap(reviewsWith(aspects.find(a => a.name === 'delivery').mentions, BAD),"
        " spread(rating, scope.reviews)); return [low, high]; }"
    ) == pytest.approx([low, high], abs=0.002)
    text = page.inner_text(".ratings").replace("−", "-")
    assert f"48 rated reviews: {sum(these) / 48:.1f}, against {sum(rest) / len(rest):.1f}" in text
    assert f"({low:.1f} to {high:.1f})" in text
    assert "association" in text


def test_bars_can_be_read_and_nothing_overflows(page):
    row(page, "pizza").locator("summary").first.click()
    assert min(widths(page.locator(".row .track"))) > 120
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_tap_on_a_change_brings_its_problems_quotes_into_view(page):
    page.locator(".changes").get_by_role("button", name="late delivery").click()
    assert is_readable(page.locator(".finding summary").first)
    assert is_readable(page.locator(".finding .details blockquote").first)


def test_a_tap_on_the_lowest_row_brings_its_quotes_into_view(page):
    summary = row(page, "staff").locator("summary").first
    summary.evaluate("element => element.scrollIntoView({ block: 'end' })")
    summary.click()
    assert is_readable(summary)
    assert is_readable(row(page, "staff").locator("blockquote").first)


def test_back_forward_and_reload_keep_the_controls_and_the_page_in_step(page, tmp_path):
    everything = names(page).all_inner_texts()
    page.select_option("#by0", label="South")
    page.select_option("#label", label="Only negative")
    negative = ["delivery", "shipping", "In general"]
    expect(names(page)).to_have_text(negative)
    page.go_back()
    expect(page.locator("#label")).to_have_value("")
    assert "pizza" in names(page).all_inner_texts()
    assert page.inner_text("#chosen") == "Only South: 99 reviews. Shares are of the 99 read."
    page.go_back()
    expect(names(page)).to_have_text(everything)
    assert page.input_value("#by0") == ""
    page.go_forward()
    page.go_forward()
    (tmp_path / "other.html").write_text("<p>Another page")
    for leave_and_return in (page.reload, lambda: (page.goto((tmp_path / "other.html").as_uri()), page.go_back())):
        leave_and_return()
        expect(names(page)).to_have_text(negative)
        assert page.locator("option:checked").all_inner_texts()[::3] == ["South", "Only negative"]


@pytest.mark.parametrize(("box", "choice"), [("#label", "Only negative"), ("#by0", "North")])
def test_a_filter_keeps_the_place(page, box, choice):
    row(page, "staff").locator("summary").first.click()
    row(page, "staff").locator(".more").first.click()
    quote = page.locator("#aspects blockquote", has_text="guest 60.")
    quote.evaluate("element => element.scrollIntoView({ block: 'center' })")
    before = quote.bounding_box()["y"]
    page.select_option(box, label=choice)
    assert quote.bounding_box()["y"] == pytest.approx(before, abs=2)


def test_one_sentiment_gives_bars_by_count_with_shares(page):
    page.select_option("#label", label="Only negative")
    assert page.locator("#aspects .measure").all_inner_texts() == [
        "50 negative · 17%",
        "50 negative · 17%",
        "49 negative · 16%",
        "20 negative · 7%",
    ]
    most, *_, least = widths(page.locator("#aspects .track .bar"))
    assert least / most == pytest.approx(20 / 50, abs=0.01)


def test_groups_are_in_order_and_small_ones_are_marked(page):
    shop, date, month = page.locator(".comparison").all()
    assert month.locator(".name strong").all_inner_texts() == list(calendar.month_name)[1:]
    assert shop.locator(".small .name").all_inner_texts() == ["Tiny\n1 review · mean rating 2.0 · too few to judge"]
    north = [stars for stars in RATINGS[::3] if stars]
    assert f"100 reviews · mean rating {sum(north) / len(north):.1f} · top problem: rude staff" in shop.inner_text()
    across = date.locator("svg").first.locator("circle").evaluate_all("c => c.map(p => p.getBoundingClientRect().x)")
    assert len(across) == 12
    assert across == sorted(across)
    assert across[-1] < page.viewport_size["width"]
    assert across[6] - across[5] == pytest.approx(7 * (across[1] - across[0]), rel=0.02)
    date.locator("summary").click()
    assert date.locator(".name strong").first.inner_text() == "2026-06"


def test_search_ignores_apostrophes_and_accents_in_any_sentence(page):
    others = page.locator("#sentences blockquote p")
    page.fill("#search", "didn't")
    expect(others).to_have_text(["We didn’t stay.", "We met at the café next door, and didn’t go in."])
    page.fill("#search", "CAFE")
    expect(others).to_have_count(1)
    page.fill("#search", "creme brulee")
    quote = page.locator("#sentences blockquote")
    expect(quote).to_contain_text("divine")
    assert quote.locator("strong").inner_text() == "crème brûlée"
    assert quote.locator("mark").all_inner_texts() == ["crème brûlée", "divine"]
    assert "row 2 · North · 2025-01" in quote.inner_text()
    quote.get_by_role("button", name="Whole review").click()
    assert quote.locator("p").inner_text() == REVIEWS[0].text
    page.fill("#search", "zebra")
    expect(page.locator("#count")).to_have_text("Nothing matches.")


def test_the_key_and_the_bars_survive_print_in_grey(page):
    from matplotlib.image import imread

    page.emulate_media(media="print")
    assert page.locator(".key").is_visible()
    assert not page.locator("#search").is_visible()
    greys = []
    for bar in page.locator(".key .bar").all():
        assert bar.evaluate("element => getComputedStyle(element).printColorAdjust") == "exact"
        picture = imread(io.BytesIO(bar.screenshot()))
        greys.append(picture[len(picture) // 2, picture.shape[1] // 2, :3] @ [0.3, 0.59, 0.11])
    assert greys[0] + 0.25 < greys[1] < 0.85


def test_the_accessibility_checker_finds_nothing(page):
    from axe_playwright_python.sync_playwright import Axe

    row(page, "staff").locator("summary").first.click()
    page.locator(".finding summary").first.click()
    page.evaluate("scrollTo(0, 0)")
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()


def test_the_focus_stays_in_view_and_the_open_aspect_is_in_the_address(page):
    row(page, "staff").locator("summary").first.click()
    assert page.url.endswith("#aspect=staff")
    page.reload()
    assert row(page, "staff").get_attribute("open") is not None
    row(page, "staff").locator(".more").first.press("Enter")
    assert page.locator(":focus").evaluate("element => element.matches('blockquote')")
    row(page, "staff").locator("summary").first.focus()
    page.evaluate("() => { byId('by0').value = 0; changed(false); }")
    assert page.locator(":focus").inner_text().startswith("staff")
    page.locator("#aspects summary.row").last.focus()
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert is_readable(page.locator(":focus"))
