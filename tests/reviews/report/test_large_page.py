"""A page of 100,000 reviews in Chromium, at desktop and phone width."""

import random

import pytest
from locators import expect, names, row
from reports import LABELS, write

from aspectgraph.reviews.report.columns import group_by
from aspectgraph.reviews.report.page import Report
from aspectgraph.reviews.report.reviews import Mention, Review

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """100,000 reviews of about 450 characters, with five mentions each among 20,000 aspects."""
    chance, reviews, size = random.Random(0), [], 100_000
    for i in range(size):
        text, mentions = "", []
        for _ in range(5):
            name, phrase = f"thing{int(20_000 ** chance.random())}", f"so word{int(30_000 ** chance.random())}"
            sentence, at = (
                f"The {name} was {phrase}, or so we thought on our visit number {i}, in the rain. ",
                len(text),
            )
            spans = (at, at + len(sentence)), (at + 4, at + 4 + len(name)), (at + 9 + len(name), at + 11 + len(name))
            mentions.append(Mention(name, None, chance.choice(LABELS), chance.random(), phrase, *spans))
            text += sentence
        reviews.append(Review(f"row {i + 2}, id {chance.getrandbits(128):x}", text, "ok", mentions))
    groupings = [
        group_by("shop", [f"shop {i % 300}" for i in range(size)], None, None),
        group_by("date", [1_600_000_000 + 1000 * i for i in range(size)], "week", None),
    ]
    report = Report("Many", LABELS, reviews, groupings, ("stars", [1 + i % 5 for i in range(size)]))
    commonest = sum(any(mention.name == "thing1" for mention in one.mentions) for one in reviews)
    return write(tmp_path_factory.mktemp("large"), report), commonest


def test_100000_reviews_are_all_counted_but_only_a_page_is_drawn(visit, large):
    file, commonest = large
    assert file.stat().st_size < 15_000_000
    page = visit(file)
    assert f"{commonest:,} reviews" in row(page, "thing1").inner_text()
    assert "a sample of" in page.inner_text("#holds")
    names(page).first.click()
    assert page.locator("#aspects blockquote").count() == 4
    assert page.locator("*").count() < 8000
    page.locator("#aspects > .card > .list > .more").click()
    assert names(page).count() == 42
    page.fill("#search", "in the rain")
    expect(page.locator("#count")).to_contain_text("Only a sample")
