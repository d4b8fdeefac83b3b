"""Fine-tuning on a file of answers in which a person has corrected a few."""

import pandas
import pytest

import aspectgraph
from aspectgraph.training.train import plan_run

# A shop's own words, which the model reads the wrong way.
JARGON = ["The bassline is filthy.", "The drop is nasty.", "The solo is disgusting.", "That riff is brutal."]


@pytest.fixture(scope="module")
def answers(fast, labelled_rows):
    rows = [(text, aspect) for text, aspect, _ in labelled_rows] + [(text, text.split()[1]) for text in JARGON]
    return fast.predict_frame(pandas.DataFrame(rows, columns=["text", "aspect"]))


def test_with_a_correction_every_row_is_fitted_and_the_others_validate(answers):
    edited = answers.copy()
    edited.loc[0, "prediction"] = "NEG" if answers.prediction[0] == "positive" else "Positive "
    data = plan_run(edited, from_="bundled-fast").data
    assert len(data.fit) == len(answers)
    assert len(data.val) == len(answers) - 1


@pytest.mark.slow
def test_corrections_are_learned_and_the_other_answers_are_kept(answers, fast, caplog):
    edited, is_jargon = answers.copy(), answers.text.isin(JARGON)
    assert set(answers.prediction[is_jargon]) == {"negative"}
    edited.loc[is_jargon, "prediction"] = "positive"
    tuned = aspectgraph.train(edited, from_="bundled-fast")
    again = tuned.predict_frame(answers[["text", "aspect"]])
    assert set(again.prediction[is_jargon]) == {"positive"}
    assert (again.prediction == answers.prediction)[~is_jargon].mean() > 0.98
    assert "learned 4 of the 4 corrections" in caplog.text
    assert tuned.pipeline.temperature == fast.pipeline.temperature
