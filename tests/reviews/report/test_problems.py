"""Grouping complaints by what went wrong, on model-written reviews with made-up predictions."""

import random
from collections import defaultdict

import pytest
from reports import review

from aspectgraph.reviews.report.problems import grouped
from aspectgraph.reviews.report.reviews import GENERAL
from aspectgraph.reviews.words import weighed, words_in

# A complaint's sentence has its opinion phrase between bars.
ENGLISH = {
    "keeps crashing": ["The app |keeps crashing|", "This app |keeps crashing| on my tablet", "It |crashes| at once"],
    "blocked my account": ["Acme |blocked my account|", "They |blocked my account|", "My account |was blocked|"],
    "can't log in": ["I |can't log in|", "Now I |can't log in| at all", "I |cannot log in| with Acme"],
    GENERAL: ["This app is |garbage|", "A |waste of time|", "I |hate| Acme", "I will |never buy| from Acme"],
}
LOOSE = ["The font is |tiny|", "The widget |drains| my battery", "Their logo looks |childish|"]
GERMAN = {
    "lieferung": ["Die Lieferung kam leider |viel zu spät| bei uns an", "Auch diese Lieferung war wieder |zu spät|"],
    "funktioniert nicht": [
        "Der Drucker |funktioniert nicht|, und das ist so",
        "Das Gerät |funktioniert nicht| richtig",
    ],
    GENERAL: ["Das war wirklich sehr |schlecht| und ich bin enttäuscht"],
}


def complaint(marked):
    return review(f"{marked.replace('|', '')}.", (None, "negative", marked.split("|")[1]))


def repeated(kinds, times=5):
    return [complaint(sentence) for sentences in kinds.values() for sentence in sentences] * times


def groups_of(reviews):
    found = defaultdict(set)
    for one in grouped(reviews, ["negative"], 0.8, find=True):
        found[one.mentions[0].group].add(one.text)
    return found


def texts_of(sentences):
    return {complaint(sentence).text for sentence in sentences}


def test_problems_are_named_in_the_customers_words_and_bare_verdicts_and_strays_stay_out():
    found = groups_of(repeated(ENGLISH) + list(map(complaint, LOOSE)))
    assert found == {name: texts_of(sentences) for name, sentences in (ENGLISH | {None: LOOSE}).items()}


def test_the_order_of_the_rows_changes_nothing():
    chance, words = random.Random(0), ["late", "rude", "refund", "box", "driver", "price", "cold", "queue", "email"]
    reviews = [complaint("The {} |{}| the {}".format(*chance.sample(words, 3))) for _ in range(150)]
    assert len(found := groups_of(reviews)) > 2
    assert groups_of(chance.sample(reviews, len(reviews))) == found


def test_too_few_complaints_get_no_problems():
    assert groups_of(repeated(ENGLISH, 3)).keys() == {GENERAL, None}


def test_another_language_has_problems_of_its_own_and_is_not_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("ASPECTGRAPH_CACHE", str(tmp_path))
    found = groups_of(repeated(ENGLISH) + repeated(GERMAN, 8))
    assert 'aspectgraph.load("multilingual")' in caplog.text
    assert found[GENERAL] >= texts_of(GERMAN[GENERAL])
    assert found["funktioniert nicht"] == texts_of(GERMAN["funktioniert nicht"])
    assert texts_of(GERMAN["lieferung"]) in found.values()


@pytest.mark.parametrize(
    ("text", "language", "kept"),
    [
        ("What a waste of money, just awful &amp; sad.", "en", []),
        ("I can't order; we saw rats.", "en", ["order", "saw", "rats"]),
        ("Rated, rating and hated it", "en", ["rated"]),
        ("Das Bad war alt, the end", "de", ["bad", "alt", "the", "end"]),
        ("L'application plante", "fr", ["plante"]),
        ("La livraison est vraiment trop lente", "fr", ["livraison", "lente"]),
    ],
)
def test_only_the_words_that_say_what_happened_count(text, language, kept):
    assert [word.spelling for word, _ in weighed(words_in(text, (0, len(text)), language), None, None)] == kept


@pytest.mark.parametrize("forms", ["cancel cancelled canceled cancelling", "charge charged charges", "log logged logs"])
def test_the_forms_of_an_english_word_share_a_key(forms):
    assert len({word.key for word in words_in(forms, (0, len(forms)))}) == 1
