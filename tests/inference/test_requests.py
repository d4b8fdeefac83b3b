import os

import pandas
import pytest
from spans import spans

from aspectgraph.errors import InputError
from aspectgraph.inference.requests import Query

TEXT = "The food is good but the service is slow."


@pytest.mark.parametrize(
    ("text", "aspects", "expected"),
    [
        ("Tea was cold, then the tea was hot.", ["tea"], [(0, 3), (23, 26)]),
        ("Bright display, loud fan.", ["fan", "display"], [(21, 24), (7, 14)]),
        ("A fine WINE \n list.", ["wine list"], [(7, 18)]),
        ("🙂🙂 lens is sharp", ["lens"], [(3, 7)]),
        ("Nicestaff here.", [(4, 9)], [(4, 9)]),
        ("The price of rice and ice.", "ice", [(22, 25)]),
        ("Nice view.", ["parking", " "], []),
        ("Paid $3 for $T$ and [CLS] chips (C++).", ["chips", "c++"], [(26, 31), (33, 36)]),
        ("The chef’s cafe\u0301 is nice.", ["chef's café"], [(4, 16)]),
        ("这家的服务很好", ["服务"], [(3, 5)]),
        ("Soup", ["soup", "SOUP"], [(0, 4)]),
        ("Bad \ud800\0 soup " + "!" * 5000, ["soup"], [(7, 11)]),
        ("Awful.", [None], [(None, None)]),
        (" \n", ["soup"], []),
    ],
    ids=lambda value: ascii(value)[:25],
)
def test_awkward_texts(bundled, text, aspects, expected):
    found = bundled.predict(text, aspects)
    assert spans(found) == expected
    assert all(text[word.start : word.end] == word.text for p in found for word in p.evidence)


def test_more_awkward_cases_if_given(bundled):
    if not (path := os.environ.get("ASPECTGRAPH_TEST_CASES")):
        pytest.skip("set ASPECTGRAPH_TEST_CASES to a JSON Lines file of text, aspects and spans")
    for case in pandas.read_json(path, lines=True).to_dict("records"):
        assert spans(bundled.predict(case["text"], case["aspects"])) == list(map(tuple, case["spans"])), case


def test_inflections_and_synonyms(bundled):
    text = "The prices are fair, the cost is low and the wine list is short."
    assert bundled.predict(text, ["price"], inflections=False) == []
    assert spans(bundled.predict(text, ["price"])) == [(4, 10)]
    assert not bundled.predict("Well priced.", ["price"])
    assert spans(bundled.predict("Well priced.", ["price"], inflections=True)) == [(5, 11)]
    assert spans(bundled.predict(text, ["price"], inflections=True)) == [(4, 10)]
    found = bundled.predict(text, {"price": ["cost"], "wine": ["wine list"]}, inflections=True)
    assert [(p.aspect, p.group) for p in found] == [("prices", "price"), ("cost", "price"), ("wine list", "wine")]


@pytest.mark.parametrize(
    ("text", "aspects", "message"),
    [
        (None, None, "must be a string"),
        (TEXT, [(4, 99)], "outside the text"),
        (TEXT, 7, "not a list"),
        ("x" * 1_000_001, None, "limit"),
        ("a " * 300, [(0, 599)], "limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_mistakes(bundled, text, aspects, message):
    with pytest.raises(InputError, match=message):
        bundled.predict(text, aspects)


def test_a_span_that_is_shared_is_checked_against_each_text(bundled):
    with pytest.raises(InputError, match="Text 1: .*outside the text"):
        list(bundled.pipe([TEXT, "Tea."], [(4, 8)]))


def test_an_unknown_kind_of_target_is_refused_at_once(bundled):
    for ask in (
        lambda: bundled.predict(TEXT, targets="all"),
        lambda: bundled.pipe([], targets="all"),
        lambda: Query(targets="all"),
    ):
        with pytest.raises(InputError, match="mentions, opinions, both"):
            ask()
