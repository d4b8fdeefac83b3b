"""The whole benchmark, and `gpu_check.py` on a machine that has only what it names, no network, and a pretend GPU."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from samples import ROOT
from torch.testing import assert_close

from aspectgraph.benchmarks.int8_cases import onnx_encoder
from aspectgraph.models.kernels.matmul import has_int8

SCRIPTS = ROOT / "benchmarks"
GRAPH_CASES = {f"{model}-{mode}" for model in ("repwalk", "sagcn") for mode in ("train", "infer")}
GRAPH_CASES |= {"repwalk-conv", "selective-conv", "repwalk-infer-twitter", "bundled-from-ids", "bundled-fast-from-ids"}
START_UP = """
import socket, sys
sys.modules.update(dict.fromkeys({hidden}))
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
socket.getaddrinfo = None
"""
pytestmark = pytest.mark.slow


def with_their_needs(names):
    found, waiting = set(), list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in found:
            found.add(name)
            needs = map(Requirement, metadata.requires(name) or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found


@pytest.fixture
def bare(tmp_path):
    """Runs a script with every other package, and the installed aspectgraph, hidden from all its processes."""
    wheels = runpy.run_path(SCRIPTS / "gpu_check.py")["WHEELS"]
    kept = with_their_needs(["torch", "torch-geometric", "transformers", "pytest", *wheels]) | {"aspectgraph"}
    owners = metadata.packages_distributions().items()
    hidden = {module for module, names in owners if not kept & set(map(canonicalize_name, names))}
    assert {"spacy", "pandas", "platformdirs", "defusedxml", "matplotlib"} <= hidden

    def run(script, *arguments, start_up=""):
        (tmp_path / "sitecustomize.py").write_text(START_UP.format(hidden=sorted(hidden)) + start_up)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ASPECTGRAPH")}
        command = [sys.executable, SCRIPTS / script, *map(str, arguments)]
        return subprocess.run(
            command, env=environment | {"PYTHONPATH": str(tmp_path)}, cwd=tmp_path, capture_output=True, text=True
        )

    return run


def test_every_case_of_graphs_runs_on_synthetic_trees(cli, tmp_path):
    done = cli("benchmark", "--quick", "--synthetic", "--device", "cpu", "--repeats", 1, "--json", "out.json")
    assert done.status == 0, done.err
    assert "Skipped text-to-label" in done.err, done.err
    results, table = json.loads((tmp_path / "out.json").read_text()), (tmp_path / "out.md").read_text("utf-8")
    assert results["data"] == "synthetic"
    assert results["machine"]["device"] == "cpu"
    assert set(results["cases"]) >= GRAPH_CASES
    for name, case in results["cases"].items():
        assert case["ratio"] == pytest.approx(case["ours"] / case["baseline"])
        assert f"`{name}`" in table
        assert case["ratio"] == pytest.approx(case["float32_ratio"] * case["precision_gain"])
    found = results["profile"]
    assert min(*found["microseconds_per_graph"].values(), found["gflops"]["share"], found["peak_memory_mb"]) > 0


@pytest.mark.skipif(torch.version.cuda is not None or sys.platform != "linux", reason="needs a CPU-only torch on Linux")
def test_the_gpu_check_runs_and_goes_on_past_a_failing_case(bare, tmp_path):
    # Every file of `cuda` tests is imported, but only a few tests run.
    start_up = f"""
import os
os.environ["PYTEST_ADDOPTS"] = "-k 'from_token_ids and fast or resumed or repwalk_learns and fixed_shapes'"
sys.path.append({str(ROOT / "tests" / "support")!r})
if "pytest" in sys.orig_argv or "--multiprocessing-fork" in sys.orig_argv:
    import pretend_gpu
"""
    cases = "broken,selective-conv,bundled-fast-from-ids"
    flags = ["--quick", "--forms", "bfloat16", "--cases", cases, "--minutes", 20, "--out", "out"]
    done = bare("gpu_check.py", *flags, start_up=start_up)
    assert "1 failures" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 1
    results = json.loads((tmp_path / "out" / "gpu-check.json").read_text())
    assert results["machine"]["device"] == "a pretend GPU"
    assert "KeyError" in results["failed"]["broken"]
    assert list(results["cases"]) == ["bundled-fast-from-ids-bfloat16", "selective-conv-bfloat16"]
    assert results["tests"]["passed"] == 2
    assert done.stdout.startswith("bundled-fast-from-ids"), "the headline figures come first"
    assert "aten::" in (tmp_path / "out" / "profile.txt").read_text()


def test_the_gpu_check_keeps_the_outcomes_of_tests_that_it_had_to_stop(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_some.py").write_text(
        "import time, pytest\n"
        "pytestmark = pytest.mark.cuda\n"
        "def test_right(): pass\n"
        "def test_wrong(): raise ValueError('the cause')\n"
        "def test_endless(): time.sleep(600)\n"
    )
    (tmp_path / "benchmarks").mkdir()
    script = runpy.run_path(shutil.copy(SCRIPTS / "gpu_check.py", tmp_path / "benchmarks"))
    found = script["run_tests"](tmp_path / "log", 8, compiling=False)
    assert found["passed"] == 1
    assert list(found["failed"]) == ["pytest", "tests/test_some.py::test_wrong"]


@pytest.mark.parametrize(("name", "in_use"), [("bundled-onnx", has_int8(torch.device("cpu"))), ("bundled-int8", False)])
def test_an_int8_case_says_whether_int8_is_in_use(name, in_use, cli, public_data, monkeypatch):
    pytest.importorskip("onnxruntime")
    for module in ("inference.analyzer", "benchmarks.int8_cases"):
        monkeypatch.setattr(f"aspectgraph.{module}.has_int8", lambda _: in_use)
    done = cli("benchmark", "--cases", name, "--quick", "--device", "cpu", "--repeats", 1, "--json", "out.json")
    assert done.status == 0, done.err
    case = json.loads(Path("out.json").read_text())["cases"][name]
    assert (case["int8_in_use"], case["form"]) == (in_use, "int8" if in_use else "float32")
    assert ("int8 not in use" in done.out) != in_use


def test_the_onnx_baseline_gives_the_encoders_features(tiny_bert, tmp_path):
    pytest.importorskip("onnxruntime")
    from transformers import AutoModel

    stock = AutoModel.from_pretrained(tiny_bert, add_pooling_layer=False)
    ids = torch.tensor([[2, 11, 12, 13, 3], [2, 14, 3, 0, 0], [2, 15, 16, 3, 0]])
    found = torch.from_numpy(onnx_encoder(stock, tmp_path)(ids.numpy(), (ids > 0).long().numpy()))
    assert_close(found, stock(ids, attention_mask=ids > 0).last_hidden_state, atol=0.05, rtol=0)
