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
    edges = list(zip(*edge_index.tolist(), edge_type.tolist(), strict=True))
    depth, _ = search(edges, roots.nonzero().flatten().tolist())

    def reach(node):
        if depth[node] == 0:
            return 1
        parents = [(a, relation) for a, b, relation in edges if b == node and depth.get(a) == depth[node] - 1]
        return sum(reach(a) * opening(pool.conv, x[a], x[node], relation) for a, relation in parents) / len(parents)

    stops = [opening(pool.conv, row, 0 * row, -1) for row in x]
    return torch.stack([stop * (reach(node) if depth.get(node) else 0) for node, stop in enumerate(stops)])


@given(digraphs())
def test_pooling_commutes_with_permuting_the_nodes_and_the_edges(graph):
    (edge_index, roots), pool = graph, RepWalkPooling(4, 3, 5).double()
    x, types = torch.randn(len(roots), 4).double(), torch.randint(3, edge_index[0].shape)
    nodes, edges = torch.randperm(len(x)), torch.randperm(len(types))
    out, alpha = pool(x, edge_index, types, roots, return_weights=True)
    permuted = pool(x[nodes], nodes.argsort()[edge_index[:, edges]], types[edges], roots[nodes], return_weights=True)
    assert_close(permuted, (out, alpha[nodes]), **EXACT)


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
    model = Sequential(
        "x, e, roots, batch",
        [(conv, "x, e -> x"), (lambda x, e, r, b: pool(x, e, root_mask=r, batch=b), "x, e, roots, batch -> x")],
    )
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
    assert found.nonzero().flatten().tolist() == [0, 1, 6, 7, 8, 9]
    pool = RepWalkPooling(4)
    before = pool(x, EDGES, None, ROOTS, BATCH, True)[1]
    set_masks(pool, torch.tensor([0.25] + [1.0] * 9), EDGES, apply_sigmoid=False)
    shares = (pool(x, EDGES, None, ROOTS, BATCH, True)[1] / before)[[1, 2, 3, 5, 6]].tolist()
    assert shares[:1] + shares[2:] == pytest.approx([0.25, 1, 1, 1])
    assert 0.25 < shares[1] < 1


@pytest.mark.slow
def test_it_compiles_as_one_graph_without_a_bound():
    x, pool = torch.randn(7, 4), RepWalkPooling(4)
    compiled = torch.compile(pool, fullgraph=True, backend="aot_eager")
    outs = compiled(x, EDGES, None, ROOTS, BATCH, dim_size=2), pool(x, EDGES, None, ROOTS, BATCH)
    assert_close(*outs)
    assert_close(*(gradients(out, torch.arange(8.0).view(2, 4), list(pool.parameters())) for out in outs))


def test_unchecked_a_cycle_without_marked_roots_gives_nan_not_zeros():
    assert RepWalkPooling(4)(torch.randn(7, 4), EDGES, batch=BATCH, max_depth=4).isnan().all()


def test_a_bound_cuts_a_deeper_tree_short_with_no_marked_roots():
    chain = torch.arange(40).unfold(0, 39, 1)
    _, alpha = RepWalkPooling(4)(torch.randn(40, 4), chain, return_weights=True, max_depth=2)
    assert alpha.nonzero().flatten().tolist() == [1, 2]


def test_a_batch_vector_of_another_length_is_an_error():
    with pytest.raises(InputError, match="7 nodes, but batch is"):
        RepWalkPooling(4)(torch.randn(7, 4), EDGES, root_mask=ROOTS, batch=BATCH[:1])


def test_an_edge_whose_score_overflows_is_closed_not_open():
    pool, x = RepWalkPooling(1).half(), torch.tensor([[-6e4], [1]]).half()
    torch.nn.init.ones_(pool.conv.weight), torch.nn.init.constant_(pool.conv.relation, 0.1)
    assert pool(x, torch.tensor([[0], [1]]), return_weights=True)[1].tolist() == [0, 0]


@pytest.mark.parametrize("nodes", [2047, 2048])
def test_a_gradient_penalty_is_that_of_double_precision(nodes):
    x, pool = torch.randn(nodes, 4), RepWalkPooling(4)
    edge_index, found = torch.stack([torch.arange(nodes - 1) // 8, torch.arange(1, nodes)]), []
    for dtype in (torch.float32, torch.float64):
        given_ = x.to(dtype).requires_grad_()
        (slope,) = torch.autograd.grad(pool.to(dtype)(given_, edge_index).sum(), given_, create_graph=True)
        found.append(torch.autograd.grad(slope.square().sum(), pool.conv.weight)[0].float())
    assert_close(*found, rtol=1e-3, atol=1e-3)


def test_the_weights_keep_their_stored_names():
    assert list(RepWalkPooling(4).state_dict()) == ["conv.weight", "conv.relation", "conv.bias"]
