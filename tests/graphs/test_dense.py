import torch
from forests import sample_batch, sample_graphs
from scipy.sparse.csgraph import shortest_path

from aspectgraph.graphs import to_dense_words


def test_the_tables_hold_each_graphs_words_and_its_undirected_tree():
    dense = to_dense_words(batch := sample_batch()[1])
    for number, graph in enumerate(sample_graphs()[1]):
        count, words = graph.num_nodes // 2, dense.mask[number]
        tree = torch.zeros(graph.num_nodes, graph.num_nodes).index_put((*graph.edge_index,), torch.ones(()))
        tree = (tree + tree.t())[:count, :count]
        assert words.tolist() == [True] * count + [False] * (len(words) - count)
        assert torch.equal(dense.adj[number, :count, :count], tree)
        assert dense.adj[number].sum() == tree.sum()
        assert dense.distance[number, :count, :count].tolist() == shortest_path(tree.numpy()).tolist()
        assert (dense.distance[number, ~words] == -1).all()
        assert (dense.distance[number, :, ~words] == -1).all()
        for table, name in ((dense.aspect_mask, "aspect_mask"), (dense.pad(batch.offsets), "offsets")):
            assert torch.equal(table[number, words], graph[name][:count])
            assert not table[number, ~words].any()
