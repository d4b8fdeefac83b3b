"""What a reader does with the page, in Chromium and in Firefox."""

import io
import json

import pytest
from reports import LABELS, review, write

from aspectgraph.reviews.report.columns import group_by
from aspectgraph.reviews.report.page import Report
from aspectgraph.reviews.report.reviews import GENERAL
from aspectgraph.reviews.statuses import advice

pytestmark = pytest.mark.slow
STEADY = ["charged twice, card was declined", "Account blocked", "no reply from support", "too many adverts"]
RARE = [f"gadget{a}{b}" for a in "abcdefghijklmnopqrst" for b in "abcdefghij"]


def complaint(problem, aspect="app"):
    text = (
        f"To be quite honest with you, the {aspect} let me down this morning, and then it let me down again at night."
    )
    return review(text, (aspect, "negative", "let me down", problem))


def month(number):
    """Of twelve months, the fourth to the sixth have a spike of crashes. Signing in fails from the ninth on."""
    crashes, failures = 12 if 4 <= number <= 6 else 1, 12 if number >= 9 else 1
    problems = ["keeps crashing"] * crashes + ["can't sign in"] * failures + STEADY * 3 + [GENERAL] * 8
    praise = [review("The app is quick.", ("app", "positive", "quick", "quick app"))] * (60 - len(problems))
    return [*map(complaint, problems), *praise]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    rows = [(one, f"2026-{number:02}-15") for number in range(1, 13) for one in month(number)]
    rows += [(complaint(None, name), f"2026-{i % 12 + 1:02}-15") for i, name in enumerate(RARE)]
    rows += [(review("Hm, the zebra.", ("zebra", "positive")), "2026-01-15"), (review("", status="empty text"), "")]
    reviews, dates = zip(*rows, strict=True)
    shops = ["Leeds", "York", "Hull"] * 308
    groupings = [group_by("shop", shops[: len(rows)], None, None), group_by("date", dates, "month", None)]
    stars = [
        1 if one.mentions and one.mentions[0].group == GENERAL else 2 + i % 2 + 2 * ("quick" in one.text)
        for i, one in enumerate(reviews)
    ]
    title = "What people say in reviews.xlsx"
    note = f"{advice(['en'])} The page uses the dates in “date” and the ratings in “stars”."
    return write(tmp_path_factory.mktemp("page"), Report(title, LABELS, reviews, groupings, ("stars", stars), note))


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(element => element.innerText)")


def until(page, condition):
    """Whether a condition in JavaScript comes to hold within ten seconds."""
    return page.evaluate(f"""(async () => {{
        for (let i = 0; i < 200 && !({condition}); i++) await new Promise(resolve => setTimeout(resolve, 50));
        return Boolean({condition});
    }})()""")


def choose(page, box, value):
    page.evaluate(f"Object.assign(byId('{box}'), {{ value: '{value}' }}).dispatchEvent(new Event('change'))")


@pytest.mark.parametrize(("screen", "wanted"), [("desktop", 5), ("phone", 3)])
def test_the_first_screen_holds_the_problems_with_their_quotes(either, file, screen, wanted):
    quotes = "[...document.querySelectorAll('#findings section:first-child .teaser blockquote')]"
    page = either(file, screen)
    assert page.evaluate(f"{quotes}.filter(one => one.getBoundingClientRect().bottom <= innerHeight).length") >= wanted
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_planted_spike_and_a_planted_step_are_named_with_their_counts(either, file):
    assert texts(either(file), ".changes p") == [
        "can't sign in: Up since 2026-09. 48 of 304 reviews (16%), against 8 of 617 reviews (1%) before.",
        "keeps crashing: Spiked from 2026-04 to 2026-06. 36 of 231 reviews (16%), against 9 of 690 reviews (1%) at "
        "other times.",
    ]


def test_more_happy_reviews_do_not_make_things_better(either, tmp_path):
    happy = review("Good.", (None, "positive", "Good"))
    rows = [(one, m) for m in range(1, 13) for one in [complaint("slow")] * 10 + [happy] * (80 if m > 10 else 10)]
    dates = group_by("date", [f"2026-{m:02}-15" for _, m in rows], "month", None)
    page = either(write(tmp_path, Report("Test", LABELS, [one for one, _ in rows], [dates])))
    assert texts(page, ".comparison .verdict, .changes") == [
        "A smaller share since 2026-11, mainly because there were more other reviews. With a complaint: 20 of 180 "
        "reviews (11%), against 100 of 200 reviews (50%) before. That is 10 a month, against 10."
    ]


def test_a_search_shows_sentences_and_says_what_a_filter_hides(either, file):
    page = either(file)
    page.click(".finding summary")
    page.fill("#search", "zebra")
    assert until(page, "byId('count').innerText.includes('zebra')")
    assert texts(page, "#explore blockquote p, #explore summary") == ["Hm, the zebra."]
    choose(page, "label", 0)
    assert "1 more is hidden, since only negative ones are shown" in texts(page, "#count")[0]
    page.click("#count button")
    assert texts(page, "#explore blockquote p") == ["Hm, the zebra."]


@pytest.mark.parametrize("row", [".finding summary", "#aspects details:nth-child(9) summary"])
def test_back_closes_a_row_keeps_the_filter_and_leaves_the_focus_in_view(either, file, row):
    page = either(file, "phone")
    choose(page, "by0", 1)
    page.click(row)
    assert until(page, "document.querySelector('details[open]')")
    page.evaluate("scrollBy(0, 900)")
    page.evaluate("history.back()")
    assert until(page, "!document.querySelector('details[open]')")
    assert page.evaluate("byId('by0').value") == "1"
    assert until(page, f"document.activeElement.matches('{row}') && isInView(document.activeElement)")
    page.evaluate("history.forward()")
    assert until(page, "document.querySelector('details[open]')")


def test_the_worst_group_is_named_even_if_it_is_small(either, tmp_path):
    happy = review("Good.", (None, "positive", "Good"))
    counts = {"Kew": (15, 4), "Tiny": (2, 1)} | dict.fromkeys(("Ayr", "Ely", "Rye", "Usk"), (37, 63))
    rows = [(one, name) for name, (bad, good) in counts.items() for one in [complaint("slow")] * bad + [happy] * good]
    shops = group_by("shop", [name for _, name in rows], None, None)
    page = either(write(tmp_path, Report("Test", LABELS, [one for one, _ in rows], [shops])))
    said = "Worst: Kew. With a complaint: 15 of 19 reviews (79%), against 37% elsewhere."
    assert texts(page, ".comparison .verdict") == [said]
    assert texts(page, ".comparison .small strong") == ["Tiny"]


def test_ties_go_by_the_alphabet_everywhere(either, tmp_path):
    reviews = [complaint(name, name) for name in ("wait", "Bill", "noise", "apple") for _ in range(6)]
    reviews += [review("Good.", (None, "positive", "Good"))] * 9
    shops = group_by("shop", ["Kew"] * 33, None, None)
    page = either(write(tmp_path, Report("Test", LABELS, reviews, [shops], ("stars", [1] * 24 + [5] * 9))))
    tied = ["apple", "bill", "noise", "wait"]
    for names in ("#findings section:first-child summary strong", ".ratings .name strong"):
        assert [name.lower() for name in texts(page, names)] == tied
    # The list of aspects has praise too, and ends with what names no aspect.
    assert [name.lower() for name in texts(page, "#aspects summary strong")] == [*tied, GENERAL.lower()]
    assert "top problem: apple" in texts(page, ".comparison")[0]


def test_the_header_says_what_shares_are_of_and_the_costliest_problem_comes_first(either, file):
    page = either(file)
    assert "922 reviews, of which 1 without text. Shares are of the 921 that were read." in texts(page, "#coverage")[0]
    assert texts(page, ".ratings .name strong")[:1] == texts(page, ".ratings .verdict b")
    assert GENERAL not in texts(page, ".ratings")[0]


def test_printing_takes_a_few_pages_and_changes_nothing(either, file):
    from pypdf import PdfReader

    page = either(file)
    before = texts(page, "main")
    assert len(PdfReader(io.BytesIO(page.pdf())).pages) <= 4
    assert texts(page, "main") == before
