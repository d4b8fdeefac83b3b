import pytest
import torch
from forests import tree
from torch.export import Dim, export
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.nn import Sequential
from torch_geometric.transforms import ToSparseTensor

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalkConv, RepWalkPooling, SelectiveAttentionConv


def ring(nodes):
    x, edges, types = tree(nodes)
    return x, torch.cat([edges, edges.flip(0)], dim=1), types.repeat(2), torch.arange(nodes) == 0, None, False, 4


def padded(graphs, nodes):
    return torch.randn(graphs, nodes, 8), torch.arange(nodes) < torch.randint(1, nodes + 1, (graphs, 1))


def test_both_work_in_sequential():
    (x, edge_index, edge_type), batch = tree(9, 8), torch.zeros(9).long()
    block, walk = SelectiveAttentionConv(8), RepWalkConv(8, 3)
    model = Sequential(
        "x, edge_index, edge_type, batch",
        [(lambda x, batch: block(x, batch=batch), "x, batch -> x"), (walk, "x, edge_index, edge_type -> x")],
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
        assert out.shape == shape
        assert out.isfinite().all()


LAYERS = {
    "walk": (lambda: RepWalkConv(4, 3), lambda n: (*tree(n), None, 32), "RepWalkConv(4, num_relations=3)"),
    "rooted": (
        lambda: RepWalkConv(4),
        lambda n: (*tree(n)[:2], None, torch.arange(n) == 1, 32),
        "RepWalkConv(4, num_relations=1)",
    ),
    "pooling": (lambda: RepWalkPooling(4, 3), ring, "RepWalkPooling(4, num_relations=3)"),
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


@pytest.mark.slow
@each_layer
def test_compiles_as_one_graph(make, inputs, shown):
    layer = make()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for size in (7, 20):
        assert_close(compiled(*(given_ := inputs(size))), layer(*given_))


@pytest.mark.slow
@each_layer
def test_exports_with_dynamic_shapes(make, inputs, shown):
    layer, nodes, other = make(), Dim("nodes", max=999), Dim("other", max=999)
    by_node, by_edge = {0: nodes}, ({1: other}, {0: other})
    shapes = {
        "RepWalkConv(4, num_relations=3)": (by_node, *by_edge, None, None),
        "RepWalkConv(4, num_relations=1)": (by_node, by_edge[0], None, by_node, None),
        "RepWalkPooling(4, num_relations=3)": (by_node, *by_edge, by_node, None, None, None),
    }.get(shown, ({0: other, 1: nodes},) * 2)
    program = export(layer, inputs(9), dynamic_shapes=shapes).module()
    for size in (3, 20):
        assert_close(program(*(given_ := inputs(size))), layer(*given_))


@each_layer
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_weights_and_int32_indices(make, inputs, shown, dtype):
    layer, given_ = make(), inputs(4)
    expected, narrower = layer(*given_), {torch.float32: dtype, torch.int64: torch.int32, torch.bool: torch.bool}
    out = layer.to(dtype)(*tree_map_only(torch.Tensor, lambda tensor: tensor.to(narrower[tensor.dtype]), given_))
    assert out.dtype == dtype
    assert_close(out.float(), expected, atol=0.15, rtol=0.05)


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
def test_a_lazy_layer_takes_its_size_from_the_first_input_or_from_stored_weights(kind):
    layer, other, inputs = kind(-1, 3), kind(-1, 3), tree(6, 5)
    other.load_state_dict(layer.state_dict())
    out = layer(*inputs)
    other.load_state_dict(layer.state_dict())
    assert layer.in_channels == other.in_channels == 5
    assert torch.equal(out, other(*inputs))


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
def test_the_other_flow_walks_against_the_edges(kind):
    (x, edge_index, edge_type), down, up = tree(12), kind(4, 3), kind(4, 3, flow="target_to_source")
    up.load_state_dict(down.state_dict())
    assert_close(up(x, edge_index.flip(0), edge_type), down(x, edge_index, edge_type))


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
def test_hooks_see_the_users_own_edges_even_on_a_star(kind):
    layer, star, seen = kind(4), torch.tensor([[0, 0, 0], [1, 2, 3]]), {}
    layer.register_edge_update_forward_hook(lambda _, given, out: seen.update(scored=given[0]))
    layer.register_propagate_forward_hook(lambda _, given, out: seen.update(sent=given[0]))
    layer(torch.randn(4, 4), star)
    assert {name: edges.tolist() for name, edges in seen.items()} == dict.fromkeys(("scored", "sent"), star.tolist())


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
def test_no_argument_is_guessed_from_its_type(kind):
    x, edge_index, _ = tree(5)
    with pytest.raises(InputError, match="no edge weights"):
        kind(4)(x, edge_index, torch.ones(4))
    with pytest.raises(InputError, match="`root_mask=`"):
        kind(4)(x, edge_index, torch.arange(5) == 0)
    with pytest.raises(InputError, match="`max_depth=`"):
        kind(4)(x, edge_index, None, 8)
    with pytest.raises(InputError, match="`batch=`"):
        SelectiveAttentionConv(4)(x, torch.zeros(5).long())


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize("values", [None, "edge_type"])
def test_a_sparse_adjacency_gives_what_its_edges_give(kind, layout, values):
    (x, edge_index, edge_type), layer, roots = tree(12), kind(4, 3), torch.arange(12) == 1
    graph = ToSparseTensor(values, layout=layout)(Data(x, edge_index, edge_type=edge_type))
    assert_close(layer(x, graph.adj_t, graph.get("edge_type"), roots), layer(x, edge_index, edge_type, roots))


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
def test_types_follow_the_stored_order_of_an_uncoalesced_matrix_or_an_edge_index_object(kind):
    (x, edge_index, edge_type), layer = tree(12), kind(4, 3)
    adj_t = torch.sparse_coo_tensor(edge_index.flip(0), torch.ones(11), (12, 12), check_invariants=True)
    for edges in (adj_t, EdgeIndex(edge_index, sparse_size=(12, 12))):
        assert_close(layer(x, edges, edge_type), layer(x, edge_index, edge_type))
    assert not adj_t.is_coalesced()


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
def test_an_adjacency_with_weights_or_of_another_size_or_a_dense_one_is_refused(kind):
    adj_t, layer = torch.tensor([[0, 0], [0.5, 0]]), kind(4)
    with pytest.raises(InputError, match="no edge weights"):
        layer(torch.randn(2, 4), adj_t.to_sparse())
    assert layer(torch.randn(2, 4), adj_t.to_sparse(), max_depth=2).isnan().all()
    with pytest.raises(InputError, match="a row and a column for each"):
        layer(torch.randn(3, 4), adj_t.to_sparse())
    with pytest.raises(InputError, match="whole numbers"):
        layer(torch.randn(2, 4), adj_t)


@each_layer
def test_a_pair_of_features_points_to_to_homogeneous(make, inputs, shown):
    x, *others = inputs(5)
    with pytest.raises(InputError, match="to_homogeneous"):
        make()((x, x), *others)


@pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])
@pytest.mark.parametrize("wrong", [3, -1])
def test_an_unchecked_edge_type_out_of_range_gives_nan_not_another_relations_score(kind, wrong):
    x, edge_index, edge_type = tree(6)
    edge_type[2] = wrong
    assert kind(4, 3)(x, edge_index, edge_type, max_depth=8).isnan().all()


@each_layer
def test_vmap_over_the_features(make, inputs, shown):
    layer, (x, *others) = make(), inputs(5)
    stack = torch.stack([x, -x])
    assert_close(torch.vmap(lambda x: layer(x, *others))(stack), torch.stack([layer(x, *others) for x in stack]))
