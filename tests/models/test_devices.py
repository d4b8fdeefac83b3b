"""The GPU's path. On the meta device, a read back to the host raises, and so does mixing in a CPU tensor."""

import copy

import numpy as np
import pytest
import torch
from forests import FOOD, TWO_ROOTS
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import aspectgraph
from aspectgraph.graphs import Vocabulary
from aspectgraph.graphs.contexts import contexts_of
from aspectgraph.graphs.store import GraphStore
from aspectgraph.models import SAGCN, PairClassifier, RepWalk
from aspectgraph.training.distributed import Team
from aspectgraph.training.loop import Task, Trainer
from aspectgraph.training.settings import TrainConfig

GRAPHS = np.arange(3)
each_model = pytest.mark.parametrize("on_bert", [False, True])
each_head = pytest.mark.parametrize("kind", [RepWalk, SAGCN, PairClassifier])


@pytest.fixture
def made(kind, on_bert, tiny_bert):
    vocabulary = Vocabulary().add([FOOD, TWO_ROOTS])
    contexts = contexts_of(FOOD, [(4, 8), (25, 34)]) + contexts_of(TWO_ROOTS, [None])
    settings = {"encoder": tiny_bert} if on_bert else {"encoder": "gru", "vectors": None, "gru_size": 8}
    return kind(vocabulary, **settings), GraphStore(contexts, vocabulary, vocabulary.label_names)


def step(model, store, **settings):
    task = Task("test", model, store.lengths, store.sentence, lambda graphs: model.loss(store.batch(graphs)), dict)
    trainer = Trainer(task, TrainConfig(clip=1.0, **settings), Team(store.device), 0)
    return lambda: trainer.step(GRAPHS, 0)


class HostWork(TorchDispatchMode):
    """Lists the operations that compute with floating-point arrays on the CPU, or index with a CPU tensor."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t) and t.dim()]
        on_host = [t for t in tensors if t.is_cpu]
        if any(t.is_floating_point() for t in on_host) or 0 < len(on_host) < len(tensors):
            self.found.append(operation)
        return operation(*args, **(kwargs or {}))


@each_model
@each_head
def test_a_step_reads_nothing_back_and_leaves_nothing_on_the_host(made):
    model, store = made[0].to("meta"), made[1].to("meta")
    assert all(value.is_meta for _, value in store.batch(GRAPHS).items() if torch.is_tensor(value))
    run = step(model, store)
    with HostWork() as watch:
        assert run().is_meta
        with torch.no_grad():
            assert model.eval()(store.batch(GRAPHS)).shape == (3, 3)
    assert watch.found == []


@pytest.mark.cuda
@each_model
@each_head
def test_cuda_gives_the_cpus_logits_and_gradients(made):
    model, store = made
    for module in model.train().modules():  # cuDNN's backward pass needs training mode.
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    results = []
    for device in ("cpu", "cuda"):
        moved, batch = copy.deepcopy(model).to(device), store.to(device).batch(GRAPHS)
        results.append([moved(batch), *torch.autograd.grad(moved.loss(batch), list(moved.parameters()))])
    assert_close(*results, check_device=False, atol=2e-3, rtol=2e-2)


@pytest.mark.cuda
@each_model
@each_head
def test_a_cuda_step_never_synchronises(made):
    run = step(made[0].cuda(), made[1].to("cuda"))
    run()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = run()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.cuda
@pytest.mark.parametrize("mode", ["deterministic", "compile"])
def test_cuda_training_learns_from_ready_parses(mode, tmp_path):
    from aspectgraph.graphs import Aspect, Example
    from aspectgraph.graphs.parsers.parsing import Parser
    from aspectgraph.training.data import TrainingData
    from aspectgraph.training.run import Run

    examples = [Example(FOOD.text, (Aspect((4, 8), "positive"), Aspect((25, 34), "negative")), FOOD)] * 64
    parser = Parser()
    parser.meta = {"version": "0", "lang": "en"}  # Nothing is parsed, so spaCy need not be installed.
    run = Run(
        RepWalk, {"vectors": None}, TrainConfig(epochs=8, **{mode: True}), TrainingData(examples, examples, {}), parser
    )
    run.finish(tmp_path / "model", "cuda", resume=False, overwrite=False)
    assert aspectgraph.load(tmp_path / "model", device="cpu").pipeline.training["validation"]["val_accuracy"] == 1
