"""Run every case of `aspectgraph benchmark`, and write the figures into `docs/performance.md`. Keep the cores idle."""

import argparse
import sys
from pathlib import Path
from typing import Any

from aspectgraph.benchmarks import suite
from aspectgraph.benchmarks.output import markdown, save
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.devices import choose_device
from aspectgraph.environment import keep_freed_memory

RECORD = Path(__file__).parent / "results" / "throughput.json"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
BEGIN, END = "<!-- Written by benchmarks/throughput.py --record -->\n", "<!-- End of the recorded figures -->"


def page_with(results: dict[str, Any]) -> str:
    """The manual with these results' tables. Each model's rate stands in results.md."""
    before, rest = PAGE.read_text(encoding="utf-8").split(BEGIN)
    return f"{before}{BEGIN}\n{markdown(results | {'models': {}})}\n{rest[rest.index(END) :]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", required=True, help=f"Rewrite {RECORD.name} and the page.")
    parser.parse_args()
    keep_freed_memory()
    if not (work := Workload(choose_device(), repeats=5)).real:
        sys.exit("The recorded figures need spaCy and the real data.")
    results = suite.run(list(suite.NAMES), work)
    print(markdown(results))
    save(results, RECORD)
    RECORD.with_suffix(".md").unlink()
    PAGE.write_text(page_with(results), encoding="utf-8")


if __name__ == "__main__":
    main()
