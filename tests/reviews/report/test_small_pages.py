"""What the page says of a few reviews that are made for each case, in Chromium at desktop and phone width."""

from itertools import combinations

import pytest
from locators import expect, names
from reports import LABELS, review, write
from scipy import stats

from aspectgraph.reviews.report.columns import group_by
from aspectgraph.reviews.report.page import Report
from aspectgraph.reviews.report.reviews import Mention, Review

pytestmark = pytest.mark.slow
AWKWARD = "</script><!--<img src=x onerror=\"document.title='run'\">"


def page_of(visit, folder, reviews, *others, **options):
    return visit(write(folder, Report("Test", LABELS, reviews, *others, **options)))


COLD, WARM = (
    review(f"The soup was {word}.", ("soup", label, word))
    for word, label in (("cold", "negative"), ("warm", "positive"))
)


def test_shares_are_of_the_reviews_that_were_read(visit, tmp_path):
    unread = [
        review("Kalt.", status="other language"),
        review("", status="empty text"),
        review("-", status="no answer"),
    ]
    reviews = [COLD] * 20 + unread * 60 + [COLD] * 10 + [WARM] * 30 + unread[:1]
    branch = group_by("branch", ["Worst"] * 200 + ["Best"] * 40 + ["Silent"], None, None)
    page = page_of(visit, tmp_path, reviews, [branch], ("stars", [1] * 200 + [4] * 41))
    best, silent, worst = page.locator(".comparison .row").all_inner_texts()
    assert "20 reviews read, 180 not read · mean rating 1.0" in worst
    assert "20 negative · 100%" in worst
    assert "10 negative · 25%" in best
    assert "0 reviews read, 1 not read" in silent
    assert "NaN" not in page.inner_text("main")


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ((1, 11), (10, 2), "Worse since 2026 Q2"),
        ((10, 2), (1, 11), "Better since 2026 Q2"),
        ((0, 3), (3, 0), "No clear change"),
    ],
)
def test_a_trend_gets_a_verdict_from_an_exact_test(visit, tmp_path, before, after, said):
    reviews = [one for cold, warm in (before, after) for one in [COLD] * cold + [WARM] * warm]
    dates = group_by("date", ["2026-03-31"] * sum(before) + ["2026-04-01"] * sum(after), "quarter", None)
    page = page_of(visit, tmp_path, reviews, [dates])
    assert page.inner_text(".comparison .verdict").startswith(said)
    p = page.evaluate("counts => fisher(...counts)", [after[0], sum(after), before[0] + after[0], len(reviews)])
    assert p == pytest.approx(stats.fisher_exact([before, after]).pvalue)


def test_the_costliest_problem_is_named_and_no_list_is_cut_in_silence(visit, tmp_path):
    counts = {"wait": 40, "hair": 6, "odd": 2} | {f"thing{letter}": 5 for letter in "abcdefghijklm"}
    reviews = [
        review(f"The {name} was bad.", (name, "negative", "bad")) for name, n in counts.items() for _ in range(n)
    ]
    ratings = [2 + i % 2 for i in range(40)] + [1] * 6 + [4 + i % 2 for i in range(len(reviews) - 46)]
    page = page_of(visit, tmp_path, reviews, [], ("stars", ratings))
    text = page.inner_text(".ratings")
    assert "The costliest problem is wait" in text
    assert "(5 left)" in text
    assert "1 more problem" in text
    assert page.locator(".ratings .row strong").first.inner_text() == "wait"


def test_weak_opinions_are_quoted_as_unsure_and_a_happy_review_gives_no_complaint_its_quote(visit, tmp_path):
    def sure(text, confidence):
        one = review(text, ("soup", "negative", "cold"))
        return one._replace(mentions=[one.mentions[0]._replace(confidence=confidence)])

    reviews = [
        sure("The cold soup, a gazpacho, was our favourite.", 0.99),
        sure("Soup? Hm, cold soup.", 0.5),
        sure("A cold soup.", 0.85),
    ]
    page = page_of(visit, tmp_path, reviews, [], ("stars", [5, 3, 1]), min_confidence=0.8)
    assert page.locator(".finding summary").inner_text() == "soup\n2 reviews · 67%"
    assert "Too few complaints are alike" in page.inner_text("#findings")
    assert page.inner_text(".finding blockquote p") == "A cold soup."
    names(page).click()
    page.get_by_text("1 unsure opinion, not counted").click()
    assert "unsure: negative, 50% sure" in page.inner_text("blockquote.unsure")


def test_search_finds_other_letters_marks_them_and_gives_the_total(visit, tmp_path):
    page = page_of(visit, tmp_path, [review("We didn´t  like Łódź."), review("😍 An der Straße."), review("In Lodz.")])
    for typed, marked in (("didn't like", ["didn´t  like"]), ("strasse", ["Straße"]), ("lodz", ["Łódź", "Lodz"])):
        page.fill("#search", typed)
        expect(page.locator("mark.found")).to_have_text(marked)
    assert page.inner_text("#count") == "“lodz” is in 2 sentences of 2 reviews."


def test_the_labels_of_unevenly_spaced_dates_do_not_overlap(visit, tmp_path):
    days = ["2026-01-01", "2026-01-02", "2026-01-03", "2026-01-06", "2026-01-11", "2026-01-12"]
    page = page_of(visit, tmp_path, [COLD] * 6, [group_by("date", days, "day", None)])
    boxes = [label.bounding_box() for label in page.locator("svg.trend").first.locator("text").all()]
    assert len(boxes) >= 5
    for a, b in combinations(boxes, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in (("x", "width"), ("y", "height"))
        )


def test_users_text_stays_text_with_labels_of_their_own(visit, tmp_path):
    text = f"The {AWKWARD} thing"
    said = [Mention(AWKWARD, AWKWARD, label, 1, AWKWARD, (0, len(text)), (4, 13), (0, 20)) for label in (AWKWARD, "5")]
    groupings = [group_by(AWKWARD, [AWKWARD], None, None)]
    reviews = [Review(AWKWARD, text, "ok", said)]
    page = visit(write(tmp_path, Report(AWKWARD, [AWKWARD, "3", "5"], reviews, groupings, (AWKWARD, [3]), AWKWARD)))
    names(page).click()
    assert page.title() == AWKWARD
    assert page.locator("img").count() == 0
    assert page.locator("#aspects blockquote p").all_inner_texts() == [text, text]
    assert page.locator(".finding summary strong").all_inner_texts() == [AWKWARD, AWKWARD]
    assert page.locator("#findings h2").last.inner_text() == "Most often 5"


def test_a_page_of_nothing_says_so(visit, tmp_path):
    page = visit(write(tmp_path, Report("None", LABELS, [review("Hm.")], [group_by("date", [""], "week", None)])))
    assert page.locator("#findings p").all_inner_texts() == ["None found."] * 2
