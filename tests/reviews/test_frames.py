from dataclasses import replace

import numpy as np
import pandas
import pytest

import aspectgraph
from aspectgraph.errors import InputError
from aspectgraph.reviews.rows import Tally

TEXT = "The food is good but the service is slow."


def test_predict_frame(bundled):
    frame = pandas.DataFrame(
        {"words": [TEXT, None, "Hello."], "status": [7, 8, 9], 3: [0.5, np.nan, 1]}, index=[5, 5, 2]
    )
    out = bundled.predict_frame(frame, text="words")
    assert list(out.columns[:5]) == ["words", "input_status", 3, "row", "aspect"]
    assert (out.row.tolist(), out.input_status.tolist()) == ([0, 0, 1, 2], [7, 7, 8, 9])
    assert out.status.tolist() == ["ok", "ok", "empty text", "no aspect found"]
    assert (out.prediction[:2].tolist(), out.start[:2].tolist()) == (["positive", "negative"], [4, 25])
    assert bundled.predict_frame(frame[:0], text="words").dtypes.equals(out.dtypes)
    with pytest.raises(InputError, match="text="):
        bundled.predict_frame(frame)


def test_opinion_words_come_last_and_topics_add_a_group(bundled, tmp_path):
    frame = pandas.DataFrame({"review": ["The pizza was good but the waiter was rude."]})
    assert list(bundled.predict_frame(frame).columns[-3:]) == ["status", "opinion_words", "opinion_start"]
    (tmp_path / "topics.txt").write_text("food: meal, dish, pasta\nstaff: service, waitress\n")
    for topics in ({"food": ["meal", "dish", "pasta"], "staff": ["service", "waitress"]}, tmp_path / "topics.txt"):
        out = bundled.predict_frame(frame, topics=topics)
        assert list(out.columns[-3:]) == ["group", "opinion_words", "opinion_start"]
        assert out.group.tolist() == ["food", "staff"]


def test_a_row_in_another_language_has_that_status_and_is_counted(bundled):
    frame = pandas.DataFrame({"review": ["La pizza estaba fría y llegó muy tarde.", "The pizza was cold."]})
    out, tally = bundled.predict_frame(frame, aspects=["pizza"]), Tally()
    assert (out.status.tolist(), out.prediction.isna().tolist()) == (["other language", "ok"], [True, False])
    tally.add("row 1", out.status[0], 1, 0)
    assert "1 other language" in str(tally)


def test_a_model_is_judged_by_its_own_languages(bundled):
    spanish = aspectgraph.Analyzer(replace(bundled.pipeline, training={"languages": ["es"]}), "cpu")
    frame = pandas.DataFrame(
        {"review": ["La pizza estaba fría y llegó muy tarde.", "The pizza was cold and came late."]}
    )
    assert spanish.predict_frame(frame, aspects=["pizza"]).status.tolist() == ["ok", "other language"]
