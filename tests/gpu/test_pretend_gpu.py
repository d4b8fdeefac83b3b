"""The pretend GPU runs all the `cuda` tests, and it does refuse what a real one would."""

import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch
from samples import ROOT


@pytest.mark.slow
@pytest.mark.skipif(torch.version.cuda is not None or sys.platform != "linux", reason="needs a CPU-only torch on Linux")
def test_the_cuda_tests_pass_on_the_pretend_gpu():
    assert shutil.which("g++"), "the pretend GPU is built with g++"
    files = [path for path in ROOT.glob("tests/**/test_*.py") if "pytest.mark.cuda" in path.read_text("utf-8")]
    command = [sys.executable, "-P", "-m", "pytest", "-q", "-p", "pretend_gpu", "-m", "cuda", *sorted(files)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "-p pretend_gpu" not in done.stdout, "no test is skipped for lack of a GPU"


@pytest.mark.cuda
@pytest.mark.parametrize("mix", [torch.add, torch.matmul, lambda a, b: torch.cat([a, b]), lambda a, b: b[a.long()]])
def test_a_mix_of_devices_raises(mix):
    with pytest.raises(RuntimeError, match="device"):
        mix(torch.ones(2, device="cuda"), torch.ones(2))


@pytest.mark.cuda
@pytest.mark.parametrize(
    "read",
    [lambda x: x.sum().item(), torch.Tensor.cpu, torch.nonzero, torch.unique, lambda x: x[x > 0], lambda x: x[[0]]],
)
def test_a_sync_is_counted_and_in_a_capture_it_raises(read, pretend):
    x, generator = torch.ones(2, device="cuda"), torch.cuda.default_generators[0]
    read(x)
    assert pretend.syncs.total() == 1
    state = generator.clone_state()
    with pytest.raises(RuntimeError, match="during capture"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        read(x)
    with pytest.raises(RuntimeError, match="outside graph capture"):
        torch.rand_like(x)
    generator.graphsafe_set_state(state)


@pytest.mark.cuda
def test_a_graph_reads_tensors_anew_and_keeps_pythons_numbers():
    x, total, factor = torch.ones(1, device="cuda"), torch.zeros(1, device="cuda"), 2
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total += x * factor
    x.fill_(5)
    factor = 3
    graph.replay()
    assert total.item() == 10


def use_the_gpu():
    return torch.ones(1, device="cuda").item()


@pytest.mark.cuda
def test_a_forked_process_cannot_use_the_gpu(pretend):
    use_the_gpu()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert "forked subprocess" in str(pool.submit(use_the_gpu).exception())
