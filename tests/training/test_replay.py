"""Replayed steps equal eager ones. Without a GPU, a tape of the step's operations stands in for the CUDA graph."""

import copy
import json

import numpy as np
import pytest
import tape
import torch
from forests import CASES, small_model
from torch.testing import assert_close

import aspectgraph
from aspectgraph.graphs import Parse, Vocabulary
from aspectgraph.graphs.contexts import contexts_of
from aspectgraph.graphs.store import GraphStore
from aspectgraph.models import CDT, SAGCN, RepWalk
from aspectgraph.models.fixed_shapes import FixedShapeLoss
from aspectgraph.training.distributed import World
from aspectgraph.training.settings import TrainConfig
from aspectgraph.training.tasks import Labelled, classifier_task
from aspectgraph.training.trainer import Trainer

LONGEST = Parse(["the", "food", "is", "good"] * 10, range(-1, 39), ["dep"] * 40, ["NN"] * 40)
GRAPHS = [*CASES, (LONGEST, (4, 8), "positive"), (LONGEST, (13, 17), "neutral")]
# The one-word sentence, a NULL target, the longest sentence, and a short batch. Each width is met with other graphs.
PLAN = [np.array(batch) for batch in ([0, 1, 2], [3, 4, 1], [5, 0, 6], [1], [2, 4, 0], [6, 3], [4, 1, 3])]
MODELS = {
    "repwalk": (RepWalk, {}),
    "repwalk with every extra": (
        RepWalk,
        {"gru_layers": 2, "read_aspect": True, "opinion_weight": 1, "beta_offset": 2},
    ),
    "repwalk without a graph": (RepWalk, {"use_graph": False, "use_tags": False}),
    "repwalk on bert": (RepWalk, {"encoder": "bert"}),
    "sagcn": (SAGCN, {}),
    "sagcn on bert": (SAGCN, {"encoder": "bert"}),
}


@pytest.fixture(params=["tape", pytest.param("gpu", marks=pytest.mark.cuda)])
def device(request, monkeypatch, gpu):
    device = torch.device("cpu") if request.param == "tape" else gpu
    if device.type == "cpu":  # `make gpu-check` rehearses with the CPU in the GPU's place.
        monkeypatch.setattr("aspectgraph.training.replay.capture", tape.capture)
    return device


def trainers(device, kind=RepWalk, settings=(), dropout=False, **training):
    """A trainer on fixed shapes and an eager one, from the same weights."""
    vocabulary = Vocabulary().add(parse for parse, _, _ in GRAPHS)
    contexts = [contexts_of(parse, [span])[0] for parse, span, _ in GRAPHS]
    store = GraphStore(contexts, vocabulary, [label for *_, label in GRAPHS], opinions=[[(12, 16)]] * len(GRAPHS))
    model, world = small_model(kind, vocabulary, **dict(settings)).to(device), World(device)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Dropout) and not dropout:
            layer.p = 0.0
    shared = {"batch_size": 3, "epochs": 3, "schedule": "linear", "clip": 0.5, "lr": 0.01, "encoder_lr": 0.003}
    for fixed in (True, False):
        config = TrainConfig(**shared | training, precision="float32", average=0.6, fixed_shapes=fixed)
        task = classifier_task(copy.deepcopy(model), store.to(device), Labelled(store, store.tensors["y"], []), world)
        yield Trainer(task, config, world, seed=0)


def assert_alike(ours, eager, device):
    tolerance = 3e-4 if device.type == "cpu" else 1e-2  # cuDNN's GRU multiplies in TF32.
    for batch in PLAN:
        assert_close(ours.train_on([batch]), eager.train_on([batch]), atol=tolerance, rtol=tolerance)
    # Adam moves a weight whose gradient is only rounding, as an attention's key bias, a full step either way.
    for theirs, own in ((eager.learned, ours.learned), (eager.averaged, ours.averaged)):
        kept = [name for name in theirs if not name.endswith("key.bias")]
        assert_close([own[name] for name in kept], [theirs[name] for name in kept], atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(("kind", "settings"), MODELS.values(), ids=MODELS)
def test_a_replay_on_other_batches_gives_the_eager_losses_and_weights(kind, settings, device, tiny_bert):
    ours, eager = trainers(device, kind, settings | ({"encoder": tiny_bert} if "encoder" in settings else {}))
    assert_alike(ours, eager, device)
    assert not ours.replayer.failed
    assert 1 < len(ours.replayer._steps) <= 3
    assert eager.replayer is None


def test_each_replay_draws_new_dropout(device):
    ours, _ = trainers(device, dropout=True, lr=0.0)
    assert len({ours.train_on(PLAN[:1]).item() for _ in range(4)}) == 4
    assert not ours.replayer.failed


@pytest.mark.parametrize("fault", ["reads", "bakes in the graphs", "bakes in the rate"])
def test_a_faulty_replay_is_undone_and_said_once(fault, device, monkeypatch, caplog):
    (ours, eager), loss, first = trainers(device), FixedShapeLoss.__call__, []

    def faulty(self, graphs, counts, width):
        first[:] = first or [graphs.clone()]
        return loss(self, graphs + int(counts[0]) - 1 if fault == "reads" else first[0], counts, width)

    if fault == "reads" and device.type == "cuda":
        pytest.skip("a failed capture may spoil the device for the other tests")
    if fault == "bakes in the rate":
        update = ours.update
        monkeypatch.setattr(
            ours, "update", lambda loss, rates: update(loss, [0.0] * 3 if torch.is_tensor(rates[0]) else rates)
        )
    else:
        monkeypatch.setattr(FixedShapeLoss, "__call__", faulty)
    assert_alike(ours, eager, device)
    assert ours.replayer.failed
    assert caplog.text.count("goes on step by step") == 1


@pytest.mark.parametrize(
    ("kind", "training"), [(CDT, {}), (RepWalk, {"deterministic": True}), (RepWalk, {"optimizer": "adamax"})]
)
def test_what_cannot_be_replayed_stays_eager(kind, training, caplog):
    ours, _ = trainers(torch.device("cpu"), kind, **training)
    assert ours.replayer is None
    assert "without fixed shapes" in caplog.text


@pytest.mark.slow
def test_a_replayed_run_that_is_resumed_ends_as_an_unbroken_one(labelled, small, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("aspectgraph.training.replay.capture", tape.capture)
    settings = small | {"epochs": 3, "fixed_shapes": True, "schedule": "linear", "device": "cpu"}

    def stop(record):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        aspectgraph.train(labelled, out=tmp_path / "resumed", on_epoch=stop, **settings)
    for name in ("resumed", "unbroken"):
        aspectgraph.train(labelled, out=tmp_path / name, resume=name == "resumed", **settings)
    sums = {
        json.loads((tmp_path / name / "config.json").read_text())["weights_sha256"] for name in ("resumed", "unbroken")
    }
    assert len(sums) == 1
    assert "Training goes on" not in caplog.text
