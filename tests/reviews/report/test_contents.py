"""Which mentions share a row, and which words go into the page."""

import pytest
from reports import review

from aspectgraph.reviews.report.aspects import rows_of
from aspectgraph.reviews.report.contacts import masked
from aspectgraph.reviews.report.quotes import choose, excerpt_of


def test_spellings_merge_under_the_commonest():
    assert set(rows_of(["pizzas", "pizza", "pizzas", "the pizza"]).values()) == {"pizzas"}
    assert len(set(rows_of(["wi-fi", "wifi", "décor", "decor", "colours", "color"]).values())) == 3


def test_an_aspect_joins_its_head_word_if_that_is_an_aspect_too():
    rows = rows_of(["new update", "new update", "updates", "update on ipad", "wine", "wine list", "check-in"])
    assert [name for name, row in rows.items() if row == "updates"] == ["new update", "updates", "update on ipad"]
    assert len(set(rows.values())) == 4
    assert rows_of(["new update", "update"], by_head=False)["new update"] == "new update"


def test_a_groups_name_is_no_complaint_of_its_own():
    rows = rows_of(["luigi’s", "kew branch", "pizza"], group_names=["Luigi's", "Kew", "Pizza Town"])
    assert rows == {"pizza": "pizza", "luigi’s": "In general", "kew branch": "In general"}


def test_a_very_long_sentence_is_quoted_round_its_opinion():
    one = review(f"{'so ' * 500}bad tea{' so' * 500}.", ("tea", "negative", "bad"))
    start, end = one.mentions[0].quote
    assert "so bad tea so" in one.text[start:end]
    assert end - start < 700


@pytest.mark.parametrize(
    ("text", "evidence", "phrase"),
    [
        ("The soup was not very good.", [("good", 0.9)], "not very good"),
        ("The soup wasn’t hot.", [("The", 0.9), ("hot", 0.6)], "wasn't hot"),
        ("The soup was TOO SALTY.", [("SALTY", 0.9)], "too salty"),
        ("The soup was too cold.", [("too", 0.9)], "too cold"),
        ("The soup was there.", [("was", 0.9), ("there", 0.1)], ""),
    ],
)
def test_without_an_opinion_the_evidence_gives_the_phrase(text, evidence, phrase):
    assert review(text, ("soup", "negative", None, None, evidence)).mentions[0].phrase == phrase


@pytest.mark.parametrize("quotes_only", [False, True])
def test_marks_count_as_javascript_does(quotes_only):
    one = review("😍 Hi. 😍 Good tea. So. Bad 😡 pie.", ("tea", "positive", "Good"), ("pie", "negative", "Bad"))
    text, marks = excerpt_of(one, quotes_only=quotes_only)
    units = text.encode("utf-16-le")
    spans = [units[2 * row[i] : 2 * row[i + 1]].decode("utf-16-le") for row in marks for i in (0, 2, 4)]
    assert spans == ["Good tea.", "tea", "Good", "Bad 😡 pie.", "pie", "Bad"]
    assert ("Hi" in text) != quotes_only


def test_a_sample_covers_the_whole_file_and_its_rare_complaints():
    reviews = [review("Good tea.", ("tea", "positive"))] * 4999 + [review("Bad pie.", ("pie", "negative"))]
    chosen = choose(reviews, [[one.mentions[0][:3]] for one in reviews], 10_000, quotes_only=False)
    assert 4999 in chosen
    assert 100 < len(chosen) < 200
    assert 0.35 < sum(i < 2500 for i in chosen) / len(chosen) < 0.65


@pytest.mark.parametrize(
    "contact",
    [
        "a.b+c@mail.example.org",
        "sam [at] example [dot] com",
        "+44 7700 900123",
        "(555) 010-4477",
        "07700900123",
        "555-0104",
    ],
)
def test_a_contact_is_masked_at_its_own_length(contact):
    assert masked(f"Reach me: {contact}. Thanks") == f"Reach me: {'•' * len(contact)}. Thanks"


def test_dates_prices_and_scores_are_no_contacts():
    text = "On 2026-01-31 12:30 or 31/01/2026 (2019-2024) I paid 12345.67 for order 1234567: 9/10 8/10 7/10, @shop."
    assert masked(text) == text
