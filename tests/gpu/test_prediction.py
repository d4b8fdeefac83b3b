"""Both engines on a GPU, alone and with forked workers beside it."""

import numpy as np
import pytest
import torch
from samples import write_csv

import aspectgraph
from aspectgraph.graphs.samplers import plan_bounded_batches
from aspectgraph.models.execution import inference_batch_size

pytest.importorskip("spacy")
pytestmark = pytest.mark.cuda
TEXTS = ["The food is good but the service is awful.", "The pizza? Awful.", "", "I had the pizza. It was great."]
# Enough for workers to be started.
MANY = [f"The food is {'good' if number % 2 else 'awful'} {number}" for number in range(1100)]


def said(results):
    return [[(found.start, found.end, found.label) for found in predictions] for predictions in results]


def unchanged(graph):
    return graph


@pytest.fixture(params=["one pass", "spaCy"])
def source(request):
    return "bundled-fast" if request.param == "one pass" else request.getfixturevalue("trained")


def test_the_bundled_models_say_what_they_do_on_a_cpu(shipped, shipped_name):
    model = aspectgraph.load(shipped_name)
    assert model.device.type == "cuda"
    assert said(model.pipe(TEXTS, implicit=True)) == said(shipped.pipe(TEXTS, implicit=True))


@pytest.mark.parametrize("workers", [0, 2])
def test_each_engine_says_what_it_does_on_a_cpu(source, workers):
    texts = TEXTS + MANY * bool(workers)
    found, expected = (aspectgraph.load(source, device=name).pipe(texts, workers=workers) for name in ("cuda", "cpu"))
    assert said(found) == said(expected)


def test_the_command_has_workers_beside_the_gpu(cli, tmp_path):
    write_csv(tmp_path / "in.csv", ["text"], [[text] for text in MANY])
    rows = cli("predict", "in.csv", "--model", "bundled-fast", "--aspects", "food", "--workers", 2).rows
    assert [row["text"] for row in rows] == MANY
    assert [row["prediction"] for row in rows] == ["negative", "positive"] * (len(MANY) // 2)


def test_a_bundled_model_that_was_tuned_with_a_pre_transform_has_workers(labelled_rows, tmp_path):
    rows = write_csv(tmp_path / "rows.csv", ["text", "aspect", "label"], labelled_rows[:40])
    model = aspectgraph.train(rows, from_="bundled-fast", pre_transform=unchanged, epochs=1, device="cuda")
    found = said(model.pipe(MANY, ["food"], workers=2))
    assert len(found) == len(MANY)
    assert found[-2:] == [[(4, 8, "negative")], [(4, 8, "positive")]]


def test_a_batch_of_the_fast_model_waits_for_the_device_ten_times_at_most(pretend):
    model = aspectgraph.load("bundled-fast", device="cuda")
    pretend.syncs.clear()
    list(model.pipe([f"{TEXTS[0][:-1]} {number} times." for number in range(50)], implicit=True, workers=0))
    assert pretend.syncs.total() <= 10, pretend.syncs


def test_short_sentences_dont_make_a_batch_of_more_than_32768_graphs(fast):
    size = inference_batch_size(fast.module, torch.device("cuda"))
    assert max(map(len, plan_bounded_batches(np.ones(140_000, int), size))) <= 32_768
