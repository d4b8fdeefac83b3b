"""The whole benchmark, and `gpu_check.py` on a machine that has only what it names, and no network."""

import json
import os
import runpy
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

SCRIPTS = Path(__file__).parents[2] / "benchmarks"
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


def test_the_gpu_check_is_rehearsed_on_the_cpu(bare, tmp_path):
    # Without this, compiling the CPU's kernels would take minutes.
    uncompiled = "import os; os.environ['TORCHDYNAMO_DISABLE'] = '1'"
    done = bare("gpu_check.py", "--device", "cpu", "--quick", "--minutes", 30, "--out", "out", start_up=uncompiled)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["gpu-check.json", "profile.txt"]
    results = json.loads((tmp_path / "out" / "gpu-check.json").read_text())
    assert results["tests"]["passed"] > 0
    assert not results["tests"]["failed"]
    assert not results["failed"]
    for name in GRAPH_CASES:
        forms = [results["cases"][name + ending]["form"] for ending in ("", "-bfloat16", "-compiled")]
        assert forms == ["float32", "bfloat16", "compiled"]
    assert "aten::" in (tmp_path / "out" / "profile.txt").read_text()


def test_the_gpu_check_goes_on_past_a_failing_case(bare, tmp_path):
    flags = ["--device", "cpu", "--quick", "--forms", "bfloat16", "--cases", "broken,selective-conv", "--out", "out"]
    done = bare("gpu_check.py", *flags, start_up="import os; os.environ['PYTEST_ADDOPTS'] = '--no-such-flag'")
    results = json.loads((tmp_path / "out" / "gpu-check.json").read_text())
    assert done.returncode == 1
    assert results["tests"]["failed"]
    assert "KeyError" in results["failed"]["broken-bfloat16"]
    assert list(results["cases"]) == ["selective-conv-bfloat16"]
