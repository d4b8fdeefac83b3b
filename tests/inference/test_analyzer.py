import json
import shutil

import numpy as np
import pandas
import pytest
import torch
from spans import spans

import aspectgraph
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.models.kernels.matmul import has_int8

TEXT = "The food is good but the service is slow."


def test_the_bundled_model_on_the_papers_sentence(bundled):
    food, service = bundled.predict(TEXT, aspects=["food", "service"])
    assert bundled.predict(TEXT) == [food, service]
    assert [(p.label, p.evidence[0].text) for p in (food, service)] == [("positive", "good"), ("negative", "slow")]
    assert food.confidence == food.probabilities["positive"]
    assert sum(food.probabilities.values()) == pytest.approx(1)
    assert [w.weight for w in food.evidence] == sorted((w.weight for w in food.evidence), reverse=True)


def test_pipe_keeps_order_and_empty_texts(bundled):
    first, empty, third, asked = bundled.pipe(["Good tea.", "", "Good tea.", (TEXT, ["service"])])
    assert (spans(first), empty, spans(third), spans(asked)) == ([(5, 8)], [], [(5, 8)], [(25, 32)])
    with pytest.raises(InputError, match="Text 1: .*string"):
        list(bundled.pipe(["Good tea.", 5]))


def test_batch_size_changes_no_label(bundled, labelled_rows):
    pairs = [(text, [aspect]) for text, aspect, _ in labelled_rows[:80]]
    one, many = ([p for [p] in bundled.pipe(pairs, batch_size=size)] for size in (1, 256))
    assert [p.label for p in one] == [p.label for p in many]
    assert [p.confidence for p in one] == pytest.approx([p.confidence for p in many], abs=1e-5)


def test_a_model_without_a_tagger_borrows_the_bundled_one(labelled, small, caplog):
    model = aspectgraph.train(labelled, epochs=1, **small)
    assert spans(model.predict(TEXT)) == [(4, 8), (25, 32)]
    assert "bundled one finds" in caplog.text


def test_a_hub_model_loads_from_the_hubs_cache(trained, tmp_path, monkeypatch, offline):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ResourceError, match="hf://owner/name could not be fetched"):
        aspectgraph.load("hf://owner/name")
    shutil.copytree(trained, tmp_path / "models--owner--name" / "snapshots" / ("a" * 40))
    (tmp_path / "models--owner--name" / "refs").mkdir()
    (tmp_path / "models--owner--name" / "refs" / "main").write_text("a" * 40)
    assert aspectgraph.load("hf://owner/name").predict(TEXT) == aspectgraph.load(trained).predict(TEXT)


def test_pipe_takes_a_series_and_refuses_a_frame(bundled):
    frame = pandas.DataFrame({"review": ["Good tea.", None, np.nan]})
    for column in (frame.review, frame.review.astype("string"), ["Good tea.", np.nan, np.nan]):
        assert list(map(len, bundled.pipe(column, ["tea"]))) == [1, 0, 0]
    with pytest.raises(InputError, match="predict_frame"):
        bundled.pipe(frame)


def test_predict_and_pipe_warn_of_another_language(bundled):
    german = "Die Pizza war leider kalt und der Kellner unfreundlich."
    with pytest.warns(UserWarning, match=r"another language \(de\)") as caught:
        assert len(bundled.predict(german, ["pizza"])) == 1
        list(bundled.pipe([TEXT, german, german]))
    assert len(caught) == 2


def test_a_model_without_the_heads_says_so_once(trained, caplog):
    model = aspectgraph.load(trained)
    for _ in range(2):
        assert model.predict(TEXT, implicit=True, targets="opinions") == model.predict(TEXT)
    assert (caplog.text.count("name no aspect"), caplog.text.count("one kind of target")) == (1, 1)


def test_int8_keeps_the_labels(bundled, labelled_rows):
    if not has_int8(torch.device("cpu")):
        pytest.skip("needs an x86 CPU with AVX2")
    pairs = [(text, [aspect]) for text, aspect, _ in labelled_rows]
    models = bundled, aspectgraph.load(int8=True, device="cpu")
    exact, quick = (np.array([list(p.probabilities.values()) for [p] in model.pipe(pairs)]) for model in models)
    assert len(set(exact.argmax(1))) > 1
    assert (exact.argmax(1) == quick.argmax(1)).mean() >= 0.98
    # Equal numbers would mean that int8 never ran.
    assert 1e-5 < np.abs(exact - quick).mean() < 0.01


def test_a_module_from_your_own_loop_predicts_and_is_saved(trained, tmp_path):
    loaded = aspectgraph.load(trained)
    model = aspectgraph.Analyzer.from_module(loaded.module)
    model.save(tmp_path / "model")
    expected = [p.label for p in loaded.predict(TEXT, ["food", "service"])]
    for served in (model, aspectgraph.load(tmp_path / "model")):
        assert [p.label for p in served.predict(TEXT, ["food", "service"])] == expected


def test_a_prediction_as_a_dict_comes_through_json_unchanged(bundled):
    found = [p.to_dict() for p in bundled.predict(TEXT, [tuple(np.array([4, 8])), None])]
    assert json.loads(json.dumps(found)) == found
    assert [(one["aspect"], one["start"]) for one in found] == [("food", 4), ("NULL", None)]
    assert found[0]["evidence"][0] | {"weight": 1} == {"text": "good", "start": 12, "end": 16, "weight": 1}
