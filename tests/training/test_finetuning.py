import pytest
from runs import HEADER
from samples import write_csv
from torch.testing import assert_close

import aspectgraph


def relabelled(rows, path, names):
    return write_csv(path, HEADER, [(text, aspect, names[label]) for text, aspect, label in rows])


def test_new_labels_start_from_what_the_model_knows(trained, labelled_rows, tmp_path, caplog):
    stars = relabelled(labelled_rows[:150], tmp_path / "a.csv", {"positive": "5", "neutral": "3", "negative": "1"})
    model = aspectgraph.train(stars, from_=trained, epochs=1, lr=0)
    assert model.labels == ["1", "3", "5"]
    assert aspectgraph.evaluate(model, stars).accuracy > 0.9
    for said in ("labels change from negative", "before fine-tuning", "too small to tell", "`tagger=True`"):
        assert said in caplog.text


def test_fine_tuning_that_does_harm_says_so_and_keeps_the_start(trained, labelled_rows, tmp_path, caplog):
    opposite = {"positive": "negative", "negative": "positive", "neutral": "positive"}
    wrong = relabelled(labelled_rows[120:], tmp_path / "a.csv", opposite)
    val = write_csv(tmp_path / "val.csv", HEADER, labelled_rows[:110])
    model = aspectgraph.train(wrong, from_=trained, validation=val, epochs=2, lr=0.05)
    assert "made the classifier worse" in caplog.text
    assert "too small" not in caplog.text
    assert_close(model.module.state_dict(), aspectgraph.load(trained).module.state_dict())


@pytest.mark.slow
def test_fine_tuning_that_helps_is_kept(trained, labelled_rows, tmp_path, caplog):
    opposite = {"positive": "negative", "negative": "positive", "neutral": "neutral"}
    flipped = relabelled(labelled_rows, tmp_path / "a.csv", opposite)
    model = aspectgraph.train(flipped, from_=trained, epochs=6, lr=0.03, tagger=True)
    assert aspectgraph.evaluate(model, flipped).accuracy > 0.8
    assert "classifier worse" not in caplog.text
    assert "tagger's val_span_f1 was" in caplog.text
    assert "`tagger=True`" not in caplog.text
