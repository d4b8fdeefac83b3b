import pytest

from aspectgraph.graphs import Parse
from aspectgraph.graphs.contexts import Context
from aspectgraph.inference.phrases import opinion_of


@pytest.mark.parametrize(
    ("text", "words", "tags", "weights", "phrase"),
    [
        ("tea was very good .", None, "NN VBD RB JJ .", [0, 0.1, 0.5, 0.9, 0.6], "very good"),
        ("tea was not very good", None, "NN VBD RB RB JJ", [0, 0, 0.1, 0.1, 0.9], "not very good"),
        ("tea wasn't good", "tea was n't good", "NN VBD RB JJ", [0, 0, 0.1, 0.9], "wasn't good"),
        ("tea is not only good", None, "NN VBZ RB RB JJ", [0, 0, 0, 0, 0.9], "good"),
        ("tea , no , good", None, "NN , DT , JJ", [0, 0, 0, 0, 0.9], "good"),
        ("tea .", None, "NN .", [0, 0.9], None),
    ],
)
def test_a_phrase_is_the_heavy_run_with_its_negation(text, words, tags, weights, phrase):
    words = (words or text).split()
    parse = Parse(words, [-1] + [0] * (len(words) - 1), ["dep"] * len(words), tags.split(), text)
    found = opinion_of(Context(parse, (0, 1), 7), weights, 0)
    assert (found and found.text) == phrase and (not found or text[found.start - 7 : found.end - 7] == phrase)
