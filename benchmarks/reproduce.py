"""Run the papers' experiments, skipping finished runs, and write docs/results.md from the result files.

Several copies can run at once, on one core each (OMP_NUM_THREADS=1); they share the work.
"""

import argparse

from filelock import FileLock, Timeout
from reproduction import plan
from reproduction.running import run

from aspectgraph.environment import cache_root
from aspectgraph.memory import keep_freed_memory


def main() -> None:
    names = [name for name, _ in plan.experiments()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", help=f"Any of: {', '.join(names)}. The default is all.")
    parser.add_argument("--seeds", type=int, help="Seeds per setup, in place of each experiment's own number.")
    parser.add_argument("--bert", action="store_true", help="Use BERT-base wherever the small preset is the default.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--write-only", action="store_true", help="Run nothing; just write the page.")
    arguments = parser.parse_args()
    if unknown := set(arguments.experiments) - set(names):
        parser.error(f"there is no experiment {unknown.pop()}; choose from {', '.join(names)}")
    keep_freed_memory()
    for name in [] if arguments.write_only else arguments.experiments or names:
        setups = dict(plan.experiments(arguments.bert))[name]
        if any(not setup.seeds for setup in setups):
            print(f"Part of {name} waits for repwalk-tuning to finish.")
        for setup in (setup for setup in setups if setup.seeds):
            for seed in range(arguments.seeds or setup.seeds):
                try:
                    with FileLock(cache_root() / "experiments" / f"{setup.path(seed).stem}.lock", timeout=0):
                        if not setup.path(seed).exists():
                            print(f"{name}: {setup.name}, seed {seed}", flush=True)
                            run(setup, seed, arguments.device)
                except Timeout:
                    continue
    from reproduction.page import write_page

    write_page(arguments.bert)


if __name__ == "__main__":
    main()
