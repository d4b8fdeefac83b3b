"""Whatever PyG does to our graphs, a model gives the result for the graphs as they then are, or our error."""

import copy

import numpy as np
import pytest
import torch
from forests import sample_store, small_model
from plain import plain_logits
from torch.testing import assert_close
from torch_geometric import transforms, utils
from torch_geometric.data import Batch

from aspectgraph.errors import InputError
from aspectgraph.graphs import AddStopNodes, ContractAspect, Reroot, SpanningTree
from aspectgraph.graphs.view import BatchView
from aspectgraph.models.registry import ARCHITECTURES

VOCABULARY, STORE = sample_store()
ALL = np.array([0, 2, 3, 4])
ARGUMENTS = {
    "AddLaplacianEigenvectorPE": [2],
    "AddRandomWalkPE": [2],
    "Compose": [[transforms.Constant(), transforms.ToUndirected()]],
    "FeaturePropagation": [torch.zeros(22, 4, dtype=torch.bool)],
    "NodePropertySplit": ["popularity", [0.2] * 5],
    "OneHotDegree": [9],
    "Pad": [30],
    "RandomNodeSplit": ["train_rest", 1, 0.2, 0.2, 0.2, None],
    "RootedEgoNets": [1],
    "SIGN": [1],
    "SVDFeatureReduction": [2],
    "ToDevice": ["cpu"],
}
# These need positions, meshes, kinds of node, a label per node, a model or another package, or are no transform.
NOT_FOR_OUR_GRAPHS = """
AddGPSE AddMetaPaths AddRandomMetaPaths BaseTransform Cartesian Center ComposeFilters Delaunay Distance FaceToEdge
FixedPoints GenerateMeshNormals GridSampling KNNGraph LinearTransformation LocalCartesian NormalizeRotation
NormalizeScale PointPairFeatures Polar RadiusGraph RandomFlip RandomJitter RandomRotate RandomScale RandomShear
RandomTranslate RemoveTrainingClasses RootedRWSubgraph SamplePoints Spherical ToSLIC
"""


def with_edges(function):
    """An edit that replaces `edge_index` alone."""

    def edit(graph):
        found = function(graph.edge_index)
        graph.edge_index = found[0] if isinstance(found, tuple) else found
        return graph

    return edit


def with_typed_edges(function):
    def edit(graph):
        graph.edge_index, graph.edge_type = function(graph.edge_index, graph.edge_type)[:2]
        return graph

    return edit


def masked(function):
    return with_typed_edges(lambda edges, types: (edges[:, (kept := function(edges))], types[kept]))


def stock(name):
    def edit(graph):
        found = getattr(transforms, name)(*ARGUMENTS.get(name, ()))(graph)
        return found[0] if isinstance(found, tuple) else found

    return edit


def without_root_mask(graph):
    del graph.root_mask
    return graph


EDITS = {name: stock(name) for name in transforms.__all__ if name not in NOT_FOR_OUR_GRAPHS.split()} | {
    "coalesce()": lambda graph: graph.coalesce(),
    "sort()": lambda graph: graph.sort(),
    "stored without root_mask": without_root_mask,
    "RemoveDuplicatedEdges(key)": transforms.RemoveDuplicatedEdges(key="edge_type"),
    "MaskToIndex(replace)": transforms.MaskToIndex(replace=True),
    "Reroot": Reroot(),
    "SpanningTree": SpanningTree(),
    "ContractAspect": ContractAspect(),
    "AddStopNodes": AddStopNodes(2),
    "subgraph()": lambda graph: graph.subgraph(~graph.stop_mask),
    "edge_subgraph()": lambda graph: graph.edge_subgraph(torch.arange(1, graph.num_edges)),
    "flip": with_edges(lambda edges: edges.flip(0)),
    "dropout_edge": masked(lambda edges: utils.dropout_edge(edges, 0.3)[1]),
    "dropout_node": masked(lambda edges: utils.dropout_node(edges, 0.3)[1]),
    "k_hop_subgraph": masked(lambda edges: utils.k_hop_subgraph(0, 3, edges, flow="target_to_source")[3]),
    "no edges": masked(lambda edges: edges[0] < 0),
    "shuffled": masked(lambda edges: torch.randperm(edges.size(1))),
    "doubled": with_typed_edges(lambda edges, types: (edges.repeat(1, 2), types.repeat(2))),
    "subgraph": with_typed_edges(lambda edges, types: utils.subgraph(list(range(7)), edges, types)),
    "dropout_edge, untyped": with_edges(lambda edges: utils.dropout_edge(edges, 0.5)),
    "dropout_edge, undirected": with_edges(lambda edges: utils.dropout_edge(edges, 0.3, force_undirected=True)),
    "add_random_edge, untyped": with_edges(lambda edges: utils.add_random_edge(edges, 0.5)),
    "negative_sampling, untyped": with_edges(utils.negative_sampling),
    "get_laplacian, untyped": with_edges(utils.get_laplacian),
}
for _name in [
    "add_self_loops",
    "add_remaining_self_loops",
    "remove_self_loops",
    "segregate_self_loops",
    "coalesce",
    "sort_edge_index",
    "to_undirected",
    "remove_isolated_nodes",
]:
    EDITS[_name] = with_typed_edges(getattr(utils, _name))
    EDITS[f"{_name}, untyped"] = with_edges(getattr(utils, _name))

# These leave the undirected tree as it is, so no model's result may change.
HARMLESS = ["sort()", "stored without root_mask", "RemoveDuplicatedEdges(key)", "Reroot", "SpanningTree", "shuffled"]
MISALIGNING = ["RemoveDuplicatedEdges", "coalesce()", "coalesce, untyped", "sort_edge_index, untyped"]
TURNING = ["flip", "doubled", "ToUndirected", "to_undirected", "add_self_loops"]
# The other edits that are refused, by the models that need what they break.
NEEDS_TYPES, NEEDS_EDGES = {"repwalk", "asgcn", "rgat"}, {"repwalk", "asgcn", "rgat", "sagcn", "cdt"}
UNTYPED = """add_random_edge add_remaining_self_loops add_self_loops dropout_edge get_laplacian negative_sampling
to_undirected"""
REFUSED_BY = (
    dict.fromkeys(["Compose", "add_remaining_self_loops"], {"repwalk"})
    | dict.fromkeys(["AddRemainingSelfLoops", "AddSelfLoops", "GCNNorm", "GDC", "TwoHop"], NEEDS_TYPES)
    | dict.fromkeys(["dropout_edge, undirected", *(f"{name}, untyped" for name in UNTYPED.split())], NEEDS_TYPES)
    | dict.fromkeys(["HalfHop", "ToDense", "ToSparseTensor"], NEEDS_EDGES)
    | dict.fromkeys(
        ["ContractAspect", "LineGraph", "MaskToIndex(replace)", "Pad", "VirtualNode", "subgraph()"],
        NEEDS_EDGES | {"pair"},
    )
)


@pytest.fixture(scope="module")
def models():
    torch.manual_seed(0)
    return {name: small_model(kind, VOCABULARY).double().eval() for name, kind in ARCHITECTURES.items()}


def edited(name):
    graphs = STORE.batch(ALL[:2] if name == "FeaturePropagation" else ALL).to_data_list()
    for graph in graphs:
        graph.x = torch.rand(graph.num_nodes, 4)
    return [EDITS[name](graph) for graph in graphs]


def outcome(model, data):
    try:
        return model(data)
    except InputError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", EDITS)
@torch.no_grad()
def test_an_edit_gives_the_right_result_or_our_error(name, models):
    graphs = edited(name)
    for arch, model in models.items():
        before, found = model(STORE.batch(ALL)), [outcome(model, graph) for graph in graphs]
        errors = [result for result in found if isinstance(result, str)]
        if name in MISALIGNING and arch in ("repwalk", "asgcn", "rgat"):
            assert "reordered without their types" in errors[0]
        elif name in TURNING and arch == "repwalk":
            assert len(errors) == len(graphs)
            assert all("each edge once" in error for error in errors)
        elif name in HARMLESS + MISALIGNING + TURNING:
            assert errors == []
            assert_close(torch.cat(found), before)
        elif arch in REFUSED_BY.get(name, ()):
            assert errors, arch
        else:
            assert errors == []
            assert_close(torch.cat(found), plain_logits(model, graphs), msg=arch)
            if name != "ToDense":
                assert_close(model(Batch.from_data_list(graphs)), torch.cat(found), msg=arch)


@pytest.mark.parametrize("name", ["dropout_edge", "shuffled", "flip", "coalesce()", "ToUndirected", "VirtualNode"])
def test_an_edit_of_a_cut_batch_counts_as_it_would_in_any_other(name, models):
    batch = EDITS[name](STORE.batch(ALL))
    unknown = copy.copy(batch)
    unknown._host_index = None
    for model in models.values():
        ours, expected = outcome(model, batch), outcome(model, unknown)
        assert ours == expected if isinstance(expected, str) else torch.allclose(ours, expected)


@pytest.mark.parametrize("through", [lambda tensor: tensor, torch.Tensor.numpy, lambda tensor: tensor.data])
@pytest.mark.parametrize(("field", "row", "value"), [("word", 25, 1), ("tag", 25, 1), ("aspect_mask", 2, True)])
def test_an_edit_in_place_counts(field, row, value, through, models):
    batch = STORE.batch(ALL)
    through(batch[field])[row] = value
    for model in models.values():
        assert_close(model(batch.to("cpu")), plain_logits(model, batch))


def test_what_the_host_knows_of_a_batch_on_a_device_ends_with_an_edit():
    batch = STORE.batch(ALL).to("meta")
    assert BatchView(batch).max_depth == 6
    batch.edge_index[0, 0] = 1
    assert BatchView(batch.to("meta")).max_depth is None


def test_a_word_that_is_cut_off_weighs_nothing(models):
    graph = STORE.batch(ALL)[0]
    before = models["repwalk"].trace(graph).weights
    after = models["repwalk"].trace(masked(lambda edges: edges[1] != 8)(graph)).weights
    assert_close(after, before * torch.tensor([1] * 5 + [0] * 5 + [1]))
    assert_close(models["repwalk"].trace(without_root_mask(graph)).weights, after)


@pytest.mark.parametrize(
    ("edge", "ends", "message"),
    [
        (0, (1, 30), "leaves its graph"),
        (0, (1, 999), "leaves its graph"),
        (1, (3, 2), "cycle"),
        (10, (2, 11), "stop node"),
    ],
)
def test_a_stray_edge_is_named(edge, ends, message, models):
    batch = STORE.batch(ALL)
    batch.edge_index[:, edge] = torch.tensor(ends)
    with pytest.raises(InputError, match=message):
        models["repwalk"](batch)


def test_a_check_that_may_not_wait_for_the_device_gives_nan(models):
    model = models["repwalk"]
    for name, faulty in (("coalesce()", True), ("flip", True), ("dropout_edge", False)):
        graphs = BatchView(Batch.from_data_list(edited(name)))
        graphs.may_sync = False
        model.transform(graphs)
        assert model.encode(graphs).x.isnan().all() == faulty
