"""PyG's explainers on the walk layers. Edge 1 of a star is the only one that bears on the answer."""

import pytest
import torch
from forests import sample_graphs, small_model
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GraphMaskExplainer, PGExplainer
from torch_geometric.nn import GCNConv
from torch_geometric.utils import get_embeddings

from aspectgraph.models import RepWalk, RepWalkConv, RepWalkPooling

STAR = torch.tensor([[0, 0, 0, 0], [1, 2, 3, 4]])
REGRESSION = {"mode": "regression", "task_level": "graph", "return_type": "raw"}


class Reader(torch.nn.Module):
    """Gives the weight of node 2."""

    def __init__(self, kind, below=None):
        super().__init__()
        self.below, self.layer = below, kind(5)

    def forward(self, x, edge_index):
        x = x if self.below is None else self.below(x, edge_index)
        if isinstance(self.layer, RepWalkConv):
            return 10 * self.layer(x, edge_index)[2:3]
        return 10 * self.layer(x, edge_index, return_weights=True)[1][2:3]


each_layer = pytest.mark.parametrize("kind", [RepWalkConv, RepWalkPooling])


@each_layer
def test_pg_explainer_finds_the_edge_that_matters(kind):
    model, x = Reader(kind), torch.eye(5)
    explainer = Explainer(
        model, PGExplainer(60, lr=0.01, edge_ent=0), "phenomenon", REGRESSION, edge_mask_type="object"
    )
    target = model(x, STAR).detach()
    for epoch in range(60):
        explainer.algorithm.train(epoch, model, x, STAR, target=target)
    assert explainer(x, STAR, target=target).edge_mask.argmax() == 1


@each_layer
def test_graph_mask_opens_the_edge_that_matters_most_often_and_leaves_the_layer_as_it_was(kind):
    model, x, gates = Reader(kind), torch.eye(5), []
    before, algorithm = model(x, STAR), GraphMaskExplainer(1, epochs=100, log=False)
    # The last mask is cut at a threshold, which makes it all zeros whenever the gates are alike. So count the draws.
    model.layer.register_forward_pre_hook(lambda layer, _: gates.append(getattr(layer, "message_scale", None)))
    Explainer(model, algorithm, "model", REGRESSION, node_mask_type="object", edge_mask_type="object")(x, STAR)
    assert sum(gate for gate in gates if gate is not None).argmax() == 1
    assert_close(model(x, STAR), before)


@each_layer
def test_each_counts_as_one_layer_above_a_stock_one(kind):
    model = Reader(kind, GCNConv(5, 5, add_self_loops=False))
    assert [list(x.shape) for x in get_embeddings(model, torch.eye(5), STAR)] == [[5, 5], [5, 5]]
    algorithm = GraphMaskExplainer(2, epochs=2, log=False)
    explainer = Explainer(model, algorithm, "model", REGRESSION, node_mask_type="object", edge_mask_type="object")
    assert explainer(torch.eye(5), STAR).edge_mask.shape == (4,)


@each_layer
def test_any_other_hook_sees_the_output(kind):
    layer, seen = kind(5), []
    layer.register_forward_hook(lambda _, given, out: seen.append(out))
    assert layer(torch.eye(5), STAR) is seen[0]


@pytest.mark.parametrize("algorithm", [lambda: PGExplainer(0), lambda: GraphMaskExplainer(1, epochs=2, log=False)])
def test_both_run_on_the_whole_model(algorithm):
    vocabulary, (graph, *_) = sample_graphs()
    model, config = small_model(RepWalk, vocabulary).eval(), REGRESSION | {"mode": "multiclass_classification"}
    explainer = Explainer(model, algorithm(), "phenomenon", config, edge_mask_type="object")
    found = explainer(model.node_features(graph).detach(), graph.edge_index, target=graph.y, graph=graph)
    assert found.edge_mask.shape == (graph.num_edges,)
