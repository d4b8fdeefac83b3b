"""The GPU's path. On the meta device, a read back to the host raises, and so does mixing in a CPU tensor."""

import copy

import numpy as np
import pytest
import torch
from forests import FOOD, sample_store, small_model
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch_geometric.data import Batch

import aspectgraph
from aspectgraph.devices import choose_device
from aspectgraph.errors import InputError
from aspectgraph.models import RepWalk, RepWalkPooling
from aspectgraph.models.execution import inference_batch_size, logits_of
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.pipeline.folder import load_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.training.settings import TrainConfig

GRAPHS = np.arange(5)
each_model = pytest.mark.parametrize("on_bert", [False, True])
each_head = pytest.mark.parametrize("kind", ARCHITECTURES.values())


@pytest.fixture
def made(kind, on_bert, tiny_bert):
    vocabulary, store = sample_store()
    return small_model(kind, vocabulary, **({"encoder": tiny_bert} if on_bert else {})), store


@pytest.fixture
def torchs_own_sums(monkeypatch):
    """torch-scatter has kernels for the CPU and CUDA, but none for `meta`. The `cuda` tests do run with it."""
    monkeypatch.setattr("torch_geometric.typing.WITH_TORCH_SCATTER", False)


def step(model, optimizer, batch):
    optimizer.zero_grad()
    (loss := model.loss(batch)).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


class Watch(TorchDispatchMode):
    """Counts operations and copies from the host, and lists any that compute on the CPU or index with a CPU tensor."""

    def __init__(self):
        super().__init__()
        self.operations, self.copies, self.on_host = 0, 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t) and t.dim()]
        on_host = [t for t in tensors if t.is_cpu]
        if any(t.is_floating_point() for t in on_host) or 0 < len(on_host) < len(tensors):
            self.on_host.append(operation)
        result = operation(*args, **(kwargs or {}))
        on_device = any(torch.is_tensor(t) and t.is_meta for t in tree_leaves(result))
        self.operations += on_device and not operation.is_view
        self.copies += bool(on_host) and on_device
        return result


@each_model
@each_head
def test_a_step_reads_nothing_back_and_copies_only_a_transformers_pieces(made, on_bert, torchs_own_sums):
    model, batches = made[0].to("meta"), made[1].to("meta").batches([GRAPHS, GRAPHS[1:3]])
    with Watch() as watch:
        model.loss(next(batches)).backward()
        with torch.no_grad():
            assert model.eval()(next(batches)).shape == (2, 3)
    assert (watch.on_host, watch.copies) == ([], 4 * on_bert)


def test_repwalks_forward_pass_is_few_operations(torchs_own_sums):
    vocabulary, store = sample_store()
    model, batches = small_model(RepWalk, vocabulary).to("meta"), store.to("meta").batches([GRAPHS])
    # One call of cuDNN's stands for the many operations that the GRU takes on `meta`.
    model.encoder.gru.layers[0].forward = lambda packed: [packed._replace(data=packed.data[:, :8])]
    with Watch() as watch:
        model.loss(next(batches))
    assert watch.operations <= 165


@each_head
@pytest.mark.parametrize("on_bert", [False])
def test_the_checks_of_a_collated_or_edited_batch_read_nothing_in_training(made, torchs_own_sums):
    model, store = made[0].to("meta"), made[1]
    collated, edited = Batch.from_data_list(store.batch(GRAPHS).to_data_list()), store.batch(GRAPHS).to("meta")
    edited.edge_index, edited.edge_type = edited.edge_index[:, 2:], edited.edge_type[2:]
    # A term that is read apart needs its length on the host.
    for batch in [edited] + [collated.to("meta")] * (not model.config.term_apart):
        assert model.loss(batch).is_meta
    assert model.eval()(store.batch(GRAPHS).to("meta")).is_meta


def test_pooling_reads_nothing_when_it_is_given_the_sizes():
    x, edges, batch = (torch.zeros(*shape, device="meta") for shape in ((6, 4), (2, 9), (6,)))
    pool = RepWalkPooling(4).to("meta")
    assert pool(x, edges.long(), None, batch.bool(), batch.long(), max_depth=3, dim_size=2).shape == (2, 4)


@pytest.mark.cuda
@each_model
@each_head
def test_cuda_gives_the_cpus_logits_and_gradients_in_eval_mode(made, gpu):
    (model, store), results = made, []
    for device in ("cpu", gpu):
        moved, batch = copy.deepcopy(model).eval().to(device), store.to(device).batch(GRAPHS)
        results.append([moved(batch), *torch.autograd.grad(moved.loss(batch), list(moved.parameters()))])
    assert_close(*results, check_device=False, atol=2e-3, rtol=2e-2)
    assert_close(logits_of(moved, store.to(gpu)), results[0][0], atol=0.05, rtol=0.05)


@pytest.mark.cuda
def test_cuda_gives_the_cpus_targets_and_labels_from_token_ids(shipped_name, gpu):
    model, results = load_pipeline(BUNDLED_MODELS[shipped_name]).finder.eval(), []
    ids = model.encoder.tokenize([FOOD.words, ["Lovely", "staff", "."]])
    for device in ("cpu", gpu):
        targets, trace = model.to(device)(ids)
        results.append([targets.tolist(), trace.logits.argmax(1).tolist()])
    assert results[0] == results[1]
    assert len(results[0][0]) >= 3


@pytest.mark.cuda
@each_model
@each_head
def test_a_cuda_step_never_synchronises(made):
    model, store = made[0].cuda(), made[1].to("cuda")
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    step(model, optimizer, store.batch(GRAPHS))
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = step(model, optimizer, store.batch(GRAPHS))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.cuda
@each_head
@pytest.mark.parametrize("on_bert", [False])
def test_a_cuda_graph_captures_a_step(made):
    model, batch = made[0].cuda().eval(), made[1].to("cuda").batch(GRAPHS)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, capturable=True)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        first = [step(model, optimizer, batch) for _ in range(3)][0]
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = step(model, optimizer, batch)
    for _ in range(30):
        graph.replay()
    assert loss < first


@pytest.mark.cuda
@pytest.mark.parametrize("mode", ["deterministic", "compile"])
def test_cuda_training_learns_from_ready_parses(mode, gpu, tmp_path, monkeypatch):
    if mode == "compile" and gpu.type == "cpu":
        pytest.skip("on a CPU, this needs a C++ compiler and minutes")
    from aspectgraph.graphs import Aspect, Example
    from aspectgraph.graphs.parsers.parser import Parser
    from aspectgraph.training.data import TrainingData
    from aspectgraph.training.run import Run

    examples = [Example(FOOD.text, (Aspect((4, 8), "positive"), Aspect((25, 34), "negative")), FOOD)] * 64
    parser = Parser()
    monkeypatch.setattr(Parser, "meta", {"version": "0", "lang": "en"})  # So spaCy need not be installed.
    run = Run(
        RepWalk, {"vectors": None}, TrainConfig(epochs=8, **{mode: True}), TrainingData(examples, examples, {}), parser
    )
    run.train_and_save(tmp_path / "model", gpu, resume=False, overwrite=False)
    assert aspectgraph.load(tmp_path / "model", device="cpu").pipeline.training["validation"]["val_accuracy"] == 1


def test_running_out_of_memory_halves_the_batch_and_goes_on(monkeypatch):
    vocabulary, store = sample_store()
    model, sizes = small_model(RepWalk, vocabulary), []
    expected, trace = logits_of(model, store), model.trace

    def cramped(batch):
        sizes.append(batch.num_graphs)
        if batch.num_graphs > 2:
            raise torch.OutOfMemoryError
        return trace(batch)

    monkeypatch.setattr(model, "trace", cramped)
    assert_close(logits_of(model, store), expected)
    assert sizes == [5, 3, 2, 1, 1, 1]


def test_a_gpus_batch_fits_its_free_memory(monkeypatch):
    model = RepWalk(sample_store()[0], vectors=None)
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    sizes = []
    for gigabytes in (78, 4):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=gigabytes * 2**30: (free, free))
        sizes.append(inference_batch_size(model, torch.device("cuda")))
    assert sizes == [32_768, 2330]


def test_auto_passes_over_a_gpu_that_does_not_work_and_mps_is_refused(monkeypatch, caplog):
    def ones(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device().type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(InputError, match='device="cpu"'):
        choose_device("mps")
