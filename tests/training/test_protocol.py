"""The settings with which a paper's protocol is followed: random batches, all the data, and frequent validation."""

import numpy as np
import pytest
import torch
from runs import HEADER, records, weights
from samples import write_csv

import aspectgraph
from aspectgraph.datasets.splits import sentence_key
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.training.data import Loader, training_data
from aspectgraph.training.distributed import World
from aspectgraph.training.settings import TrainConfig
from aspectgraph.training.trainer import Task, Trainer


def batches_of(batching):
    module, seen = torch.nn.Linear(1, 1), []

    def loss(batch):
        seen.append(batch)
        return module.bias.sum()

    task = Task("test", module, np.repeat([5, 50], [20, 23]), np.arange(43), loss, dict)
    Trainer(task, TrainConfig(batch_size=10, batching=batching), World(torch.device("cpu")), 0).epoch(0)
    return seen


def test_random_batches_hold_each_graph_once_and_mix_the_lengths():
    def mixed(batches):
        return sum(batch.min() < 20 <= batch.max() for batch in batches)

    random = batches_of("random")
    assert sorted(np.concatenate(random)) == list(range(43))
    assert [len(batch) for batch in random] == [10, 10, 10, 10, 3]
    assert mixed(random) >= 4
    assert mixed(batches_of("length")) == 1


def test_validating_often_changes_no_step(labelled, small, tmp_path):
    for name, every in (("usual", 0), ("often", 3)):
        aspectgraph.train(labelled, out=tmp_path / name, epochs=2, validate_every=every, device="cpu", **small)
    usual, often = (records(tmp_path / name / "metrics.jsonl") for name in ("usual", "often"))
    assert [(line["epoch"], line["step"]) for line in often] == [(1, 3), (1, 6), (1, 7), (2, 9), (2, 12), (2, 14)]
    assert [often[i]["val_loss"] for i in (2, 5)] == [line["val_loss"] for line in usual]
    assert [often[i]["loss"] for i in (2, 5)] == pytest.approx([line["loss"] for line in usual])


def test_weights_from_within_an_epoch_are_kept_and_patience_counts_epochs():
    module, scores = torch.nn.Linear(1, 1), iter([0.1, 0.9, *[0.2] * 99])
    biases = []

    def validate():
        biases.append(module.bias.item())
        return {"val_accuracy": next(scores)}

    task = Task("test", module, np.ones(10), np.arange(10), lambda _: module.bias.sum(), validate)
    config = TrainConfig(batch_size=1, validate_every=2, patience=2)
    history = Trainer(task, config, World(torch.device("cpu")), 0).fit(None)
    assert module.bias.item() == biases[1]
    assert [line["step"] for line in history] == list(range(2, 31, 2))


def test_a_resumed_run_with_all_three_ends_with_the_same_weights(labelled, labelled_rows, small, tmp_path):
    validation = write_csv(tmp_path / "val.csv", HEADER, labelled_rows[:20])
    settings = small | {"epochs": 3, "validate_every": 4, "batching": "random", "fit_all": True, "device": "cpu"}

    def stop(record):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        aspectgraph.train(labelled, out=tmp_path / "broken", validation=validation, on_epoch=stop, **settings)
    for name in ("broken", "whole"):
        aspectgraph.train(labelled, out=tmp_path / name, validation=validation, resume=True, **settings)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_fitting_all_keeps_the_last_epoch_and_reports_no_validation(labelled, labelled_rows, small, tmp_path):
    folder = tmp_path / "model"
    model = aspectgraph.train(labelled, out=folder, epochs=3, patience=1, fit_all=True, **small)
    training = model.pipeline.training
    assert (training["fit_aspects"], training["epoch"], training["validation"]) == (len(labelled_rows), 3, {})
    assert model.pipeline.temperature == 1
    assert "the last epoch was kept" in (folder / "README.md").read_text()


@pytest.mark.slow
def test_fitting_all_in_fine_tuning_and_in_the_taggers_stage(trained, labelled, tmp_path):
    model = aspectgraph.train(labelled, out=tmp_path / "m", from_=trained, epochs=1, fit_all=True, tagger=True)
    assert model.pipeline.training["epoch"] == 1
    assert [line["stage"] for line in records(tmp_path / "m" / "metrics.jsonl")] == ["classifier", *["tagger"] * 5]


def test_fitting_all_of_several_datasets_still_leaves_out_their_test_sentences(public_data, monkeypatch):
    monkeypatch.setattr(Loader, "parsed", Loader.read)
    loader, names = Loader(Parser()), ["rest14", "rest16"]
    train, test = ({sentence_key(e.text) for n in names for e in loader.read(n, split)} for split in ("train", "test"))
    assert train & test
    assert {sentence_key(e.text) for e in training_data(loader, names, fit_all=True).fit} == train - test
