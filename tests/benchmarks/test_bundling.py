"""The rules that make the bundled model's extra sentences keep each aspect on its words."""

from pathlib import Path
from random import Random

import pytest

from aspectgraph.graphs import Aspect, Example
from aspectgraph.graphs.parsers.parsing import Parser

LABELS = ["negative", "neutral", "positive"]
ROWS = [
    ("The soup wasn't warm.", "soup", "negative"),
    ("We love the great wine list!", "wine list", "positive"),
    ("I ordered the fish.", "fish", "neutral"),
    ("Service is friendly.", "Service", "positive"),
]


@pytest.fixture
def variations(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from bundling import variations

    return variations


@pytest.fixture(scope="module")
def examples():
    parses = Parser()([text for text, _, _ in ROWS])
    return [
        Example(text, (Aspect((text.index(term), text.index(term) + len(term)), label),), parse)
        for (text, term, label), parse in zip(ROWS, parses, strict=True)
    ]


def terms(example):
    return [example.text[slice(*aspect.span)].lower() for aspect in example.aspects]


def test_edits_and_fragments_keep_the_term_and_drop_the_label(variations, examples):
    vary = variations.Variations(examples, Random(0))
    made = [*vary.edited(examples * 20), *vary.fragments(examples, 50)]
    assert {term for example in made for term in terms(example)} == {term.lower() for _, term, _ in ROWS}
    assert not any(aspect.is_graded for example in made for aspect in example.aspects)
    assert {"The soup was warm.", "We don't love the great wine list!"} <= {example.text for example in made}


def test_joined_sentences_keep_each_terms_label(variations, examples):
    made = list(variations.joined(examples, LABELS, 50, Random(0)))
    found = {(term, a.label) for example in made for term, a in zip(terms(example), example.aspects, strict=True)}
    assert found == {(term.lower(), label) for _, term, label in ROWS}
    assert {len(example.aspects) for example in made} == {2}
