import pytest
import torch
from forests import sample_graphs
from torch_geometric.data import Batch, Data

from aspectgraph.errors import InputError
from aspectgraph.graphs import AddStopNodes, ContractAspect, Reroot, SpanningTree


def chain():
    marked = torch.tensor([False, True, False, True])
    edges = torch.tensor([[0, 1, 2], [1, 2, 3]])
    return Data(x=torch.arange(4.0)[:, None], edge_index=edges, edge_type=torch.tensor([0, 1, 2]), aspect_mask=marked)


def test_transforms_reroot_and_add_stop_nodes_without_touching_their_input():
    tree = chain()
    graph = AddStopNodes(6)(Reroot(3)(tree))
    assert graph.edge_index.tolist() == [[1, 1, 2, 0, 1, 2, 3], [0, 2, 3, 4, 5, 6, 7]]
    assert graph.edge_type.tolist() == [3, 1, 2, 6, 6, 6, 6]
    assert graph.x.flatten().tolist() == [0, 1, 2, 3, 0, 0, 0, 0]
    assert graph.stop_mask.tolist() == [False] * 4 + [True] * 4
    assert tree.edge_index.tolist() == chain().edge_index.tolist()


def test_contraction_merges_a_disconnected_aspect():
    graph = ContractAspect()(chain())
    assert graph.x.flatten().tolist() == [0, 2, 2]
    assert graph.edge_index.tolist() == [[0, 1, 2], [1, 2, 1]]
    assert graph.aspect_mask.tolist() == [False, True, False]


def test_reroot_gives_the_builders_graph_for_each_of_a_batch():
    _, (food, pizza, wine, *_) = sample_graphs()
    food.aspect_mask = wine.aspect_mask
    for moved in (Reroot()(food), Reroot()(Batch.from_data_list([pizza, food]))[1]):
        assert typed_edges(moved) == typed_edges(wine)
        assert torch.equal(moved.root_mask, wine.root_mask)


def typed_edges(graph):
    return set(zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True))


def test_spanning_tree_keeps_the_edges_attributes_and_every_node():
    edges = torch.tensor([[0, 1, 2, 0, 3], [1, 2, 0, 2, 0]])
    graph = Data(x=torch.randn(5, 2), edge_index=edges, edge_attr=torch.arange(5.0), start=torch.arange(5) == 0)
    tree = SpanningTree(mask="start")(graph)
    assert (tree.edge_index.tolist(), tree.edge_attr.tolist()) == ([[0, 0], [1, 2]], [0, 3])
    assert torch.equal(tree.x, graph.x)
    assert torch.equal(tree.start, graph.start)
    assert graph.num_edges == 5
    with pytest.raises(InputError, match="no root_mask.*`mask=`"):
        SpanningTree()(graph)


@pytest.mark.parametrize("transform", [ContractAspect(), AddStopNodes(9), SpanningTree(), Reroot()], ids=repr)
def test_a_batch_becomes_the_batch_of_the_graphs_transformed_singly(transform):
    graphs = sample_graphs()[1]
    batch = Batch.from_data_list(graphs)
    batch.x = torch.randn(batch.num_nodes, 2)  # Added afterwards, so PyG has no slices for it.
    for graph, x in zip(graphs, batch.x.split(batch.ptr.diff().tolist()), strict=True):
        graph.x = x
    ours, expected = transform(batch), Batch.from_data_list([transform(graph) for graph in graphs])
    assert sorted(ours.keys()) == sorted(expected.keys())
    for key, value in expected.items():
        assert torch.equal(ours[key], value) if torch.is_tensor(value) else ours[key] == value, key
    assert torch.equal(ours[2].edge_index, expected[2].edge_index)
    assert ours[2].text == graphs[2].text
