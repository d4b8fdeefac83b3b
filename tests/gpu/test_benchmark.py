"""`benchmark` on a GPU, at a small size."""

import json
from pathlib import Path

import pytest
import torch
from forests import sample_store, small_model
from torch_geometric.data import Data
from torch_geometric.nn import GCN

import aspectgraph
from aspectgraph.benchmarks import measurements, suite
from aspectgraph.benchmarks.timed_graphs import StoredGraphs
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.datasets import AspectFileDataset
from aspectgraph.models import CDT, RepWalk

pytestmark = pytest.mark.cuda


def test_batches_grow_past_the_data(monkeypatch):
    monkeypatch.setattr(measurements, "BATCH_SIZES", (2, 32))
    graphs, sizes = [Data(x=torch.randn(2, 4), edge_index=torch.tensor([[0], [1]])) for _ in range(3)], set()
    module = GCN(4, 4, 1)
    module.register_forward_hook(lambda _, __, out: sizes.add(len(out) // 2))
    rows = measurements.measure(module, graphs, "cuda", None, 0, {})
    assert [(row["batch_size"], row["replayed"]) for row in rows] == [(2, False), (32, False)] * 2
    assert max(sizes) == 32


def test_each_repeat_of_a_sentence_is_encoded_anew():
    vocabulary, store = sample_store()
    model, once, tokens = small_model(RepWalk, vocabulary).cuda(), StoredGraphs(store.to("cuda")), []
    model.encoder.gru.register_forward_hook(lambda _, __, out: tokens.append(len(out)))
    for graphs in (once, once.repeated(15)):
        model(next(iter(graphs.epoch(15))))
    assert tokens[1] == 3 * tokens[0]


@pytest.mark.parametrize(("kind", "replayed"), [(RepWalk, True), (CDT, False)])
def test_training_is_timed_as_train_runs_it(kind, replayed, monkeypatch):
    (vocabulary, store), replays, replay = sample_store(), [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    timer = measurements.ModuleTimer(small_model(kind, vocabulary), StoredGraphs(store), torch.device("cuda"), 0)
    row = timer.row("training", 16)
    assert row["replayed"] is replayed
    assert (len(replays) >= 2 * row["steps"]) is replayed


def test_the_command_times_a_saved_model_on_a_file(cli, labelled, small):
    pytest.importorskip("spacy")
    aspectgraph.train(labelled, out="model", epochs=1, device="cpu", **small)
    flags = ["--model", "model", "--data", labelled, "--batch-sizes", 64, "--seconds", 0, "--json", "out.json"]
    done = cli("benchmark", *flags)
    assert done.status == 0, done.err
    assert "training, replayed" in done.out
    results = json.loads(Path("out.json").read_text())
    assert results["machine"]["device"] == torch.cuda.get_device_name()
    assert [row.get("batch_size") for row in results["measurements"]["model"]] == [64, 64, None]


def test_a_dataset_without_labels_is_replayed(labelled_rows, tmp_path):
    pytest.importorskip("spacy")
    (tmp_path / "rows.csv").write_text("text,aspect\n" + "".join(f"{t},{a}\n" for t, a, _ in labelled_rows[:6]))
    data = AspectFileDataset(tmp_path, tmp_path / "rows.csv")
    frame = aspectgraph.benchmark(small_model(RepWalk, data.vocabulary), data[:4], "cuda", batch_sizes=[8], seconds=0)
    assert frame.replayed.tolist() == [False, True]
    assert (data.y == -1).all()


def test_the_cases_run_beside_their_baselines():
    names = ["repwalk-train", "repwalk-infer", "sagcn-train", "sagcn-infer"]
    cases = suite.run(names, Workload(torch.device("cuda"), 1, real=False, quick=True))["cases"]
    assert list(cases) == names
    assert all(case["ratio"] > 0 for case in cases.values())
