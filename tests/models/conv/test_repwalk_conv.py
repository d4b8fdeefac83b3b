import pytest
import torch
from forests import edges_of, forests, tree
from hypothesis import given, strategies
from plain import EXACT, gradients, walk
from torch.testing import assert_close
from torch_geometric.nn import Sequential

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalkConv


@given(forests(), strategies.booleans(), strategies.sampled_from([1, 5]))
def test_walk_equals_brute_force_with_the_relations_folded_or_not(heads, bounded, relation_channels):
    conv, edge_index = RepWalkConv(4, 3, relation_channels).double(), edges_of(heads)
    x, edge_type = torch.randn(len(heads), 4).double().requires_grad_(), torch.randint(3, (edge_index.size(1),))
    ours = conv(x, edge_index, edge_type, max_depth=len(heads) - 1 if bounded else None)
    plain, upstream = walk(conv, x, edge_index, edge_type), torch.randn(len(heads)).double()
    assert_close(ours, plain, **EXACT)
    assert_close(*(gradients(out, upstream, [x, *conv.parameters()]) for out in (ours, plain)), **EXACT)


def test_a_chain_of_ten_thousand_takes_one_round_on_its_edges_and_fourteen_of_doubling():
    n, conv, rounds = 10_000, RepWalkConv(2, 1).double(), []
    conv.register_propagate_forward_hook(lambda *_: rounds.append(1))
    conv.bias.data.fill_(8)
    reach, p = conv(torch.randn(n, 2).double(), torch.arange(n).unfold(0, n - 1, 1), return_edge_probabilities=True)
    assert_close(reach[1:], p.cumprod(0), **EXACT)
    assert len(rounds) == 1 + 14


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
        assert reach.isnan().any()
        assert reach[3] == 1


def test_too_small_a_bound_gives_nan_not_a_wrong_number():
    reach = RepWalkConv(2, 1)(torch.randn(5, 2), torch.arange(5).unfold(0, 4, 1), torch.zeros(4).long(), max_depth=2)
    assert reach.isnan().tolist() == [False, False, False, True, True]


def test_an_edge_type_out_of_range_is_named():
    with pytest.raises(InputError, match="edge_type runs from 5 to 5"):
        RepWalkConv(2, 3)(torch.randn(2, 2), torch.tensor([[0], [1]]), torch.tensor([5]))


@given(forests(), strategies.data())
def test_only_marked_nodes_are_roots(heads, data):
    marked = data.draw(strategies.lists(strategies.booleans(), min_size=len(heads), max_size=len(heads)))
    conv, x, edge_index = RepWalkConv(4).double(), torch.randn(len(heads), 4).double(), edges_of(heads)
    types, roots = torch.zeros_like(edge_index[0]), torch.tensor(marked)
    ours = conv(x.requires_grad_(), edge_index, root_mask=roots)
    plain, upstream = walk(conv, x, edge_index, types, roots), torch.randn(len(heads)).double()
    assert_close(ours, plain, **EXACT)
    assert_close(*(gradients(out, upstream, [x, *conv.parameters()]) for out in (ours, plain)), **EXACT)


def test_sequential_passes_the_roots():
    (x, *edges), roots, conv = tree(9), torch.arange(9) == 2, RepWalkConv(4, 3)
    model = Sequential("x, e, t, r", [(conv, "x, e, t, r -> x")])
    assert_close(model(x, *edges, roots), conv(x, *edges, root_mask=roots))


@given(forests())
def test_the_walk_commutes_with_permuting_the_nodes_and_the_edges(heads):
    conv, edge_index, x = RepWalkConv(4, 3).double(), edges_of(heads), torch.randn(len(heads), 4).double()
    types, nodes, edges = (
        torch.randint(3, edge_index[0].shape),
        torch.randperm(len(x)),
        torch.randperm(edge_index.size(1)),
    )
    assert_close(conv(x[nodes], nodes.argsort()[edge_index[:, edges]], types[edges]), conv(x, edge_index, types)[nodes])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_type": None}, "Pass `edge_type=`"),
        ({"edge_type": torch.zeros(2).long()}, "same to their types"),
        ({"root_mask": torch.tensor([0])}, "index_to_mask"),
    ],
)
def test_inputs_that_do_not_fit_are_named(change, message):
    x, edge_index, edge_type = tree(5)
    with pytest.raises(InputError, match=message):
        RepWalkConv(4, 3)(x, edge_index, **{"edge_type": edge_type, "max_depth": 8} | change)


def test_relations_drop_out_in_training_alone():
    conv, inputs = RepWalkConv(4, 3, dropout=0.5), tree(20)
    assert not torch.allclose(conv(*inputs), conv(*inputs))
    assert_close(conv.eval()(*inputs), walk(conv, *inputs))
