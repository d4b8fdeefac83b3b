"""Runs the cases, and gathers their results as `--json` writes them."""

import gc
from collections.abc import Iterable
from statistics import median
from typing import Any

import torch

from aspectgraph.benchmarks.cases import GRAPH_CASES, Case
from aspectgraph.benchmarks.int8_cases import INT8_CASES, reason_to_skip
from aspectgraph.benchmarks.machine import machine
from aspectgraph.benchmarks.one_pass_cases import ONE_PASS_CASES
from aspectgraph.benchmarks.profile import profile
from aspectgraph.benchmarks.text_cases import TEXT_CASES, model_rates, text_host
from aspectgraph.benchmarks.timing import fastest, rates_in_turn
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.errors import InputError
from aspectgraph.progress import notice, progress_bar

Record = dict[str, Any]
TENSOR_CASES = GRAPH_CASES | ONE_PASS_CASES
CASES = TENSOR_CASES | TEXT_CASES | INT8_CASES
# The profile is first, so that its peak memory is RepWalk's own. `text-host` forks, which a grown process does slowly.
NAMES = ("profile", "text-host", *CASES, "models")


def chosen(cases: str | None) -> list[str]:
    """The names in a list with commas, in the order in which they run. An int8 row comes with its case."""
    given = NAMES if cases is None else [name.strip() for name in cases.split(",")]
    names = {name if name in NAMES else name.removesuffix("-int8") for name in given}
    if unknown := sorted(names - set(NAMES)):
        raise InputError(f"There is no case {unknown[0]!r}. Choose from: {', '.join(NAMES)}.")
    return [name for name in NAMES if name in names]


def compared(case: Case, forms: Iterable[str], device: torch.device, repeats: int) -> dict[str, Record]:
    """For each form of our side: its median rate, the baseline's, their ranges and their ratio."""
    baseline, size, products = fastest(case.baseline, device)
    sides = {form: case.ours(form) for form in forms}
    for side in sides.values():
        side()
    rates = rates_in_turn({"baseline": baseline} | sides, device, min(repeats, 3) if case.slow else repeats)
    theirs = rates.pop("baseline")
    return {
        form: {
            "ours": median(ours),
            "baseline": median(theirs),
            "ratio": median(ours) / median(theirs),
            "ours_range": [min(ours), max(ours)],
            "baseline_range": [min(theirs), max(theirs)],
            "form": form,
            "passes": len(ours),
            "baseline_batch_size": size,
            "baseline_products": products,
            **case.notes,
        }
        for form, ours in rates.items()
    }


def _rows(name: str, work: Workload) -> dict[str, Record]:
    case = CASES[name](work)
    found = compared(case, dict.fromkeys([case.form, "float32", *["int8"] * case.int8]), work.device, work.repeats)
    for row in found.values():
        row["float32_ratio"] = found["float32"]["ratio"]
        row["precision_gain"] = row["ours"] / found["float32"]["ours"]
    return {name: found[case.form]} | ({f"{name}-int8": found["int8"]} if case.int8 else {})


def run(names: list[str], work: Workload) -> Record:
    data = "real" if work.real else "synthetic"
    results: Record = {"machine": machine(work.device), "data": data, "repeats": work.repeats, "cases": {}}
    with progress_bar("Timing", len(names), "cases") as advance:
        for name in names:
            if name == "profile":
                results["profile"] = profile(work)
            elif name not in TENSOR_CASES and not work.real:
                notice(f"Skipped {name}, which needs real text and a parser.")
            elif name in INT8_CASES and (reason := reason_to_skip(name, work)):
                notice(f"Skipped {name}, which {reason}.")
            elif name == "text-host":
                results["cases"][name] = text_host(work)
            elif name == "models":
                results["models"] = model_rates(work)
            else:
                results["cases"] |= _rows(name, work)
            gc.collect()
            advance(1)
    return results
