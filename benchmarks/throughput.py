"""Time aspectgraph against plain baselines. `docs/performance.md` explains the cases.

It runs from a plain checkout too. Without spaCy or the data, it uses synthetic trees.
"""

import argparse
import importlib.util
import sys
from pathlib import Path

if importlib.util.find_spec("aspectgraph") is None:
    # Not by way of sys.path, where the checkout's datasets/ would hide Hugging Face's.
    spec = importlib.util.spec_from_file_location(
        "aspectgraph", Path(__file__).parents[1] / "aspectgraph" / "__init__.py"
    )
    sys.modules["aspectgraph"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["aspectgraph"])

from aspectgraph.benchmarks import suite
from aspectgraph.benchmarks.output import markdown, save
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.errors import AspectGraphError
from aspectgraph.memory import keep_freed_memory
from aspectgraph.models.inference import choose_device

RECORD = Path(__file__).parent / "results" / "throughput.json"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
BEGIN, END = "<!-- Written by benchmarks/throughput.py --record -->\n", "<!-- End of the recorded figures -->"


def page_with(results: dict[str, object]) -> str:
    """The manual with these results' tables. Each model's rate stands in docs/results.md."""
    before, rest = PAGE.read_text(encoding="utf-8").split(BEGIN)
    return f"{before}{BEGIN}\n{markdown(results | {'models': {}})}\n{rest[rest.index(END) :]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cases", help=f"Any of: {', '.join(suite.NAMES)}.")
    parser.add_argument(
        "--json", type=Path, help="Write the results here, with a .md table and a .png plot beside them."
    )
    parser.add_argument("--repeats", type=int, default=5, help="Timed passes of each side.")
    parser.add_argument("--synthetic", action="store_true", help="Use no data, parser or download.")
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, to check the benchmark itself.")
    parser.add_argument("--record", action="store_true", help=f"Rewrite {RECORD.name}, its plot and {PAGE.name}.")
    arguments = parser.parse_args()
    try:
        names, device = suite.chosen(arguments.cases), choose_device(arguments.device)
    except AspectGraphError as error:
        parser.error(str(error))

    keep_freed_memory()
    work = Workload(device, max(arguments.repeats, 1), not arguments.synthetic, arguments.quick)
    if arguments.record and (work.quick or not work.real or arguments.cases):
        parser.error("--record needs every case, at full size, on the real data")
    results = suite.run(names, work)
    print(markdown(results))
    if arguments.json:
        save(results, arguments.json)
    if arguments.record:
        save(results, RECORD)
        RECORD.with_suffix(".md").unlink()
        PAGE.write_text(page_with(results), encoding="utf-8")


if __name__ == "__main__":
    main()
