import json

import pytest
from files import (
    PARSED,
    SAMPLES,
    found,
    oats,
    opinion,
    opinions,
    quadruple,
)

from aspectgraph.datasets import read_examples


@pytest.mark.parametrize("name", ["parsed-json", "conllu"])
def test_a_files_own_parse_is_kept(name, file):
    [example] = read_examples(file(SAMPLES[name]))
    assert (example.parse.heads, example.parse.tags) == ([1, -1, 1, 5, 5, 1, 1], PARSED["pos"])


def test_conflicts_null_targets_and_bare_sentences_are_kept(file):
    opinion = '<Opinion target="{}" polarity="{}" from="0" to="3"/>'.format
    sentences = [opinion("Tea", "positive") + opinion("Tea", "negative") + opinion("NULL", "neutral") * 2, ""]
    path = file("<Reviews>" + "".join(f"<sentence><text>Tea</text>{s}</sentence>" for s in sentences) + "</Reviews>")
    assert found(path) == [("Tea", "Tea", "conflict")] * 2 + [("Tea", None, "neutral")] * 2
    assert len(read_examples(path)) == 2


def test_a_repeated_marker_is_filled_and_brackets_restored(file):
    [example] = read_examples(file("-LRB- $T$ -RRB- or $T$\ntea\n0\n"))
    assert (example.text, example.aspects[0].span) == ("( tea ) or tea", (2, 5))


@pytest.mark.parametrize("name", ["quads", "acos", "memd", "oats", "csv with opinions"])
def test_opinions_keep_their_words_and_labels(name, file):
    assert opinions(file(SAMPLES[name])) == [
        ("café", "positive", [("Great", "positive")]),
        ("wine list", "negative", [("bad", "negative")]),
    ]


def test_a_conflict_and_a_null_target_keep_each_opinion(file):
    quads = [quadruple(1, 2, 0, "POS"), quadruple(1, 2, 2, "NEG"), quadruple(-1, -1, -1, "NEU")]
    assert opinions(file(json.dumps([{"raw_words": "Good tea costly", "quadruples": quads}]))) == [
        ("tea", "conflict", [("Good", "positive"), ("costly", "negative")]),
        (None, "neutral", [(None, "neutral")]),
    ]


def test_wrong_offsets_are_repaired_and_skipped_reviews_dropped(file):
    said = opinion("Sou", 4, "isn't hot", 7, "Negative") + opinion("milk", 0, "NULL", 0, "Positive")
    path = file(oats(["The Soup isn ' t hot", said, "We left", ""], ["Never labelled", ""]))
    assert opinions(path) == [("Soup", "negative", [("isn ' t hot", "negative")])]
    assert [example.text for example in read_examples(path)] == ["The Soup isn ' t hot", "We left"]


def test_quoted_words_mean_the_closest_pair(file):
    [example] = read_examples(file("tea came , and later the tea was cold####[['tea', 'a', 'negative', 'cold']]"))
    assert example.aspects[0].span == (25, 28)


def test_categories_alone_are_pointed_out(file, caplog):
    sentence = '<sentence><text>Dear.</text><aspectCategory category="price" polarity="negative"/></sentence>'
    assert found(file(f"<sentences>{sentence}</sentences>")) == []
    assert "only categories" in caplog.text
