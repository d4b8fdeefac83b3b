"""Check the GPU path: the headline cases of the benchmark, then the `cuda` tests, and then the other cases.

Each case is timed beside its baseline in float32 and in bfloat16. Training is replayed in those, and timed `eager` too.

It needs a checkout, torch, PyG, transformers, pytest and the wheels in `WHEELS`, but no spaCy, data or network. It
writes gpu-check.json, profile.txt and tests.txt as it goes, goes on past a failure, and exits with 1 if there was any.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WHEELS = ("lazy_loader", "pydantic", "hypothesis")
FORMS = ("float32", "bfloat16", "eager", "compiled")
HEADLINES = ("repwalk-train", "repwalk-infer", "bundled-fast-from-ids", "bundled-from-ids", "sagcn-infer")
# Not training, whose pass is a whole epoch: too many kernels to sum up quickly.
PROFILED = HEADLINES[1:]
Record = dict[str, Any]


@cache
def _workload(device: str, quick: bool) -> Any:
    from aspectgraph.benchmarks.workload import Workload
    from aspectgraph.devices import choose_device

    return Workload(choose_device(device), 1 if quick else 3, real=False, quick=quick)


def describe(work: Any) -> Record:
    from aspectgraph.benchmarks.machine import machine
    from aspectgraph.benchmarks.suite import TENSOR_CASES

    return {"machine": machine(work.device), "names": list(TENSOR_CASES)}


@lru_cache(maxsize=1)
def _case(work: Any, name: str) -> Any:
    from aspectgraph.benchmarks.suite import CASES

    return CASES[name](work)


def time_case(work: Any, name: str, *forms: str) -> Record:
    """A row for each form. The baseline is timed once for them all."""
    from aspectgraph.benchmarks.suite import compared

    return compared(_case(work, name), forms, work.device, work.repeats)


def profile_case(work: Any, name: str) -> Record:
    import torch

    case = _case(work, name)
    side = case.ours(case.form)
    side()
    with torch.profiler.profile() as seen:
        side()
    key = "self_device_time_total" if work.device.type == "cuda" else "self_cpu_time_total"
    return {"table": seen.key_averages().table(sort_by=key, row_limit=25)}


def limit(work: Any) -> Record:
    from aspectgraph.benchmarks.profile import share_of_limit

    return share_of_limit(work)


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


def run_tests(log: Path, limit: float, compiling: bool) -> Record:
    """The outcomes are read from pytest's log, so those of the tests that finished outlast a stop or a crash."""
    tests = sorted(ROOT.glob("tests/**/test_*.py"))
    # Only files with `cuda` tests are collected, since others import spaCy.
    files = [str(path) for path in tests if "pytest.mark.cuda" in path.read_text(encoding="utf-8")]
    marks = "cuda" if compiling else "cuda and not slow"
    options = ["-v", "--color=no", "--continue-on-collection-errors", "-m", marks]
    # With -P, the checkout's datasets/ doesn't hide Hugging Face's.
    command, failed = [sys.executable, "-P", "-u", "-m", "pytest", *options, *files], {}
    with log.open("w") as stream, subprocess.Popen(command, cwd=ROOT, stdout=stream, stderr=stream) as process:
        try:
            if process.wait(limit):
                failed["pytest"] = f"It exited with {process.returncode}."
        except subprocess.TimeoutExpired:
            failed["pytest"] = f"Stopped after {limit:.0f} s."
            process.send_signal(signal.SIGINT)  # It then prints the failures so far.
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
    outcomes = dict(re.findall(r"(?m)^(\S+::.+?) (PASSED|SKIPPED|FAILED|ERROR)\b", log.read_text("utf-8", "replace")))
    failed |= {name: f"See {log.name}." for name, outcome in outcomes.items() if outcome in ("FAILED", "ERROR")}
    passed, skipped = (list(outcomes.values()).count(outcome) for outcome in ("PASSED", "SKIPPED"))
    return {"passed": passed, "skipped": skipped, "failed": failed or ({} if passed else {"pytest": "No test ran."})}


def _use_checkout(scratch: Path) -> None:
    """Have other processes import this checkout's package, offline and with a cache of their own."""
    (scratch / "aspectgraph").symlink_to(ROOT / "aspectgraph")
    sys.path.insert(0, str(scratch))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")]))
    os.environ.update(ASPECTGRAPH_CACHE=str(scratch / "cache"), ASPECTGRAPH_OFFLINE="1", HF_HUB_OFFLINE="1")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # The tests need none of the machine's own plugins.


class Results:
    """What has been found. It is written after each step, so that a run that is cut short leaves it."""

    def __init__(self, folder: Path, machine: Record) -> None:
        self.folder = folder
        self.record: Record = {"machine": machine, "data": "synthetic", "cases": {}, "failed": {}}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "profile.txt").write_text("")

    def say(self, line: str) -> None:
        print(line, flush=True)
        (self.folder / "gpu-check.json").write_text(json.dumps(self.record, indent=1) + "\n")

    def is_failure(self, name: str, found: Record) -> bool:
        """Whether a job failed. If so, that is recorded."""
        if "error" in found:
            self.record["failed"][name] = found["error"]
            self.say(f"{name}: {found['error'].strip().splitlines()[-1]}")
        return "error" in found

    def add_case(self, name: str, rows: Record) -> None:
        for form, row in rows.items():
            key = name if form == "float32" else f"{name}-{form}"
            self.record["cases"][key] = row
            self.say(f"{key}: {row['ours']:,.0f} graphs/s, {row['ratio']:.2f} times the baseline")

    def add_profile(self, name: str, table: str) -> None:
        with (self.folder / "profile.txt").open("a", encoding="utf-8") as stream:
            print(name, table, sep="\n", file=stream)


def check(arguments: argparse.Namespace, worker: Worker) -> int:
    if "error" in (described := worker(describe)):
        sys.exit(described["error"].strip().splitlines()[-1])
    names = arguments.cases.split(",") if arguments.cases else described["names"]
    results, forms = Results(arguments.out, described["machine"]), arguments.forms.split(",")
    # A case that fails is tried again at the end, one form at a time.
    retries: list[tuple[str, str]] = []

    def time_cases(some: list[str]) -> None:
        for name in some:
            own = [form for form in forms if form != "compiled" and (form != "eager" or "-train" in name)]
            if own and not results.is_failure(name, found := worker(time_case, name, *own)):
                results.add_case(name, found)
                if name in PROFILED and not results.is_failure(f"{name}-profile", seen := worker(profile_case, name)):
                    results.add_profile(name, seen["table"])
            elif len(own) > 1:
                retries.extend((name, form) for form in own)

    time_cases([name for name in HEADLINES if name in names])
    seconds = max(worker.deadline - time.monotonic(), 0) * 2 / 3
    tests = results.record["tests"] = run_tests(arguments.out / "tests.txt", seconds, "compiled" in forms)
    results.say(f"tests: {tests['passed']} passed, {tests['skipped']} skipped, {len(tests['failed'])} failures")
    if not results.is_failure("limit", gflops := worker(limit)):
        results.record["gflops"] = gflops
        results.say(f"RepWalk's inference is at {gflops['share']:.0%} of the device's limit")
    time_cases([name for name in names if name not in HEADLINES])
    for name, form in retries + [(name, "compiled") for name in names if "compiled" in forms]:
        if not results.is_failure(f"{name}-{form}", found := worker(time_case, name, form)):
            results.add_case(name, found)
    failures = len(results.record["failed"]) + len(tests["failed"])
    print(f"{failures} failures. The results are in {arguments.out}.")
    return 1 if failures else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="Where the cases run. The tests take the first GPU.")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-check", help="The folder for the results.")
    parser.add_argument("--cases", help="Some of the benchmark's cases, with commas.")
    parser.add_argument("--forms", default=",".join(FORMS[:-1]), help="With commas. `compiled` adds minutes.")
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
        sys.exit(check(arguments, worker))


if __name__ == "__main__":
    main()
