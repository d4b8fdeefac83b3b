import json
import multiprocessing
import os
import re
import shutil
import sys
from itertools import count, islice

import numpy as np
import pandas
import pytest

import aspectgraph
from aspectgraph.errors import InputError, ModelError, ResourceError, WorkerError
from aspectgraph.inference.workers import ordered_map
from aspectgraph.pipeline.locating import BUNDLED

TEXT = "The food is good but the service is slow."


def spans(predictions):
    return [(p.start, p.end) for p in predictions]


def test_the_bundled_model_on_the_papers_sentence(bundled):
    food, service = bundled.predict(TEXT, aspects=["food", "service"])
    assert bundled.predict(TEXT) == [food, service]
    assert [(p.label, p.evidence[0].text) for p in (food, service)] == [("positive", "good"), ("negative", "slow")]
    assert food.confidence == food.probabilities["positive"] and sum(food.probabilities.values()) == pytest.approx(1)
    assert [w.weight for w in food.evidence] == sorted((w.weight for w in food.evidence), reverse=True)
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 15_000_000


@pytest.mark.parametrize(("name", "least"), [("rest14", 0.78), ("laptop14", 0.68)])
def test_the_bundled_card_is_true_and_the_tagger_reaches_its_mark(bundled, public_data, name, least):
    scores = aspectgraph.evaluate(bundled, name)
    card = (BUNDLED / "README.md").read_text()
    [row] = [line.split("|") for line in card.splitlines() if line.startswith(f"| `{name}`")]
    [span_f1] = re.findall(rf"([\d.]+) on `{name}`", card)
    assert scores.span_f1 >= least
    assert (100 * scores.accuracy, 100 * scores.span_f1) == pytest.approx((float(row[4]), float(span_f1)), abs=0.4)


@pytest.mark.parametrize(
    ("text", "aspects", "expected"),
    [
        ("Tea was cold, then the tea was hot.", ["tea"], [(0, 3), (23, 26)]),
        ("Bright display, loud fan.", ["fan", "display"], [(21, 24), (7, 14)]),
        ("A fine WINE \n list.", ["wine list"], [(7, 18)]),
        ("🙂🙂 lens is sharp", ["lens"], [(3, 7)]),
        ("Nicestaff here.", [(4, 9)], [(4, 9)]),
        ("The price of rice and ice.", "ice", [(22, 25)]),
        ("Nice view.", ["parking", " "], []),
        ("Paid $3 for $T$ and [CLS] chips (C++).", ["chips", "c++"], [(26, 31), (33, 36)]),
        ("The chef’s cafe\u0301 is nice.", ["chef's café"], [(4, 16)]),
        ("这家的服务很好", ["服务"], [(3, 5)]),
        ("Soup", ["soup", "SOUP"], [(0, 4)]),
        ("Bad \ud800\0 soup " + "!" * 5000, ["soup"], [(7, 11)]),
        ("Awful.", [None], [(None, None)]),
        (" \n", ["soup"], []),
    ],
    ids=lambda value: ascii(value)[:25],
)
def test_awkward_texts(bundled, text, aspects, expected):
    found = bundled.predict(text, aspects)
    assert spans(found) == expected
    assert all(text[word.start : word.end] == word.text for p in found for word in p.evidence)


def test_more_awkward_cases_if_given(bundled):
    if not (path := os.environ.get("ASPECTGRAPH_TEST_CASES")):
        pytest.skip("set ASPECTGRAPH_TEST_CASES to a JSON Lines file of text, aspects and spans")
    for case in pandas.read_json(path, lines=True).to_dict("records"):
        assert spans(bundled.predict(case["text"], case["aspects"])) == list(map(tuple, case["spans"])), case


def test_a_long_review_is_judged_sentence_by_sentence(bundled):
    filler, last = "We had a wonderful walk in the park. " * 300, "The risotto was awful."
    [found], [alone] = bundled.predict(filler + last, ["risotto"]), bundled.predict(last, ["risotto"])
    assert (found.start, found.context, found.label) == (len(filler) + 4, (len(filler), len(filler + last)), "negative")
    assert found.probabilities == pytest.approx(alone.probabilities, abs=1e-5)
    assert spans(bundled.predict(filler + last))[-1] == (found.start, found.end)


def test_a_fragment_reaches_its_neighbour(bundled):
    bad, good = (bundled.predict(f"The pizza? {word}.", ["pizza"])[0] for word in ("Horrible", "Delicious"))
    assert (bad.label, bad.evidence[0].text) == ("negative", "Horrible") and good.context == (0, 21)
    assert (good.label, good.evidence[0].text) == ("positive", "Delicious")


def test_a_clause_without_a_verb_keeps_its_own_sentiment(bundled):
    found = bundled.predict("Lovely staff, but the soup was awful.", ["staff", "soup"])
    assert [p.label for p in found] == ["positive", "negative"]


def test_inflections_and_synonyms(bundled):
    text = "The prices are fair, the cost is low and the wine list is short."
    assert bundled.predict(text, ["price"]) == []
    assert spans(bundled.predict(text, ["price"], inflections=True)) == [(4, 10)]
    found = bundled.predict(text, {"price": ["cost"], "wine": ["wine list"]}, inflections=True)
    assert [(p.aspect, p.group) for p in found] == [("prices", "price"), ("cost", "price"), ("wine list", "wine")]


@pytest.mark.parametrize(
    ("text", "aspects", "message"),
    [
        (None, None, "must be a string"),
        (TEXT, [(4, 99)], "outside the text"),
        (TEXT, 7, "not a list"),
        ("x" * 1_000_001, None, "limit"),
        ("a " * 300, [(0, 599)], "limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_mistakes(bundled, text, aspects, message):
    with pytest.raises(InputError, match=message):
        bundled.predict(text, aspects)


def test_pipe_keeps_order_and_empty_texts(bundled):
    first, empty, third, asked = bundled.pipe(["Good tea.", "", "Good tea.", (TEXT, ["service"])])
    assert (spans(first), empty, spans(third), spans(asked)) == ([(5, 8)], [], [(5, 8)], [(25, 32)])
    with pytest.raises(InputError, match="Text 1: .*string"):
        list(bundled.pipe(["Good tea.", 5]))


@pytest.mark.parametrize("workers", [0, 2])
def test_pipe_streams_an_endless_input(bundled, workers):
    numbers = count()
    texts = (f"{n} good teas." for n in numbers)
    found = list(islice(bundled.pipe(texts, ["teas"], workers=workers), 1100))
    assert [p.start for [p] in found] == [len(str(n)) + 6 for n in range(1100)]
    assert next(numbers) <= 3500


def test_batch_size_changes_no_label(bundled, labelled_rows):
    pairs = [(text, [aspect]) for text, aspect, _ in labelled_rows[:80]]
    one, many = ([p for [p] in bundled.pipe(pairs, batch_size=size)] for size in (1, 256))
    assert [p.label for p in one] == [p.label for p in many]
    assert [p.confidence for p in one] == pytest.approx([p.confidence for p in many], abs=1e-5)


def test_int8_keeps_the_labels(bundled):
    exact, quick = bundled.predict(TEXT), aspectgraph.load(int8=True, device="cpu").predict(TEXT)
    assert [p.confidence for p in quick] == pytest.approx([p.confidence for p in exact], abs=0.02)
    assert [p.label for p in quick] == [p.label for p in exact]


def test_a_worker_that_dies_gives_an_error(bundled, monkeypatch):
    monkeypatch.setattr(bundled, "_judge", lambda *_: os._exit(9))
    with pytest.raises(WorkerError, match="worker process died"):
        list(bundled.pipe(["Good tea."] * 1500, workers=2))


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux alone.")
@pytest.mark.parametrize("size", [0, 12, 13])
def test_workers_are_replaced_before_they_grow(monkeypatch, size):
    monkeypatch.setattr("aspectgraph.inference.workers._ITEMS_PER_WORKER", 2)
    kept = []

    def task(item):
        kept.append(item)
        return item, len(kept)

    results = list(ordered_map(task, range(size), workers=2))
    assert [item for item, _ in results] == list(range(size))
    assert all(held <= 4 for _, held in results)
    assert not kept
    assert not multiprocessing.active_children()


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


def test_a_model_without_a_tagger_borrows_the_bundled_one(labelled, small, caplog):
    model = aspectgraph.train(labelled, epochs=1, **small)
    assert spans(model.predict(TEXT)) == [(4, 8), (25, 32)] and "bundled one finds" in caplog.text


def test_the_spacy_component_reuses_the_parse_and_is_saved(nlp, bundled, tmp_path, monkeypatch):
    import spacy

    expected = bundled.predict(TEXT)
    monkeypatch.setattr("aspectgraph.graphs.parsers.parsing.Parser._parse", None)
    nlp.add_pipe("aspectgraph")
    try:
        docs = [nlp(TEXT), *nlp.pipe([TEXT, ""])]
        nlp.to_disk(tmp_path / "pipeline")
    finally:
        nlp.remove_pipe("aspectgraph")
    assert len(docs.pop().spans["aspects"]) == 0
    docs += [spacy.load(tmp_path / "pipeline")(TEXT), spacy.tokens.Doc(nlp.vocab).from_bytes(docs[0].to_bytes())]
    for doc in docs:
        assert [(s.text, s.label_) for s in doc.spans["aspects"]] == [("food", "positive"), ("service", "negative")]
        assert [s._.confidence for s in doc.spans["aspects"]] == pytest.approx(
            [p.confidence for p in expected], abs=1e-5
        )


@pytest.mark.parametrize(("language", "message"), [("de", "language is 'de'"), ("en", "dependency labels")])
def test_the_spacy_component_warns_of_another_parser(language, message):
    import spacy

    pipeline = spacy.blank(language)
    pipeline.add_pipe("parser").add_label("sb" if language == "en" else "nsubj")
    with pytest.warns(UserWarning, match=message):
        pipeline.add_pipe("aspectgraph")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: edit_config(folder, format_version=2), "newer.*Upgrade"),
        (lambda folder: edit_config(folder, labels=["a", "b", "c"]), "damaged"),
        (lambda folder: edit_config(folder, settings={"gru_size": 3}), "damaged"),
        (lambda folder: (folder / "config.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "config.json").unlink(), "damaged"),
        (lambda folder: (folder / "vocabulary.json").write_text("[]"), "damaged"),
        (lambda folder: os.truncate(folder / "model.safetensors", 999), "damaged.*model.safetensors"),
        (shutil.rmtree, "not a saved model"),
    ],
)
def test_a_damaged_or_newer_folder(trained, tmp_path, harm, message):
    harm(folder := shutil.copytree(trained, tmp_path / "model"))
    with pytest.raises(ModelError, match=message):
        aspectgraph.load(folder)


def test_a_hub_model_loads_from_the_hubs_cache(trained, tmp_path, monkeypatch, offline):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ResourceError, match="hf://owner/name could not be fetched"):
        aspectgraph.load("hf://owner/name")
    shutil.copytree(trained, tmp_path / "models--owner--name" / "snapshots" / ("a" * 40))
    (tmp_path / "models--owner--name" / "refs").mkdir()
    (tmp_path / "models--owner--name" / "refs" / "main").write_text("a" * 40)
    assert aspectgraph.load("hf://owner/name").predict(TEXT) == aspectgraph.load(trained).predict(TEXT)
