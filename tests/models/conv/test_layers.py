import math

import pytest
import torch
from forests import edges_of, forests
from hypothesis import given, strategies
from torch.export import Dim, export
from torch.testing import assert_close
from torch_geometric.nn import DenseGCNConv, Sequential

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalkConv, SelectiveAttentionConv
from aspectgraph.models.conv.selective_conv import SELECTIONS, unnormalised

EXACT = {"atol": 1e-11, "rtol": 1e-9}


def brute_force_walk(conv, x, edge_index, edge_type):
    w_p = torch.cat([conv.weight[:, 0], conv.weight[:, 1]])
    into = {}
    for u, v, r in zip(*edge_index.tolist(), edge_type.tolist(), strict=True):
        into[v] = u, torch.sigmoid(torch.cat([x[u], x[v]]) @ w_p @ conv.relation[r] + conv.bias)
    reach = []
    for node in range(len(x)):
        product = torch.ones((), dtype=x.dtype)
        while node in into:
            node, p = into[node]
            product = product * p
        reach.append(product)
    return torch.stack(reach)


def transcribed_block(conv, h):
    """Eqs. 4 to 11 for one graph, node by node."""
    n, size = len(h), conv.channels // conv.heads
    parts = h.split(size, dim=1)
    scores = [(part @ conv.key.weight.T) @ (part @ conv.query.weight.T).T / math.sqrt(size) for part in parts]
    outputs = []
    for own, gcn in zip(scores, conv.convs, strict=True):
        votes = sum(scores) if conv.selection == "head-independent" else own
        a = torch.eye(n, dtype=h.dtype)
        for p in range(n):
            top = sorted((q for q in range(n) if q != p), key=lambda q, p=p: -votes[p, q].item())[: conv.k]
            a[p, top] = own[p, top].softmax(dim=0)
        outputs.append((a @ h @ gcn.lin.weight.T).relu() + h @ gcn.lin.weight.T)
    return torch.cat(outputs, dim=1)


def gradients(out, upstream, inputs):
    return torch.autograd.grad((out * upstream).sum() + 0 * sum(t.sum() for t in inputs), inputs)


def tree(nodes, channels=4):
    heads = [-1] + [int(torch.randint(max(node - 3, 0), node, ())) for node in range(1, nodes)]
    return torch.randn(nodes, channels), edges_of(heads).contiguous(), torch.randint(3, (nodes - 1,))


def padded(graphs, nodes):
    return torch.randn(graphs, nodes, 8), torch.arange(nodes) < torch.randint(1, nodes + 1, (graphs, 1))


@given(forests(), strategies.booleans())
def test_walk_equals_brute_force(heads, bounded):
    conv, edge_index = RepWalkConv(4, 3, 5).double(), edges_of(heads)
    x, edge_type = torch.randn(len(heads), 4).double().requires_grad_(), torch.randint(3, (edge_index.size(1),))
    ours = conv(x, edge_index, edge_type, max_depth=len(heads) - 1 if bounded else None)
    plain, upstream = brute_force_walk(conv, x, edge_index, edge_type), torch.randn(len(heads)).double()
    assert_close(ours, plain, **EXACT)
    assert_close(*(gradients(out, upstream, [x, *conv.parameters()]) for out in (ours, plain)), **EXACT)


def test_a_chain_of_ten_thousand_takes_fourteen_rounds():
    n, conv, rounds = 10_000, RepWalkConv(2, 1).double(), []
    conv.register_propagate_forward_hook(lambda *_: rounds.append(1))
    conv.bias.data.fill_(8)
    reach, p = conv(
        torch.randn(n, 2).double(), torch.arange(n).unfold(0, n - 1, 1), torch.zeros(n - 1).long(), None, True
    )
    assert_close(reach[1:], p.cumprod(0), **EXACT)
    assert len(rounds) == 14


def test_closed_edges_leave_the_gradients_finite():
    conv, (x, *edges) = RepWalkConv(4, 3), tree(30)
    conv(1e4 * x, *edges).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in conv.parameters())


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([[0, 1], [2, 2]], "several parents"),
        ([[0, 1], [1, 0]], "cycle"),
        ([[0, 1, 2], [1, 2, 0]], "cycle"),
        ([[1], [1]], "cycle"),
    ],
)
def test_what_is_no_forest_gives_an_error_or_nan(edges, message):
    inputs = torch.randn(4, 2), torch.tensor(edges), torch.zeros(len(edges[0])).long()
    with pytest.raises(InputError, match=f"not a forest.*{message}"):
        RepWalkConv(2, 1)(*inputs)
    for reach in (RepWalkConv(2, 1, check=False)(*inputs), RepWalkConv(2, 1)(*inputs, max_depth=4)):
        assert reach.isnan().any() and reach[3] == 1


def test_too_small_a_bound_gives_nan_not_a_wrong_number():
    reach = RepWalkConv(2, 1)(torch.randn(5, 2), torch.arange(5).unfold(0, 4, 1), torch.zeros(4).long(), max_depth=2)
    assert reach.isnan().tolist() == [False, False, False, True, True]


def test_an_edge_type_out_of_range_is_named():
    with pytest.raises(InputError, match="edge_type runs from 5 to 5"):
        RepWalkConv(2, 3)(torch.randn(2, 2), torch.tensor([[0], [1]]), torch.tensor([5]))


@given(strategies.lists(strategies.integers(1, 7), min_size=1, max_size=3), strategies.sampled_from(SELECTIONS))
def test_block_equals_the_equations_whatever_the_padding(sizes, selection):
    conv = SelectiveAttentionConv(8, heads=2, k=3, selection=selection).double()
    mask = (torch.arange(8) < torch.tensor(sizes)[:, None])[:, torch.randperm(8)]
    x = torch.randn(len(sizes), 8, 8).double().masked_fill(~mask[..., None], math.nan).requires_grad_()
    out = conv(x, mask)
    plain = torch.cat([transcribed_block(conv, rows[kept]) for rows, kept in zip(x, mask, strict=True)])
    assert_close(out[mask], plain, **EXACT)
    assert not out[~mask].any()
    upstream = torch.randn_like(plain)
    assert_close(*(gradients(result, upstream, [x, *conv.parameters()]) for result in (out[mask], plain)), **EXACT)


def test_dense_gcn_is_made_to_give_eq_3():
    conv, x = DenseGCNConv(4, 5, bias=False).double(), torch.randn(2, 6, 4).double()
    adjacency = (torch.rand(2, 6, 6) > 0.6).double()
    assert_close(unnormalised(conv, x, adjacency), adjacency @ x @ conv.lin.weight.T, **EXACT)


def test_attention_has_k_entries_and_no_self_loop():
    _, attention = SelectiveAttentionConv(8, heads=2, k=3)(torch.randn(1, 6, 8), return_attention=True)
    assert ((attention > 0).sum(-1) == 3).all() and not attention.diagonal(dim1=-2, dim2=-1).any()
    assert_close(attention.sum(-1), torch.ones(1, 2, 6))


def test_flat_input_in_any_order():
    conv, x, batch = SelectiveAttentionConv(8, heads=2), torch.randn(12, 8), torch.tensor([1, 0, 2] * 4)
    out = conv(x, batch=batch)
    for graph in range(3):
        assert_close(out[batch == graph], conv(x[batch == graph][None])[0])


def test_both_work_in_sequential():
    (x, edge_index, edge_type), batch = tree(9, 8), torch.zeros(9).long()
    block, walk = SelectiveAttentionConv(8), RepWalkConv(8, 3)
    model = Sequential(
        "x, edge_index, edge_type, batch", [(block, "x, batch -> x"), (walk, "x, edge_index, edge_type -> x")]
    )
    assert_close(model(x, edge_index, edge_type, batch), walk(block(x[None])[0], edge_index, edge_type))


def test_empty_and_one_node_graphs():
    walk, block, no_edges = (
        RepWalkConv(8, 3),
        SelectiveAttentionConv(8),
        (torch.zeros(2, 0).long(), torch.zeros(0).long()),
    )
    assert walk(torch.randn(0, 8), *no_edges).shape == (0,)
    assert walk(torch.randn(1, 8), *no_edges).tolist() == [1]
    for shape in ((0, 3, 8), (2, 0, 8), (1, 1, 8), (0, 8)):
        out = block(torch.randn(shape))
        assert out.shape == shape and out.isfinite().all()


LAYERS = {
    "walk": (lambda: RepWalkConv(4, 3), lambda n: (*tree(n), 32), "RepWalkConv(4, num_relations=3)"),
    "block": (
        lambda: SelectiveAttentionConv(8, heads=2),
        lambda n: padded(n // 2 + 1, n),
        "SelectiveAttentionConv(8, heads=2, k=3, selection='head-independent')",
    ),
}
each_layer = pytest.mark.parametrize(("make", "inputs", "shown"), LAYERS.values(), ids=LAYERS)


@each_layer
def test_reset_parameters_and_repr(make, inputs, shown):
    layer = make()
    for parameter in layer.parameters():
        parameter.data.fill_(7)
    layer.reset_parameters()
    assert all((parameter != 7).all() for parameter in layer.parameters())
    assert repr(layer) == shown


@each_layer
def test_bfloat16_autocast(make, inputs, shown):
    layer, given_ = make(), inputs(4)
    with torch.autocast("cpu", torch.bfloat16):
        out = layer(*given_)
    assert out.dtype == torch.float32
    assert_close(out, layer(*given_), atol=0.15, rtol=0.05)


@each_layer
def test_compiles_as_one_graph(make, inputs, shown):
    layer = make()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for size in (7, 20):
        assert_close(compiled(*(given_ := inputs(size))), layer(*given_))


@each_layer
def test_exports_with_dynamic_shapes(make, inputs, shown):
    layer, nodes, other = make(), Dim("nodes", max=999), Dim("other", max=999)
    shapes = ({0: nodes}, {1: other}, {0: other}, None) if "Walk" in shown else ({0: other, 1: nodes},) * 2
    program = export(layer, inputs(9), dynamic_shapes=shapes).module()
    for size in (3, 20):
        assert_close(program(*(given_ := inputs(size))), layer(*given_))
