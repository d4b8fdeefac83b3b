import copy
import json
import runpy
from pathlib import Path

import pandas
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.nn import GCN, BatchNorm, GCNConv, Sequential, global_mean_pool

import aspectgraph
from aspectgraph.benchmarks import measurements
from aspectgraph.benchmarks.measurements import benchmark
from aspectgraph.benchmarks.workload import synthetic
from aspectgraph.datasets import AspectSentiment
from aspectgraph.errors import InputError
from aspectgraph.graphs import Vocabulary
from aspectgraph.models import RepWalk

SHARES = ["batching_share", "transfer_share", "compute_share"]
ROWS = pandas.DataFrame({"text": ["The tea is good.", "The staff was slow."], "aspect": ["tea", "staff"]})


def graphs(count=12):
    return [Data(x=torch.randn(4, 8), edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]])) for _ in range(count)]


def repwalk():
    return RepWalk(Vocabulary().add(e.parse for e in synthetic(3, 5, 1)), vectors=None, gru_size=4, word_size=4)


class Scaling(nn.Module):
    def __init__(self, watch=lambda batch: None):
        super().__init__()
        self.weight, self.watch = nn.Parameter(torch.ones(2**18)), watch  # A megabyte.

    def forward(self, batch):
        self.watch(batch)
        return self.weight[:8] * batch.x


def test_rates_latencies_and_shares_are_those_of_a_known_clock(monkeypatch):
    clock = [0.0]

    def spend(seconds):
        clock[0] += seconds

    class Slow(list):
        def __getitem__(self, index):
            spend(0.001)
            return super().__getitem__(index)

    monkeypatch.setattr(measurements, "now", lambda _: clock[0])
    frame = benchmark(Scaling(lambda _: spend(0.012)), Slow(graphs()), batch_sizes=[4, 12], seconds=0.1)
    assert frame[["mode", "batch_size"]].values.tolist() == [[m, n] for m in ("inference", "training") for n in (4, 12)]
    assert frame.graphs_per_second.tolist() == pytest.approx([250, 500] * 2)
    assert frame[["latency_p50_ms", "latency_p99_ms"]].values.ravel() == pytest.approx([16, 16, 24, 24] * 2)
    assert frame[SHARES].values.ravel() == pytest.approx([0.25, 0, 0.75, 0.5, 0, 0.5] * 2)


def test_sizes_stop_before_a_step_would_take_a_second(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(measurements, "now", lambda _: clock[0])
    module = Scaling(lambda batch: clock.__setitem__(0, clock[0] + 0.1 * batch.num_graphs)).requires_grad_(False)
    assert benchmark(module, graphs(40))[["mode", "batch_size"]].values.tolist() == [["inference", 1], ["inference", 8]]


def test_peak_memory_counts_weights_passing_tensors_and_adams_state():
    def peaks(watch):
        return benchmark(Scaling(watch), graphs(), batch_sizes=[4], seconds=0).peak_memory_mb.tolist()

    assert peaks(lambda _: None) == pytest.approx([1, 4], abs=0.05)
    assert peaks(lambda _: torch.ones(2**22).numel()) == pytest.approx([17, 19], abs=0.05)


@pytest.mark.parametrize(
    "make",
    [
        lambda: GCN(-1, 4, 2),
        lambda: Sequential(
            "x, edge_index, batch", [(GCNConv(8, 4), "x, edge_index -> x"), (global_mean_pool, "x, batch -> x")]
        ),
    ],
    ids=["lazy", "sequential"],
)
def test_pygs_own_models_get_the_fields_that_they_name(make):
    frame = benchmark(make(), graphs(), seconds=0)
    assert frame.batch_size.tolist() == [1, 8, 12] * 2
    assert (frame.graphs_per_second > 0).all()


def test_the_module_and_the_random_state_are_left_as_they_were(caplog):
    layers = [(GCNConv(8, 4), "x, edge_index -> x"), (global_mean_pool, "x, batch -> x"), BatchNorm(4)]
    module, data = Sequential("x, edge_index, batch", layers).eval(), graphs(9)
    weights, state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    frame = benchmark(module, data, seconds=0)
    assert_close((module.state_dict(), torch.get_rng_state()), (weights, state), atol=0, rtol=0)
    assert not module.training
    assert all(p.grad is None for p in module.parameters())
    assert frame[frame["mode"] == "training"].batch_size.tolist() == [8, 9]
    assert "batch norm" in caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": []}, "no graphs"),
        ({"data": "rest15.csv"}, "neither a file nor a dataset"),
        ({"batch_sizes": [0]}, "from 1 to the data's 12 graphs"),
        ({"batch_sizes": [13]}, "from 1 to the data's 12 graphs"),
        ({"seconds": float("nan")}, "`seconds=`"),
        ({"device": "nowhere"}, "can't be used"),
        ({"model": len}, "can't be timed"),
        ({"data": [Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)]}, "takes x.*vectors="),
        ({"data": ROWS[["text"]]}, "names no aspects"),
    ],
)
def test_what_cant_be_timed_says_why(given, message):
    with pytest.raises(InputError, match=message):
        benchmark(**{"model": GCN(8, 4, 1), "data": graphs()} | given)


@pytest.mark.slow
def test_our_module_is_timed_on_a_frame_whose_labels_it_doesnt_know():
    frame = benchmark(repwalk(), ROWS.assign(label=["yes", "no"]), seconds=0)
    assert frame.batch_size.tolist() == [1, 2, 1, 2]


@pytest.mark.slow
def test_an_analyzer_finds_the_aspects_of_bare_texts_and_gets_a_row_from_text(bundled):
    frame = benchmark(bundled, ROWS[["text"]], batch_sizes=[2], seconds=0)
    assert frame["mode"].tolist() == ["inference", "training", "text"]
    assert (frame.graphs_per_second > 0).all()


@pytest.mark.slow
def test_a_stock_rgcn_is_timed_on_rest14(public_data, vectors, tmp_path):
    data = AspectSentiment(tmp_path, "rest14", "test", vectors=vectors)
    model = runpy.run_path(Path(__file__).parents[2] / "examples" / "rgcn.py")["RGCN"]
    frame = aspectgraph.benchmark(
        model(data.num_features, data.num_relations, 3), data, batch_sizes=[8, 128], seconds=0
    )
    assert frame["mode"].tolist() == ["inference"] * 2 + ["training"] * 2
    assert frame[SHARES].sum(axis=1).tolist() == pytest.approx([1] * 4)
    assert frame.peak_memory_mb[0] < frame.peak_memory_mb[1] < frame.peak_memory_mb[3]


@pytest.mark.slow
def test_the_command_times_a_saved_model_and_a_case(cli, labelled):
    aspectgraph.Analyzer.from_module(repwalk()).save("my[b]model")
    flags = ["--batch-sizes", "4,16", "--seconds", 0, "--cases", "selective-conv", "--quick", "--synthetic"]
    done = cli("benchmark", "--model", "my[b]model", "--data", labelled, *flags, "--json", "out/speed.json")
    assert done.status == 0, done.err
    assert "my[b]model" in done.out, done.err
    assert "raw text" in done.out, done.err
    results = json.loads(Path("out/speed.json").read_text())
    assert list(results["cases"]) == ["selective-conv", "my[b]model inference", "my[b]model training"]
    assert all(case["ratio"] == pytest.approx(case["ours"] / case["baseline"]) for case in results["cases"].values())
    assert [row.get("batch_size") for row in results["measurements"]["my[b]model"]] == [4, 16, 4, 16, None]
    assert results["machine"]["processor"] in Path("out/speed.md").read_text()
    assert Path("out/speed.png").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cases", "fast"], "no case 'fast'"),
        (["--json", "speed.png"], "ends in .json"),
        (["--json", "a.json", "--data", "a.json", "--overwrite"], "part of the input"),
        (["--batch-sizes", "big"], "--batch-sizes"),
        (["--model", "nowhere"], "nowhere"),
    ],
)
def test_the_command_refuses_before_it_times(cli, flags, message):
    Path("a.json").write_text('["The tea was good."]')
    done = cli("benchmark", *flags)
    assert done.status == 2
    assert message in done.err
