"""On any input, each way of running a layer gives the result of checked eager code, an error, or NaN."""

import math
import random

import pytest
import torch
from torch.export import Dim, export
from torch.testing import assert_close

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalkConv, RepWalkPooling, SelectiveAttentionConv

MOST_NODES, GRAPHS = 8, 3


def features(*shape):
    """Some rows are zeros, so that scores tie; and some inputs are so large that edges close."""
    return torch.randn(*shape, 4) * (torch.rand(*shape, 1) > 0.2) * random.choice([1, 1, 1, 30])


def forest(nodes):
    order = torch.randperm(nodes)
    pairs = [[random.randrange(child), child] for child in range(1, nodes) if child < 3 or random.random() < 0.8]
    edge_index = order[torch.tensor(pairs, dtype=torch.long).view(-1, 2).t()].contiguous()
    return {"x": features(nodes), "edge_index": edge_index, "edge_type": torch.randint(3, (len(pairs),))}


def rooted_forest(nodes):
    return forest(nodes) | {"root_mask": torch.rand(nodes) < 0.3}


def batch_of_forests(nodes):
    return forest(nodes) | {"batch": torch.randint(GRAPHS, (nodes,))}


def rooted_graphs(nodes):
    edges = {"edge_index": torch.randint(nodes, (2, 2 * nodes)), "edge_type": torch.randint(3, (2 * nodes,))}
    return batch_of_forests(nodes) | edges | {"root_mask": torch.rand(nodes) < 0.3}


def padded(nodes):
    graphs = random.randint(2, 4)
    return {"x": features(graphs, nodes), "mask": torch.rand(graphs, nodes) < 0.8}


def flat(nodes):
    return {"x": features(nodes), "batch": torch.randint(random.randint(1, GRAPHS), (nodes,))}


def attention(**options):
    return SelectiveAttentionConv(4, heads=2, k=2, **options)


# Each has a layer, what makes its input, the bounds that spare it all reads, and the sizes that it always gets.
CASES = {
    "walk": (lambda: RepWalkConv(4, 3), forest, {"max_depth": MOST_NODES}, {}),
    "rooted walk": (lambda: RepWalkConv(4, 3, relation_channels=1), rooted_forest, {}, {}),
    "pooling": (lambda: RepWalkPooling(4, 3), batch_of_forests, {"max_depth": MOST_NODES}, {"dim_size": GRAPHS}),
    "rooted pooling": (lambda: RepWalkPooling(4, 3), rooted_graphs, {"max_depth": MOST_NODES}, {"dim_size": GRAPHS}),
    "dense attention": (lambda: attention(masking="multiply"), padded, {}, {}),
    "flat attention": (
        lambda: attention(selection="head-dependent"),
        flat,
        {"batch_size": GRAPHS, "max_num_nodes": MOST_NODES - 1},
        {},
    ),
}


def spoil_a_value(inputs):
    """An id out of range or merely changed, as gives a cycle or a second parent; a NaN; or an undirected graph."""
    name = random.choice([name for name, tensor in inputs.items() if tensor.dtype != torch.bool and tensor.numel()])
    if name == "edge_index" and random.random() < 0.3:
        edge_index = torch.cat([inputs[name], inputs[name].flip(0)], dim=1)
        return inputs | {name: edge_index, "edge_type": inputs["edge_type"].repeat(2)}
    values = [math.nan] if name == "x" else [-2, -1, 0, 1, 3, len(inputs["x"])]
    inputs[name].view(-1)[random.randrange(inputs[name].numel())] = random.choice(values)
    return inputs


def spoil_a_length(inputs):
    name = random.choice([name for name in inputs if name != "x"])
    return inputs | {name: inputs[name][..., : random.choice([1, -1])].contiguous()}


class Bound(torch.nn.Module):
    def __init__(self, layer, names, options):
        super().__init__()
        self.layer, self.names, self.options = layer, names, options

    def forward(self, *tensors):
        return self.layer(**dict(zip(self.names, tensors, strict=True)), **self.options)


def dynamic_shapes(example):
    axes = {"edge_index": [1], "mask": [0, 1], "x": range(example["x"].dim() - 1)}
    return (tuple(dict.fromkeys(axes.get(name, [0]), Dim.DYNAMIC) for name in example),)


def exported(module, example, _):
    return export(module, tuple(example.values()), dynamic_shapes=dynamic_shapes(example)).module()


def in_onnx(module, example, folder):
    import onnxruntime

    path = folder / "layer.onnx"
    torch.onnx.export(module, tuple(example.values()), path, dynamic_shapes=dynamic_shapes(example), verbose=False)
    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]
    return lambda *tensors: torch.from_numpy(
        session.run(None, {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)})[0]
    )


def compiled(backend):
    def compile_it(module, *_):
        torch.compiler.reset()
        return torch.compile(module, fullgraph=True, dynamic=True, backend=backend)

    return compile_it


# The compiler starts afresh for a size of 0 or 1 and for each misfit of shapes, so it is given neither.
WAYS = [
    pytest.param(lambda module, *_: module, True, id="eager"),
    pytest.param(compiled("aot_eager"), False, id="compiled", marks=pytest.mark.slow),
    pytest.param(exported, True, id="exported", marks=pytest.mark.slow),
    pytest.param(in_onnx, True, id="onnx", marks=pytest.mark.slow),
]


def assert_right_or_loud(case, way, any_shape, folder, trials=150):
    random.seed(0)
    make, draw, bounds, sizes = CASES[case]
    layer, example = make().eval(), draw(MOST_NODES - 1)
    run = way(Bound(layer, list(example), bounds | sizes).eval(), example, folder)
    for trial in range(trials):
        nodes = random.randint(1 if any_shape else 5, MOST_NODES - 1)
        spoil = random.choice([None, spoil_a_value, spoil_a_value, spoil_a_length if any_shape else None])
        inputs = spoil(draw(nodes)) if spoil else draw(nodes)
        try:
            expected = layer(**inputs, **sizes)
        except InputError:
            expected = None
        try:
            found = run(*inputs.values())
        except Exception:
            assert spoil or nodes < 3, f"trial {trial}: sound input is refused"
            continue
        if expected is None:
            assert found.isnan().any(), f"trial {trial}: faulty input gives numbers: {inputs}"
        else:
            shown = ~found.isnan() if spoil else torch.ones_like(found, dtype=torch.bool)
            scale = max(1, inputs["x"].nan_to_num().abs().max().item())
            assert_close(found[shown], expected[shown], atol=1e-4 * scale, rtol=1e-3, msg=f"trial {trial}: {inputs}")


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("way", "any_shape"), WAYS)
@torch.no_grad()
def test_the_result_is_eagers_an_error_or_nan(case, way, any_shape, tmp_path):
    assert_right_or_loud(case, way, any_shape, tmp_path)


@pytest.mark.slow
@torch.no_grad()
def test_so_it_is_under_inductor_which_counts_negative_ids_from_the_end(tmp_path):
    assert_right_or_loud("walk", compiled("inductor"), False, tmp_path)


@pytest.mark.parametrize("case", ["walk", "rooted pooling", "dense attention"])
def test_jit_trace_is_refused(case):
    make, draw, bounds, _ = CASES[case]
    example = draw(5)
    with pytest.raises(InputError, match="torch.export"):
        torch.jit.trace(Bound(make(), list(example), bounds), tuple(example.values()))


@pytest.mark.slow
def test_pooling_without_a_bound_is_refused_by_onnx_with_the_remedy(tmp_path):
    example = forest(5)
    with pytest.raises(torch.onnx.OnnxExporterError, match="`max_depth=`"):
        in_onnx(Bound(RepWalkPooling(4, 3), list(example), {}).eval(), example, tmp_path)


@pytest.mark.slow
def test_pooling_without_a_bound_exports_for_graphs_of_any_depth():
    pool, example = RepWalkPooling(4, 3), forest(5)
    run = exported(Bound(pool, list(example), {}), example, None)
    chain = torch.randn(20, 4), torch.arange(20).unfold(0, 19, 1), torch.zeros(19).long()
    assert_close(run(*chain), pool(*chain))
    assert run(chain[0], torch.cat([chain[1], chain[1].flip(0)], dim=1), chain[2].repeat(2)).isnan().all()
