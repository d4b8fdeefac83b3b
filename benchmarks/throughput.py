"""Time aspectgraph against plain baselines. `docs/performance.md` explains the cases.

It runs from a plain checkout with torch, PyG and transformers alone, on synthetic trees.
"""

import argparse
import importlib.util
import json
import sys
from pathlib import Path

if importlib.util.find_spec("aspectgraph") is None:
    # Not by way of sys.path, where the checkout's datasets/ would hide Hugging Face's.
    spec = importlib.util.spec_from_file_location(
        "aspectgraph", Path(__file__).parents[1] / "aspectgraph" / "__init__.py"
    )
    sys.modules["aspectgraph"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["aspectgraph"])

from aspectgraph.benchmarks.cases import CASES, NEED_A_PARSER
from aspectgraph.benchmarks.machine import machine
from aspectgraph.benchmarks.output import markdown, plot
from aspectgraph.benchmarks.profile import profile
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.errors import AspectGraphError
from aspectgraph.memory import keep_freed_memory
from aspectgraph.models.running import choose_device


def main() -> None:
    names = ["profile", *CASES, "models"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cases", default=",".join(names), help=f"Any of: {', '.join(names)}.")
    parser.add_argument(
        "--json", type=Path, help="Write the results here, with a .md table and a .png plot beside them."
    )
    parser.add_argument("--repeats", type=int, default=5, help="Timed passes of each side.")
    parser.add_argument("--synthetic", action="store_true", help="Use no data, parser or download.")
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, to check the benchmark itself.")
    arguments = parser.parse_args()
    # An int8 figure comes with its float32 case.
    chosen = {name.strip().removesuffix("-int8") for name in arguments.cases.split(",")}
    if unknown := chosen - set(names):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(names)}")
    try:
        device = choose_device(arguments.device)
    except AspectGraphError as error:
        parser.error(str(error))

    keep_freed_memory()
    work = Workload(device, max(arguments.repeats, 1), not arguments.synthetic, arguments.quick)
    _ = work.examples
    results = {
        "machine": machine(device),
        "data": "real" if work.real else "synthetic",
        "repeats": work.repeats,
        "cases": {},
    }
    for name in (name for name in names if name in chosen):
        print(f"Timing {name}", file=sys.stderr, flush=True)
        if name == "profile":  # First, so that its peak memory is RepWalk's own.
            results["profile"] = profile(work)
        elif name in NEED_A_PARSER and not work.real:
            print(f"Skipped {name}, which needs real text and a parser", file=sys.stderr)
        elif name == "models":
            from aspectgraph.benchmarks.models import model_rates

            results["models"] = model_rates(work)
        else:
            results["cases"] |= CASES[name](work)
    print(markdown(results))
    if arguments.json:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        arguments.json.with_suffix(".md").write_text(markdown(results), encoding="utf-8")
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
        if importlib.util.find_spec("matplotlib"):
            plot(results, arguments.json.with_suffix(".png"))


if __name__ == "__main__":
    main()
