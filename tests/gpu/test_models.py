"""The models on a GPU: the CPU's results, with no waiting for the device."""

import copy
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from forests import FOOD, sample_store, small_model
from torch.testing import assert_close
from torch_geometric.data import Batch

from aspectgraph.models import ASGCN, RepWalk, RepWalkPooling
from aspectgraph.models.execution import logits_of
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.pipeline.folder import load_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS

GRAPHS = np.arange(5)
pytestmark = pytest.mark.cuda
each_encoder = pytest.mark.parametrize("on_bert", [False, True])
each_head = pytest.mark.parametrize("kind", ARCHITECTURES.values())


@pytest.fixture
def made(kind, on_bert, tiny_bert):
    vocabulary, store = sample_store()
    return small_model(kind, vocabulary, **({"encoder": tiny_bert} if on_bert else {})), store


@contextmanager
def refusing_syncs():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@each_encoder
@each_head
def test_a_gpu_gives_the_cpus_logits_and_gradients_in_eval_mode(made):
    (model, store), results = made, []
    for device in ("cpu", "cuda"):
        moved, batch = copy.deepcopy(model).eval().to(device), store.to(device).batch(GRAPHS)
        results.append([moved(batch), *torch.autograd.grad(moved.loss(batch), list(moved.parameters()))])
    assert_close(*results, check_device=False, atol=2e-3, rtol=2e-2)
    assert_close(logits_of(moved, store.to("cuda")), results[0][0], atol=0.05, rtol=0.05)


def test_a_gpu_gives_the_cpus_targets_and_labels_from_token_ids(shipped_name):
    model, results = load_pipeline(BUNDLED_MODELS[shipped_name]).finder.eval(), []
    ids = model.encoder.tokenize([FOOD.words, ["Lovely", "staff", "."]])
    for device in ("cpu", "cuda"):
        targets, trace = model.to(device)(ids)
        results.append([targets.tolist(), trace.logits.argmax(1).tolist()])
    assert results[0] == results[1]
    assert len(results[0][0]) >= 3


@each_encoder
@each_head
def test_neither_a_step_nor_a_forward_pass_waits_for_the_device(made):
    model, store = made[0].cuda(), made[1].to("cuda")
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    with refusing_syncs():
        (loss := model.loss(store.batch(GRAPHS))).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(store.batch(GRAPHS[1:3]))
    assert loss.isfinite()
    assert logits.shape == (2, 3)


@each_head
@pytest.mark.parametrize("on_bert", [False])
def test_the_checks_of_a_collated_or_edited_batch_dont_wait_in_training(made):
    model, store = made[0].cuda(), made[1]
    collated, edited = Batch.from_data_list(store.batch(GRAPHS).to_data_list()), store.batch(GRAPHS).to("cuda")
    edited.edge_index, edited.edge_type = edited.edge_index[:, 2:], edited.edge_type[2:]
    # A term that is read apart needs its length on the host.
    for batch in [edited] + [collated.to("cuda")] * (not model.config.term_apart):
        with refusing_syncs():
            assert model.loss(batch).is_cuda


def test_pooling_doesnt_wait_when_it_is_given_the_sizes():
    x, edges, batch = torch.randn(4, 4), torch.tensor([[0, 2], [1, 3]]), torch.tensor([0, 0, 1, 1])
    pool, x, edges, batch = (part.cuda() for part in (RepWalkPooling(4), x, edges, batch))
    with refusing_syncs():
        assert pool(x, edges, None, batch < 0, batch, max_depth=3, dim_size=2).shape == (2, 4)


@each_head
@pytest.mark.parametrize("on_bert", [False])
def test_a_users_own_cuda_graph_captures_a_step(made):
    model, batch = made[0].cuda().eval(), made[1].to("cuda").batch(GRAPHS)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, capturable=True, fused=True)

    def step():
        optimizer.zero_grad()
        (loss := model.loss(batch)).backward()
        optimizer.step()
        return loss.detach()

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        first = [step() for _ in range(2)][0]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = step()
    for _ in range(10):
        graph.replay()
    assert loss < first


@pytest.mark.parametrize("kind", [RepWalk, ASGCN], ids=["gru", "lstm"])
@pytest.mark.parametrize("on_bert", [False])
@pytest.mark.parametrize(("precision", "kernel"), [("highest", "cudnn_rnn"), ("high", "cudnn_rnn_tf32")])
def test_a_recurrent_layer_predicts_in_tf32_only_if_other_products_do(made, precision, kernel, pretend):
    torch.set_float32_matmul_precision(precision)
    try:
        logits_of(made[0].cuda(), made[1].to("cuda"))
    finally:
        torch.set_float32_matmul_precision("highest")
    assert [name for name in pretend.launches if "cudnn" in name] == [kernel]
    assert torch.backends.cudnn.allow_tf32, "the process keeps its own setting"
