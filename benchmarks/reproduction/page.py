"""docs/results.md: the words of page.md, filled with tables and plots from the table of runs."""

import json
from pathlib import Path
from string import Template

from matplotlib.figure import Figure

from aspectgraph.pipeline.hub import BUNDLED_MODELS
from reproduction import plan
from reproduction.analyses import SHARES
from reproduction.plan import SEMEVAL14
from reproduction.tables import all_tables, values, whole_models

DOCS = Path(__file__).parents[2] / "docs"


def _accuracy_and_rate() -> dict[str, tuple[float, dict[str, float]]]:
    """Each model's aspects per second, and its test accuracy on the datasets where it has one."""
    rates, bundled = (json.loads((plan.RESULTS / f"{name}.json").read_text()) for name in ("throughput", "bundled"))
    accuracy = {name: {d: 100 * bundled[name][d]["accuracy"] for d in SEMEVAL14} for name in BUNDLED_MODELS}
    for name, setup in whole_models(bert=False):
        if setup.results():
            accuracy.setdefault(name, {})[setup.dataset] = 100 * values(setup, "test", "accuracy").mean()
    return {name: (rate, accuracy.get(name, {})) for name, rate in rates["models"].items()}


def _choosing(path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, 2), SEMEVAL14, strict=True):
        for (name, (rate, accuracy)), marker in zip(_accuracy_and_rate().items(), "*PosD^", strict=True):
            axes.plot(rate, accuracy.get(dataset, float("nan")), marker, markersize=10, label=name)
        axes.set(title=dataset, xscale="log", xlabel="aspects a second, from raw text", ylabel="test accuracy")
        axes.margins(0.15)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def _has_curves() -> bool:
    return any(plan.tuned(dataset).results() for dataset in SEMEVAL14)


def page_text(bert: bool = False) -> str:
    plot = "![Accuracy against the share of words dropped](images/dropping.png)" if _has_curves() else "(not run)"
    words = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8"))
    return words.substitute(all_tables(bert), dropping=plot)


def _dropping(path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, 2), SEMEVAL14, strict=True):
        axes.set(title=dataset, xlabel="share of the words dropped", ylabel="test accuracy")
        for order in ("lowest", "random", "highest") if plan.tuned(dataset).results() else ():
            curve = 100 * values(plan.tuned(dataset), "analyses", "dropping", order).mean(axis=0)
            axes.plot(SHARES, curve, "o-", label=order if order == "random" else f"{order} weights first")
            axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def _sweeps(path: Path, bert: bool) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (key, points) in zip(figure.subplots(1, 2, sharey=True), plan.SWEEPS.items(), strict=True):
        axes.set(xlabel=key, xticks=points, ylabel="test accuracy on rest14")
        for name, selection in plan.SELECTIONS.items():
            setups = {point: plan.transformer("rest14", bert=bert, **selection | {key: point}) for point in points}
            means = {point: 100 * values(s, "test", "accuracy").mean() for point, s in setups.items() if s.results()}
            axes.plot(list(means), list(means.values()), "o-", label=name)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def write_page(bert: bool = False) -> None:
    if _has_curves():
        _dropping(DOCS / "images" / "dropping.png")
    _sweeps(DOCS / "images" / "sweeps.png", bert)
    _choosing(DOCS / "images" / "choosing.png")
    (DOCS / "results.md").write_text(page_text(bert), encoding="utf-8")
