"""Run the papers' experiments, skipping finished runs, and write docs/results.md from the table of runs.

A killed call goes on from its last epoch. Several copies can run at once, on one core each (OMP_NUM_THREADS=1); they
share the work.
"""

import argparse
from functools import partial

from reproduction import plan
from reproduction.runs import run

from aspectgraph.environment import keep_freed_memory


def main() -> None:
    names = [name for name, _ in plan.experiments()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", help=f"Any of: {', '.join(names)}. The default is all.")
    parser.add_argument("--seeds", type=int, help="Seeds per setup, in place of each experiment's own number.")
    parser.add_argument("--only", default="", help="Just the setups whose name holds this, such as laptop14_cdt.")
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
        setups = [setup for setup in setups if setup.seeds and arguments.only in setup.name]
        if outdated := [key for setup in setups for key in setup.outdated()]:
            plan.LEDGER.update(dict.fromkeys(outdated))
        # Seed by seed, so that a stopped call has treated all alike.
        runs = sorted(((n, s) for s in setups for n in range(arguments.seeds or s.seeds)), key=lambda pair: pair[0])
        plan.LEDGER.complete([(s.key(n), s.key(n), partial(run, s, n, arguments.device)) for n, s in runs])
    from reproduction.page import write_page

    write_page(arguments.bert)


if __name__ == "__main__":
    main()
