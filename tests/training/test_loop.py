import numpy as np
import pytest
import torch
from runs import HEADER, records
from samples import write_csv

import aspectgraph
from aspectgraph.training.distributed import World
from aspectgraph.training.settings import TrainConfig
from aspectgraph.training.trainer import Task, Trainer


def test_it_stops_early_and_keeps_the_best_epoch(labelled, labelled_rows, small, tmp_path):
    # These validation labels contradict the training data, so learning only does harm.
    opposite = {"positive": "negative", "negative": "positive", "neutral": "positive"}
    val = write_csv(tmp_path / "val.csv", HEADER, [(t, a, opposite[label]) for t, a, label in labelled_rows[:40]])
    model = aspectgraph.train(labelled, out=tmp_path / "m", validation=val, patience=3, **small)
    log = records(tmp_path / "m" / "metrics.jsonl")
    best = min(log, key=lambda record: record["val_loss"])
    assert len(log) == best["epoch"] + 3 < 30
    assert aspectgraph.evaluate(model, val).accuracy == pytest.approx(best["val_accuracy"]) != log[-1]["val_accuracy"]


def trainer_of(**settings):
    module = torch.nn.ModuleDict({"head": torch.nn.Linear(1, 1), "transformer": torch.nn.Linear(1, 1)})
    task = Task("test", module, np.ones(10), np.arange(10), lambda _: sum(map(torch.sum, module.parameters())), dict)
    return Trainer(task, TrainConfig(batch_size=1, **settings), World(torch.device("cpu")), 0)


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "adamax"])
def test_each_optimizer_gives_a_transformer_its_own_rate(optimizer):
    trainer = trainer_of(optimizer=optimizer, lr=0.5, encoder_lr=0.01, weight_decay=0)
    before = {name: p.item() for name, p in trainer.learned.items()}
    trainer.train_on([np.array([0])])
    assert type(trainer.optimizer).__name__.lower() == optimizer
    moved = {name: before[name] - p.item() for name, p in trainer.learned.items() if "bias" in name}
    assert moved == pytest.approx(
        {"head.bias": 0.05, "transformer.bias": 0.001}, rel=1e-3
    )  # A tenth, while warming up.


def test_the_linear_schedule_and_the_average_by_hand():
    trainer, rates = trainer_of(schedule="linear", epochs=2, lr=1.0, average=0.5), []
    expected = 0.0
    for step in range(20):
        trainer.train_on([np.array([0])])
        rates.append(trainer.optimizer.param_groups[0]["lr"])
        expected += max(0.5, 3 / (3 + step)) * (trainer.learned["head.bias"].item() - expected)
    assert rates[:3] + rates[-1:] == pytest.approx([0.25, 0.75, 17.5 / 18, 0.5 / 18])
    assert trainer.averaged["head.bias"].item() == pytest.approx(expected, rel=1e-5)
