"""Result files as Markdown tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import getitem

import numpy as np

from reproduction import plan
from reproduction.plan import REPWALK_SETS, SEMEVAL14, Setup

NOT_RUN = "not run"
_STEPS = ("Step", "Data", "Seeds", "Best-on-test accuracy", "Paper")
# Accuracy and macro-F1 as the papers print them.
REPWALK = {"rest14": "83.8 / 76.9", "laptop14": "78.2 / 74.3", "twitter": "74.4 / 72.6", "rest16": "89.6 / 71.2"}
ABLATED = {
    "use_words": ("81.8 / 73.2", "76.2 / 71.9"),
    "use_tags": ("81.7 / 73.0", "75.4 / 71.7"),
    "use_relations": ("80.9 / 71.3", "75.8 / 71.7"),
    "use_graph": ("79.2 / 66.1", "74.1 / 70.0"),
    "use_gru": ("79.3 / 67.6", "73.2 / 68.3"),
}
TNET = {"rest14": 80.7, "laptop14": 76.5, "twitter": 75.0, "rest16": 86.2}
SAGCN = {"rest14": "85.8 / 79.7", "laptop14": "81.7 / 78.8"}
TABLE_3 = ("85.8 / 79.7", "85.7 / 79.2", "85.2 / 78.1", "84.5 / 76.2", "82.0 / 71.2", "81.8 / 71.2", "84.6 / 76.6")


def values(setup: Setup, *path: str) -> np.ndarray:
    """One figure from each of a setup's runs."""
    return np.array([reduce(getitem, path, result) for result in setup.results()])


def _summary(shares: Sequence[float] | np.ndarray) -> str:
    found = 100 * np.asarray(shares)
    return (
        NOT_RUN if not len(found) else f"{found.mean():.1f}" + (f" ± {found.std(ddof=1):.1f}" if len(found) > 1 else "")
    )


def cell(setup: Setup, *path: str) -> str:
    return _summary(values(setup, *path))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def scores(rows: Iterable[tuple[str, Setup, str]], *, paper: bool = True) -> str:
    def line(name: str, setup: Setup, printed: str) -> list[object]:
        figures = [
            cell(setup, "test", "accuracy"),
            cell(setup, "test", "macro_f1"),
            cell(setup, "best_on_test", "accuracy"),
        ]
        return [
            name,
            setup.dataset,
            len(setup.results()),
            *(figures if setup.results() else [NOT_RUN, "", ""]),
            *[printed] * paper,
        ]

    header = ["Model", "Data", "Seeds", "Accuracy", "Macro-F1", "Best-on-test accuracy", *["Paper"] * paper]
    return table(header, (line(*row) for row in rows))


def _tuning() -> str:
    def loss(setup: Setup) -> str:
        if not setup.path(0).exists():
            return NOT_RUN
        text = f"{values(setup, 'validation', 'val_loss')[0]:.3f}"
        return f"**{text}**" if setup.name == plan.tuned(setup.dataset).name else text

    names = [", ".join(f"`{key}={value}`" for key, value in point.items()) or "defaults" for point in plan.GRID]
    return table(["Data", *names], ([dataset, *map(loss, plan.candidates(dataset))] for dataset in REPWALK_SETS))


def _protocol() -> str:
    def lines(dataset: str) -> Iterator[list[object]]:
        stopped, (unstopped, closest) = plan.tuned(dataset), plan.authors_protocol(dataset)
        epochs = {run["seed"]: len(run["by_epoch"]["test_accuracy"]) for run in stopped.results()}
        as_long = [
            max(run["by_epoch"]["test_accuracy"][: epochs[run["seed"]]])
            for run in unstopped.results()
            if run["seed"] in epochs
        ]
        steps = {
            "Table 1's runs": values(stopped, "best_on_test", "accuracy"),
            "+ the held-out tenth": as_long,
            "+ all 30 epochs": values(unstopped, "best_on_test", "accuracy"),
            "+ markers and CoreNLP's parses": values(closest, "best_on_test", "accuracy"),
        }
        return ([name, dataset, len(found), _summary(found), REPWALK[dataset]] for name, found in steps.items())

    return table(_STEPS, (line for dataset in SEMEVAL14 for line in lines(dataset)))


def _bert_protocol() -> str:
    def line(name: str, setup: Setup, dataset: str) -> list[object]:
        return [name, dataset, len(setup.results()), cell(setup, "best_on_test", "accuracy"), SAGCN[dataset]]

    steps = {
        "Table 2's run": lambda dataset: plan.transformer(dataset, bert=True),
        "+ the held-out tenth, CoreNLP's parses and a fourth epoch": plan.unselected_bert,
    }
    return table(_STEPS, (line(name, make(d), d) for d in SEMEVAL14 for name, make in steps.items()))


def _if_run(setup: Setup, cells: Callable[[], list[str]], width: int) -> list[str]:
    return cells() if setup.results() else [NOT_RUN] + [""] * (width - 1)


def _recall() -> str:
    def line(dataset: str, order: str, name: str) -> list[str]:
        setup = plan.tuned(dataset)
        found = 100 * values(setup, "analyses", "recall", order)
        return [dataset, name, *_if_run(setup, lambda: [f"{x:.1f}" for x in found.mean(axis=0)], 3)]

    kinds = {"highest": "RepWalk's weights", "random": "chance"}
    return table(
        ["Data", "Ranked by", "Top 1", "Top 2", "Top 3"], (line(d, *kind) for d in SEMEVAL14 for kind in kinds.items())
    )


def _spelling() -> str:
    def line(dataset: str) -> list[str]:
        setup = plan.tuned(dataset)

        def cells() -> list[str]:
            own = [cell(setup, "analyses", "spelling", key) for key in ("clean_accuracy", "other_accuracy")]
            rate = values(setup, "analyses", "spelling", "error_rate").mean()
            return [
                f"{rate:.1%}",
                *own,
                f"{100 * values(setup, 'best_on_test', 'accuracy').mean() - TNET[dataset]:+.1f}",
            ]

        return [dataset, *_if_run(setup, cells, 4)]

    header = ["Data", "Unknown words", "Accuracy without any", "Accuracy with some", "Best-on-test less TNet's"]
    return table(header, map(line, REPWALK_SETS))


def whole_models(bert: bool) -> list[tuple[str, Setup]]:
    size = "BERT-base" if bert else "small"
    makers = {
        "RepWalk": plan.default,
        f"SA-GCN, {size}": lambda dataset: plan.transformer(dataset, bert=bert),
        f"No graph, {size}": lambda dataset: plan.transformer(dataset, "pair", bert=bert),
    } | {"SA-GCN, BERT-base": lambda dataset: plan.transformer(dataset, bert=True)}
    return [(name, make(dataset)) for dataset in SEMEVAL14 for name, make in makers.items()]


def all_tables(bert: bool) -> dict[str, str]:
    def small(dataset: str, arch: str = "sagcn", **settings: object) -> Setup:
        return plan.transformer(dataset, arch, bert=bert, **settings)

    size = "BERT-base" if bert else "small"
    models = whole_models(bert)
    ablations, markers, parsers = [], [], []
    for i, dataset in enumerate(SEMEVAL14):
        ablations += [
            (name, plan.tuned(dataset, **{key: False}), ABLATED[key][i]) for name, key in plan.ABLATIONS.items()
        ]
        markers += [
            ("without markers", plan.tuned(dataset), ""),
            ("with markers", plan.tuned(dataset, markers=True), ""),
        ]
        parsers += [
            (name, setup, "") for name, setup in zip(("CoreNLP", "spaCy"), plan.parser_pair(dataset), strict=True)
        ]
    variants = zip(plan.TABLE_3.items(), TABLE_3, strict=True)
    sweeps = [
        (f"{key} = {value}, {name}", selection | {key: value})
        for key, points in plan.SWEEPS.items()
        for name, selection in plan.SELECTIONS.items()
        for value in points
    ]
    return {
        "defaults": scores(((name, setup, "") for name, setup in models if "BERT" not in name or bert), paper=False),
        "table1": scores(("RepWalk", plan.tuned(dataset), REPWALK[dataset]) for dataset in REPWALK_SETS),
        "tuning": _tuning(),
        "ablations": scores(ablations),
        "markers": scores(markers, paper=False),
        "parsers": scores(parsers, paper=False),
        "protocol": _protocol(),
        "recall": _recall(),
        "spelling": _spelling(),
        "table2": scores((name, setup, SAGCN[setup.dataset]) for name, setup in plan.table_2()),
        "bert_protocol": _bert_protocol(),
        "table3": scores((name, small("rest14", **settings), printed) for (name, settings), printed in variants),
        "sweeps": scores(((name, small("rest14", **point), "") for name, point in sweeps), paper=False),
        "batching": scores(((name, setup, "") for name, setup in plan.batchings()), paper=False),
        "mams": scores(
            [("RepWalk", Setup("mams", "repwalk"), ""), (f"SA-GCN, {size}", small("mams"), "")], paper=False
        ),
        "arts": table(
            ["Model", "Trained on", "Seeds", "Accuracy", "Robustness"],
            (
                [name, s.dataset, len(s.results()), cell(s, "arts", "accuracy"), cell(s, "arts", "robustness")]
                for name, s in models
            ),
        ),
        "int8": table(
            ["Model", "Data", "Seeds", "float32", "int8"],
            (
                [name, s.dataset, len(s.results()), *(cell(s, "test", key) for key in ("accuracy", "int8_accuracy"))]
                for name, s in models
                if s.results() and all("int8_accuracy" in result["test"] for result in s.results())
            ),
        ),
    }
