import pytest
from runs import HEADER
from samples import write_csv

import aspectgraph

pytestmark = pytest.mark.slow
STARS = {"positive": "5", "neutral": "3", "negative": "1"}


def test_new_labels_keep_what_the_model_knew(shipped, shipped_name, cli, labelled_rows, tmp_path, offline):
    path = write_csv(tmp_path / "a.csv", HEADER, [(*row[:2], STARS[row[2]]) for row in labelled_rows[:150]])
    done = cli("train", path, "--from", shipped_name, "--epochs", 2, "--out", "m")
    refused = cli("train", path, "--from", shipped_name, "--set", "gru_size=7", "--out", "other")
    assert refused.status == 2
    assert "gru_size" in refused.err
    for said in ("before fine-tuning", "too small to tell", "--tagger"):
        assert said in done.err
    # Nothing in this text is in the rows, so the knowledge is the bundled model's.
    text, tuned = (
        "The soup is superb but the waiter is dreadful. We won't be coming back.",
        aspectgraph.load(tmp_path / "m"),
    )
    found = [(p.aspect, p.label, p.opinion.text) for p in tuned.predict(text, implicit=True)]
    assert found == [("soup", "5", "superb"), ("waiter", "1", "dreadful"), ("NULL", "1", "won't be coming back")]
    assert tuned.predictor.parser([text])[0].heads == shipped.predictor.parser([text])[0].heads


def test_the_tagger_setting_teaches_new_terms(shipped, shipped_name, tmp_path, offline):
    days, opinions = (
        ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
        {"fun": "positive", "dull": "negative"},
    )
    frames = ["On {} it was {}.", "We had a {1} time on {0}.", "It got {1} by {0}.", "Since {} things have been {}."]
    rows = [
        (frame.format(day, word), day, label) for day in days for frame in frames for word, label in opinions.items()
    ]
    model = aspectgraph.train(write_csv(tmp_path / "a.csv", HEADER, rows), from_=shipped_name, tagger=True, epochs=2)
    text = "On Sunday it was dull."
    assert not shipped.predict(text)
    assert [(p.aspect, p.label) for p in model.predict(text)] == [("Sunday", "negative")]


def test_a_student_learns_from_a_bundled_teacher(shipped_name, labelled, labelled_rows, small, tmp_path):
    reviews = write_csv(
        tmp_path / "r.csv", ["review"], [[text.replace(" is ", " was ")] for text, _, _ in labelled_rows]
    )
    student = aspectgraph.distill(labelled, shipped_name, reviews=reviews, gold_weight=0, epochs=10, **small)
    assert student.pipeline.training["fit_aspects"] > len(labelled_rows)
    found = student.predict("The food is great but the staff is awful.")
    assert [(p.aspect, p.label) for p in found] == [("food", "positive"), ("staff", "negative")]
