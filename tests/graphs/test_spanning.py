import pytest
import torch
from forests import digraphs
from hypothesis import given
from plain import search

from aspectgraph.errors import InputError
from aspectgraph.graphs import spanning_tree
from aspectgraph.graphs.spanning import UNREACHED, bfs_depth


@given(digraphs())
def test_the_tree_is_the_breadth_first_one_whatever_the_order_of_the_edges(graph):
    edge_index, roots = graph
    depth, into = search(list(zip(*edge_index.tolist(), strict=True)), roots.nonzero().flatten().tolist())
    for edges in (edge_index, edge_index[:, torch.randperm(edge_index.size(1))]):
        tree, kept = spanning_tree(edges, roots)
        assert torch.equal(tree, edges[:, kept])
        assert sorted(zip(*tree.tolist(), strict=True)) == sorted(into.values())
    depths = [depth.get(node, UNREACHED) for node in range(len(roots))]
    assert bfs_depth(edge_index, roots).tolist() == depths
    assert bfs_depth(edge_index, roots, 1).tolist() == [d if d <= 1 else UNREACHED for d in depths]


@pytest.mark.parametrize(
    ("roots", "message"), [(torch.tensor([0]), "index_to_mask"), (torch.tensor([True, False]), "runs from 0 to 2")]
)
def test_roots_that_do_not_fit_are_named(roots, message):
    with pytest.raises(InputError, match=message):
        spanning_tree(torch.tensor([[0, 1], [1, 2]]), roots)
