import pytest
import torch
from forests import digraphs
from hypothesis import given
from plain import EXACT, gradients, opening, search
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import GCNConv, Sequential

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalkPooling

# A square with its edges both ways, and then a path in a second graph.
EDGES = torch.tensor([[0, 1, 2, 3, 1, 2, 3, 0, 4, 5], [1, 2, 3, 0, 0, 1, 2, 3, 5, 6]])
ROOTS, BATCH = torch.tensor([1, 0, 0, 0, 1, 0, 0]).bool(), torch.tensor([0, 0, 0, 0, 1, 1, 1])


def brute_force(pool, x, edge_index, edge_type, roots):
    _, into = search(
        list(zip(*edge_index.tolist(), edge_type.tolist(), strict=True)), roots.nonzero().flatten().tolist()
    )
    weights = []
    for node in range(len(x)):
        alpha = opening(pool.conv, x[node], 0 * x[node], -1) * (node in into)
        while node in into:
            source, _, relation = into[node]
            alpha, node = alpha * opening(pool.conv, x[source], x[node], relation), source
        weights.append(alpha)
    return torch.stack(weights)


@given(digraphs())
def test_pooling_equals_brute_force_on_any_graph(graph):
    (edge_index, roots), pool = graph, RepWalkPooling(4, 3, 5).double()
    x, edge_type = torch.randn(len(roots), 4).double().requires_grad_(), torch.randint(3, edge_index[0].shape)
    alpha, upstream = brute_force(pool, x, edge_index, edge_type, roots), torch.randn(1, 4).double()
    for max_depth in (None, len(roots)):
        ours, weights = pool(x, edge_index, edge_type, roots, return_weights=True, max_depth=max_depth)
        assert_close((ours, weights), (alpha[None] @ x, alpha), **EXACT)
    assert_close(*(gradients(out, upstream, [x, *pool.parameters()]) for out in (ours, alpha[None] @ x)), **EXACT)


def test_each_graph_of_a_batch_is_pooled_alone_and_sequential_passes_the_roots():
    x, conv, pool = torch.randn(7, 4), GCNConv(4, 4), RepWalkPooling(4)
    model = Sequential("x, e, roots, batch", [(conv, "x, e -> x"), (pool, "x, e, roots, batch -> x")])
    h = conv(x, EDGES)
    alone = [pool(h[:4], EDGES[:, :8], root_mask=ROOTS[:4]), pool(h[4:], EDGES[:, 8:] - 4)]
    assert_close(model(x, EDGES, ROOTS, BATCH), torch.cat(alone))


def test_a_cycle_without_marked_roots_is_an_error():
    with pytest.raises(InputError, match="`root_mask=`"):
        RepWalkPooling(4)(torch.randn(7, 4), EDGES, batch=BATCH)


def test_an_edges_mask_scales_the_weights_below_it():
    x, pool = torch.randn(7, 4), RepWalkPooling(4)
    config = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    explainer = Explainer(pool, GNNExplainer(epochs=3), "model", config, edge_mask_type="object")
    found = explainer(x, EDGES, root_mask=ROOTS, batch=BATCH).edge_mask
    assert found.nonzero().flatten().tolist() == [0, 1, 7, 8, 9]
    pool = RepWalkPooling(4)
    before = pool(x, EDGES, None, ROOTS, BATCH, True)[1]
    set_masks(pool, torch.tensor([0.25] + [1.0] * 9), EDGES, apply_sigmoid=False)
    assert_close(pool(x, EDGES, None, ROOTS, BATCH, True)[1], before * torch.tensor([1, 0.25, 0.25, 1, 1, 1, 1]))


@pytest.mark.slow
def test_it_compiles_as_one_graph_without_a_bound():
    x, pool = torch.randn(7, 4), RepWalkPooling(4)
    compiled = torch.compile(pool, fullgraph=True, backend="aot_eager")
    assert_close(compiled(x, EDGES, None, ROOTS, BATCH, dim_size=2), pool(x, EDGES, None, ROOTS, BATCH))
