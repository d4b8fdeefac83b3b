"""Steps on fixed shapes equal eager ones: as they are on a CPU, and replayed as CUDA graphs on a GPU."""

import copy
import gc
import sys
import weakref

import numpy as np
import pytest
import torch
from forests import CASES, small_model
from torch.testing import assert_close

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
CUDA = torch.device("cuda")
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


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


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
    # In training, cuDNN's GRU multiplies in TF32.
    tolerance = 3e-4 if device.type == "cpu" or "pretend_gpu" in sys.modules else 1e-2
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


@pytest.mark.cuda
@pytest.mark.parametrize("fault", ["bakes in the graphs", "bakes in the rate"])
def test_a_faulty_replay_is_undone_and_said_once(fault, monkeypatch, caplog):
    (ours, eager), loss, first = trainers(CUDA), FixedShapeLoss.__call__, []

    def faulty(self, graphs, counts, width):
        first[:] = first or [graphs.clone()]
        return loss(self, first[0], counts, width)

    if fault == "bakes in the rate":
        update = ours.update
        monkeypatch.setattr(
            ours, "update", lambda loss, rates: update(loss, [0.0] * 3 if torch.is_tensor(rates[0]) else rates)
        )
    else:
        monkeypatch.setattr(FixedShapeLoss, "__call__", faulty)
    assert_alike(ours, eager, CUDA)
    assert ours.replayer.failed
    assert caplog.text.count("goes on step by step") == 1


@pytest.mark.cuda
def test_a_finished_trainer_frees_its_graphs_without_the_collector():
    trainer, _ = trainers(CUDA)
    trainer.train_on(PLAN[:1])
    replayer = weakref.ref(trainer.replayer)
    gc.disable()
    try:
        del trainer
        assert replayer() is None
    finally:
        gc.enable()


@pytest.mark.cuda
def test_a_trainer_that_is_garbage_does_not_spoil_a_later_capture(monkeypatch):
    (old, _), (ours, _), loss = trainers(CUDA), trainers(CUDA), FixedShapeLoss.__call__
    old.train_on(PLAN[:1])
    old.cycle, kept = old, [old]
    del old

    def collecting(*arguments):
        if torch.cuda.is_current_stream_capturing():
            kept.clear()
            if gc.isenabled():  # A collection can then start at any moment.
                gc.collect()
        return loss(*arguments)

    monkeypatch.setattr(FixedShapeLoss, "__call__", collecting)
    ours.train_on(PLAN[:1])
    assert not kept
    assert not ours.replayer.failed


@pytest.mark.cuda
def test_training_with_dropout_goes_on_after_a_capture_fails(monkeypatch, caplog):
    (ours, _), loss = trainers(CUDA, dropout=True), FixedShapeLoss.__call__

    def reading(self, graphs, counts, width):
        return loss(self, graphs + int(counts[0]) - 1, counts, width)

    monkeypatch.setattr(FixedShapeLoss, "__call__", reading)
    assert ours.train_on(PLAN).isfinite()
    assert ours.steps == len(PLAN)
    assert caplog.text.count("goes on step by step") == 1


@pytest.mark.parametrize(
    ("kind", "training"), [(CDT, {}), (RepWalk, {"deterministic": True}), (RepWalk, {"optimizer": "adamax"})]
)
def test_what_cannot_be_replayed_stays_eager(kind, training, caplog):
    ours, _ = trainers(torch.device("cpu"), kind, **training)
    assert ours.replayer is None
    assert "without fixed shapes" in caplog.text
