"""The bundled models' card is true, and the sentences that are made by rule keep each span on its words."""

import json
from random import Random

import numpy as np
import pytest
import torch
from samples import ROOT

import aspectgraph
from aspectgraph.graphs.contexts import NULL
from aspectgraph.graphs.examples import Aspect, Example, Parse
from aspectgraph.pipeline.hub import BUNDLED
from aspectgraph.training.sentence_labels import SentenceLabels, TargetLabels


@pytest.fixture(autouse=True)
def _recipe(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def marked(example):
    spans = ((aspect.span, aspect.opinions[0].span, aspect.label) for aspect in example.aspects)
    return [(*(span and example.text[slice(*span)].lower() for span in both), label) for *both, label in spans]


def test_patterns_leave_no_markup_and_joining_keeps_the_spans():
    from bundling.written import from_patterns, joined

    made = from_patterns(20, Random(0))
    assert not [example.text for example in made if set(example.text) & set("[]{}<>|()")]
    known = {found for example in made for found in marked(example)}
    assert (None, "never again", "negative") in {f for e in from_patterns(200, Random(0)) for f in marked(e)}
    for pair in joined(made, 200, Random(0)):
        assert set(marked(pair)) <= known
        assert {label for _, _, label in marked(pair)} == {"negative", "positive"}


def test_the_teachers_answer_is_weighed_by_where_the_sentence_is_from():
    from bundling.teacher import weighed

    unsure = np.array([0.5, 0.25, 0.25], np.float32)
    marks = np.tile(np.array([0.5, 0.5, 0], np.float32), (2, 2, 1))
    said = SentenceLabels(None, marks, 0.5, [TargetLabels((0, 1), unsure), TargetLabels(NULL, unsure)])

    known = weighed(said, "rest14")
    assert known.implicit == 0.5
    assert (known.marks == marks).all()
    assert (known.targets[0].label == unsure).all()

    # Beside five stars the labels weigh 0.1, 0.25 and 0.25, so a target fits by 0.6.
    happy = weighed(said, "happy")
    assert happy.implicit == pytest.approx(0.3 / 0.8)
    assert happy.marks[:, :, 1] == pytest.approx(np.array([[0.5, 0.3 / 0.8], [0.5, 0.5]]))
    assert happy.targets[1].label == pytest.approx(np.array([0.1, 0.25, 0.25]) / 0.6)
    assert happy.targets[0].label.argmax() == 1


def test_the_card_is_what_the_scores_give():
    from bundling.card import SCORES, card_text

    assert card_text(json.loads(SCORES.read_text())) == (BUNDLED / "README.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "targets"), [("laptop14", None), ("memd-clothing", "both")])
def test_the_scores_are_the_stored_models(shipped, shipped_name, public_data, name, targets):
    from bundling.card import SCORES

    stored = json.loads(SCORES.read_text())[shipped_name][name]
    scores = aspectgraph.evaluate(shipped, name, targets=targets).to_dict()
    assert len(stored) > 5
    assert {key: scores[key] for key in stored} == pytest.approx(stored, abs=0.005)


@pytest.mark.slow
def test_a_dataset_teaches_its_own_kind_of_target_in_every_sentence(public_data):
    from bundling.corpus import Corpus

    for name, taught in (("laptop14", [True, False]), ("memd-clothing", [False, True])):
        assert {tuple(sentence.marks.any((0, 2))) for sentence in Corpus().dataset(name, "val")} == {tuple(taught)}


def test_a_translation_takes_its_labels_from_the_english_words_that_match():
    from bundling.translations import carried_over, own_labels

    parse = Parse(["great", "room"], [1, -1], ["amod", "ROOT"])
    marks = np.array([[[1, 0, 0]] * 2, [[0.2, 0.8, 0]] * 2], np.float32)
    said = TargetLabels((1, 2), np.array([0, 0.1, 0.9]), np.array([0.75, 0]))
    english = SentenceLabels(parse, marks, 0.1, [said], np.array([[1.0], [2.0]]))
    original = Example(parse.text, (Aspect((6, 10), "positive"),), parse)
    own = own_labels(Example("la chambre géniale", (Aspect((0, 10), "positive"),)), "fr", original)

    found = carried_over(english, own, np.array([-1, 1, 0]))
    assert [target.words for target in found.targets] == [(1, 2)]
    assert found.targets[0].opinion == pytest.approx([np.nan, 0, 0.75], nan_ok=True)
    assert found.features.ravel().tolist() == [0, 2, 1]
    assert found.marks[:, 0].tolist() == [[0, 0, 0], [0, 1, 0], [1, 0, 0]]


@pytest.mark.slow
def test_the_student_answers_the_same_without_its_map():
    from bundling.multilingual import Student
    from bundling.stages import stored_model

    student = Student(stored_model("bundled"), "sentence-transformers/all-MiniLM-L6-v2", 1).eval()
    ids, target = student.encoder.tokenize([["The", "soup", "was", "cold"]]), torch.tensor([[0, 1, 2]])

    def logits(model):
        outputs = model.encode(ids)
        return model.walk(outputs, model.trees(outputs), target).logits.detach()

    before = logits(student)
    torch.testing.assert_close(logits(student.without_map()), before, atol=1e-3, rtol=1e-3)
