"""Check the GPU path: the `cuda` tests, then the benchmark's cases, and the share of the device's limit.

Training is timed as replayed CUDA graphs, in float32 and bfloat16, and as `eager` steps; each beside the baseline.

It needs a checkout, torch, PyG, transformers, pytest and the wheels in `WHEELS`, but no spaCy, data or network.
It writes gpu-check.json and profile.txt, goes on past a failure, and exits with 1 if there was any.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
WHEELS = ("lazy_loader", "pydantic", "hypothesis")
# Compiling is last, since it is the likeliest to use up the time.
FORMS = ("float32", "bfloat16", "eager", "compiled")
PROFILED = ("repwalk-train", "repwalk-infer", "sagcn-infer", "bundled-fast-from-ids")
Record = dict[str, Any]


@cache
def _workload(device: str, quick: bool) -> Any:
    from aspectgraph.benchmarks.workload import Workload
    from aspectgraph.devices import choose_device

    work = Workload(choose_device(device), 1 if quick else 3, real=False, quick=quick)
    work.fixed_shapes = True  # Also where a CPU rehearses the check.
    return work


def describe(work: Any) -> Record:
    from aspectgraph.benchmarks.machine import machine
    from aspectgraph.benchmarks.suite import TENSOR_CASES

    return {"machine": machine(work.device), "names": list(TENSOR_CASES)}


def time_case(work: Any, name: str, form: str) -> Record:
    from aspectgraph.benchmarks.suite import CASES, compared

    return compared(CASES[name](work), [form], work.device, work.repeats)[form]


def limit(work: Any) -> Record:
    from aspectgraph.benchmarks.profile import share_of_limit

    return share_of_limit(work)


def profile_case(work: Any, name: str) -> Record:
    from aspectgraph.benchmarks.suite import CASES
    from aspectgraph.benchmarks.timing import profiled

    case = CASES[name](work)
    side = case.ours(case.form)
    side()
    with profiled(work.device) as seen:
        side()
    key = "self_device_time_total" if work.device.type == "cuda" else "self_cpu_time_total"
    return {"table": seen.key_averages().table(sort_by=key, row_limit=25)}


def _do(device: str, quick: bool, job: Callable[..., Record], *arguments: str) -> Record:
    return job(_workload(device, quick), *arguments)


class Worker:
    """Does jobs in another process. A failure can spoil CUDA's context, so a new process follows each."""

    def __init__(self, device: str, quick: bool, deadline: float, patience: float) -> None:
        self.arguments, self.deadline, self.patience = (device, quick), deadline, patience
        self.restart()

    def __call__(self, job: Callable[..., Record], *arguments: str) -> Record:
        if (limit := min(self.patience, self.deadline - time.monotonic())) <= 0:
            return {"error": "Not run: the time was up."}
        try:
            return self.pool.submit(_do, *self.arguments, job, *arguments).result(limit)
        except Exception as error:
            self.restart()
            return {"error": f"Stopped after {limit:.0f} s." if type(error) is TimeoutError else traceback.format_exc()}

    def restart(self) -> None:
        for process in multiprocessing.active_children():
            process.kill()
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run_tests(device: str, scratch: Path, limit: float) -> Record:
    """Only files with `cuda` tests are collected, since others import spaCy."""
    tests = sorted(ROOT.glob("tests/**/test_*.py"))
    files = [str(path) for path in tests if "pytest.mark.cuda" in path.read_text(encoding="utf-8")]
    report = scratch / "tests.xml"
    options = ["-q", "-m", "cuda", f"--gpu={device}", "--continue-on-collection-errors", f"--junitxml={report}"]
    try:
        # With -P, the checkout's datasets/ doesn't hide Hugging Face's.
        subprocess.run([sys.executable, "-P", "-m", "pytest", *options, *files], cwd=ROOT, timeout=limit, check=False)
        cases = list(ElementTree.parse(report).iter("testcase"))
    except (subprocess.TimeoutExpired, OSError) as error:
        return {"passed": 0, "skipped": 0, "failed": {"pytest": str(error)}}
    failed = {case.get("name"): part.text for case in cases for part in case if part.tag in ("failure", "error")}
    skipped = sum(case.find("skipped") is not None for case in cases)
    passed = len(cases) - len(failed) - skipped
    return {"passed": passed, "skipped": skipped, "failed": failed or ({} if passed else {"pytest": "No test ran."})}


def _use_checkout(scratch: Path) -> None:
    """Have other processes import this checkout's package, offline and with a cache of their own."""
    (scratch / "aspectgraph").symlink_to(ROOT / "aspectgraph")
    sys.path.insert(0, str(scratch))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")]))
    os.environ.update(ASPECTGRAPH_CACHE=str(scratch / "cache"), ASPECTGRAPH_OFFLINE="1", HF_HUB_OFFLINE="1")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # The tests need none of the machine's own plugins.


def check(arguments: argparse.Namespace, scratch: Path, worker: Worker) -> int:
    found = worker(describe)
    if "error" in found:
        sys.exit(found["error"].strip().splitlines()[-1])
    names = arguments.cases.split(",") if arguments.cases else found["names"]
    results: Record = {"machine": found["machine"], "data": "synthetic", "cases": {}, "failed": {}}
    arguments.out.mkdir(parents=True, exist_ok=True)

    def keep(name: str, record: Record, summary: Callable[[], str]) -> None:
        if "error" in record:
            results["failed"][name] = record["error"]
        print(f"{name}: {record['error'].strip().splitlines()[-1] if 'error' in record else summary()}", flush=True)
        # After each step, so that a run that is cut short leaves its results.
        (arguments.out / "gpu-check.json").write_text(json.dumps(results, indent=1) + "\n")

    results["tests"] = tests = run_tests(arguments.device, scratch, 60 * arguments.minutes / 3)
    keep("tests", tests, lambda: f"{tests['passed']} passed, {len(tests['failed'])} failed, {tests['skipped']} skipped")
    for label in arguments.forms.split(","):
        for name in (name for name in names if label != "eager" or "-train" in name):
            key, row = name if label == "float32" else f"{name}-{label}", worker(time_case, name, label)
            results["cases"] |= {} if "error" in row else {key: row}
            keep(key, row, lambda row=row: f"{row['ours']:,.0f} graphs/s, {row['ratio']:.2f} times the baseline")
        if label == "float32":
            results["gflops"] = worker(limit)
            keep("limit", results["gflops"], lambda: f"RepWalk's inference is at {results['gflops']['share']:.0%}")
            with (arguments.out / "profile.txt").open("w", encoding="utf-8") as stream:
                for name in (name for name in PROFILED if name in names):
                    seen = worker(profile_case, name)
                    print(name, seen.get("table", "failed"), sep="\n", file=stream)
                    keep(f"{name}-profile", seen, lambda: "written")
    print(f"{len(results['failed']) + len(tests['failed'])} failures. The results are in {arguments.out}.")
    return 1 if results["failed"] or tests["failed"] else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:1, ...; cpu rehearses the check.")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-check", help="The folder for the results.")
    parser.add_argument("--cases", help="Some of the benchmark's cases, with commas.")
    parser.add_argument("--forms", default=",".join(FORMS), help=f"Any of: {', '.join(FORMS)}.")
    parser.add_argument("--minutes", type=float, default=7.5, help="What has not run by then counts as failed.")
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, to check the check itself.")
    arguments = parser.parse_args()
    if unknown := set(arguments.forms.split(",")) - set(FORMS):
        parser.error(f"there is no form {unknown.pop()}; choose from {', '.join(FORMS)}")
    needed = ("torch", "torch_geometric", "transformers", "pytest", *WHEELS)
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        parser.error(f"some packages are missing: pip install {' '.join(missing)}")
    seconds = 60 * arguments.minutes
    worker = Worker(arguments.device, arguments.quick, time.monotonic() + seconds, patience=seconds / 5)
    with tempfile.TemporaryDirectory() as scratch:
        _use_checkout(Path(scratch))
        sys.exit(check(arguments, Path(scratch), worker))


if __name__ == "__main__":
    main()
