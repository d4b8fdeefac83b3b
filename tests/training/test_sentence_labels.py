import math

from aspectgraph.graphs import Aspect, Example, Parse
from aspectgraph.graphs.examples import Opinion
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.training.sentence_labels import sentence_labels

TEXT = "I got the lamp . Too dim . The long cord is great"
PARSE = Parse(TEXT.split(), [1, -1, 3, 1, 1, 6, -1, 6, 10, 10, 11, -1, 11], ["dep"] * 13)
BOUNDS = [(0, 5), (5, 8), (8, 13)]


def at(words):
    return TEXT.index(words), TEXT.index(words) + len(words)


def sentences(*aspects, bounds=BOUNDS):
    return list(sentence_labels(Example(TEXT, aspects, PARSE), bounds, SENTIMENTS, ["opinions"], implicit=True))


def test_an_opinion_away_from_its_target_is_implicit_in_its_own_sentence():
    lamp, dim, cord = sentences(
        Aspect(at("lamp"), "negative", opinions=(Opinion(at("Too dim"), "negative"),)),
        Aspect(at("long cord"), "positive", opinions=(Opinion(at("great"), "positive"),)),
    )
    assert (lamp.targets, lamp.implicit, lamp.marks[:, 1].sum(1).tolist()) == ([], 0, [1, 1, 1, 0, 1])
    [(words, label, opinion)] = dim.targets
    assert (words, label.tolist(), opinion.tolist(), dim.implicit) == ((0, 0), [1, 0, 0], [1, 1, 0], 1)
    assert cord.marks[:, 1].argmax(1).tolist() == [0, 1, 2, 0, 0]
    assert not cord.marks[:, 0].any()
    assert cord.targets[0].words == (1, 3)
    assert cord.targets[0].opinion.tolist() == [0, 0, 0, 0, 1]


def test_a_null_target_without_words_teaches_only_where_its_sentence_is_known():
    assert all(
        math.isnan(sentence.implicit) and not sentence.targets for sentence in sentences(Aspect(None, "negative"))
    )
    [whole] = sentences(Aspect(None, "negative"), bounds=[(0, 13)])
    assert whole.implicit == 1
    assert whole.targets[0].opinion is None
