"""Random trees and graphs for the tests."""

import torch
from hypothesis import strategies
from torch_geometric.data import Batch

from aspectgraph.graphs import Parse, SyntaxGraphBuilder


@strategies.composite
def forests(draw, max_nodes=14):
    """Heads of a forest whose nodes are in any order."""
    count = draw(strategies.integers(1, max_nodes))
    order = draw(strategies.permutations(range(count)))
    heads = [-1] * count
    for i in range(1, count):
        above = draw(strategies.integers(-1, i - 1))
        heads[order[i]] = -1 if above < 0 else order[above]
    return heads


def edges_of(heads):
    edges = torch.tensor([[head, node] for node, head in enumerate(heads) if head >= 0], dtype=torch.long).view(-1, 2)
    return edges[torch.randperm(len(edges))].t()


FOOD = Parse(
    ["The", "food", "is", "good", "but", "the", "wine", "list", "is", "slow", "."],
    [1, 2, -1, 2, 2, 7, 7, 8, 2, 8, 2],
    ["det", "nsubj", "root", "acomp", "cc", "det", "compound", "nsubj", "conj", "acomp", "punct"],
    ["DT", "NN", "VBZ", "JJ", "CC", "DT", "NN", "NN", "VBZ", "JJ", "."],
)
PIZZA = Parse(["Pizza"], [-1], ["root"], ["NN"])
TWO_ROOTS = Parse(
    ["staff", ".", "awful", "."], [-1, 0, -1, 2], ["root", "punct", "root", "punct"], ["NN", ".", "JJ", "."]
)


def sample_graphs():
    """A vocabulary, and graphs with a shared sentence, a long aspect, one word, several roots and a NULL target."""
    build = SyntaxGraphBuilder()
    cases = [(FOOD, (4, 8)), (PIZZA, (0, 5)), (FOOD, (25, 34)), (TWO_ROOTS, (0, 5)), (TWO_ROOTS, None)]
    labels = ["positive", "neutral", "negative", "negative", "negative"]
    return build.vocabulary, [build(parse, span, label) for (parse, span), label in zip(cases, labels, strict=True)]


def sample_batch():
    vocabulary, graphs = sample_graphs()
    return vocabulary, Batch.from_data_list(graphs)
