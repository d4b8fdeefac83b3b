import pytest
import torch
from forests import digraphs
from hypothesis import given
from hypothesis import strategies as st
from plain import search

from aspectgraph.errors import InputError
from aspectgraph.graphs import spanning_tree
from aspectgraph.graphs.spanning import UNREACHED, bfs_depth, forest_depth, reroot_forest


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


@given(st.data(), st.integers(1, 40))
def test_rerooting_gives_the_breadth_first_tree_from_the_new_root(data, count):
    parents = torch.tensor(
        [data.draw(st.integers(max(node - 3, 0), node - 1)) if node else -1 for node in range(count)]
    )
    roots = torch.arange(count) == data.draw(st.integers(0, count - 1))
    down = torch.stack([parents[1:], torch.arange(1, count)])
    both = torch.cat([down, down.flip(0)], dim=1)
    (source, target), _ = spanning_tree(both, roots)
    hung, _ = reroot_forest(parents, roots, count)
    assert hung.tolist() == torch.full([count], -1).index_copy(0, target, source).tolist()
    assert forest_depth(hung, count).tolist() == bfs_depth(both, roots).tolist()
