"""Random trees and graphs for the tests."""

import torch
from hypothesis import strategies
from torch_geometric.data import Batch
from torch_geometric.utils import index_to_mask

from aspectgraph.graphs import Parse, SyntaxGraphBuilder, Vocabulary
from aspectgraph.graphs.contexts import contexts_of
from aspectgraph.graphs.store import GraphStore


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
CASES = [
    (FOOD, (4, 8), "positive"),
    (PIZZA, (0, 5), "neutral"),
    (FOOD, (25, 34), "negative"),
    (TWO_ROOTS, (0, 5), "negative"),
    (TWO_ROOTS, None, "negative"),
]
SMALL = {"vectors": None, "word_size": 6, "tag_size": 3, "gru_size": 4}
GRU = {"encoder": "gru", **SMALL}


def small_model(kind, vocabulary, **settings):
    """On its own recurrent encoder, or on the GRU."""
    encoder = "lstm" if kind.config_class.encoder == "lstm" else "gru"
    narrow = {name: 32 for name in ("hidden_size", "relation_size") if hasattr(kind.config_class, name)}
    recurrent = {} if settings.get("encoder", "gru") not in ("gru", "lstm") else {"encoder": encoder, **SMALL}
    return kind(vocabulary, **recurrent | narrow | settings)


def sample_graphs():
    """A vocabulary, and graphs with a shared sentence, a long aspect, one word, several roots and a NULL target."""
    build = SyntaxGraphBuilder()
    return build.vocabulary, [build(*case) for case in CASES]


def sample_batch():
    vocabulary, graphs = sample_graphs()
    return vocabulary, Batch.from_data_list(graphs)


def tree(nodes, channels=4):
    heads = [-1] + [int(torch.randint(max(node - 3, 0), node, ())) for node in range(1, nodes)]
    return torch.randn(nodes, channels), edges_of(heads).contiguous(), torch.randint(3, (nodes - 1,))


@strategies.composite
def digraphs(draw, max_nodes=9):
    """Edges with cycles, loops and repeats, and a mask of any number of roots."""
    count = draw(strategies.integers(1, max_nodes))
    node = strategies.integers(0, count - 1)
    edges = draw(strategies.lists(strategies.tuples(node, node), max_size=3 * count))
    roots = list(draw(strategies.sets(node, max_size=3)))
    return torch.tensor(edges, dtype=torch.long).view(-1, 2).t(), index_to_mask(torch.tensor(roots).long(), count)


def sample_store():
    """A vocabulary, and the graphs of `sample_graphs` in a store."""
    vocabulary = Vocabulary().add(parse for parse, _, _ in CASES)
    contexts = [contexts_of(parse, [span])[0] for parse, span, _ in CASES]
    return vocabulary, GraphStore(contexts, vocabulary, [label for _, _, label in CASES])
