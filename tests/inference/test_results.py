import numpy as np
import pytest

from aspectgraph.inference.chunk import ASKED, TARGET, Chunk, Classified, Findings, Trees
from aspectgraph.inference.requests import Query
from aspectgraph.inference.results import results_of
from aspectgraph.text.splitter import split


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
def test_a_phrase_is_the_heavy_run_with_its_negation(bundled, text, words, tags, weights, phrase):
    chunk = Chunk([f"       {text}"], ["en"], [None], [False], [(0, (7, 10), None)], {}, Query())
    trees = Trees.unparsed(*split(chunk.texts)[:3])._replace(tags=np.array(tags.split()))
    assert trees.words == (words or text).split()
    target = np.array([(0, ASKED, 0, 0, 1, 0, len(weights), False, 0)], TARGET)
    classified = Classified(target, np.float32([[1, 0, 0]]), np.float32(weights)[:, None])
    [[found]] = results_of(chunk, Findings(trees, classified, {}), bundled.pipeline)
    quoted = found.opinion and (found.opinion.text, chunk.texts[0][found.opinion.start : found.opinion.end])
    assert quoted == (phrase and (phrase, phrase))
