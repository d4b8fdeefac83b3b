"""docs/results.md: the words of page.md, filled with tables and plots from the table of runs."""

from pathlib import Path
from string import Template

from matplotlib.figure import Figure

from reproduction import plan
from reproduction.analyses import SHARES
from reproduction.choosing import plot_choosing
from reproduction.tables import all_tables, values

DOCS = Path(__file__).parents[2] / "docs"


def _has_curves() -> bool:
    return any(plan.tuned(dataset).results() for dataset in plan.SEMEVAL14)


def page_text(bert: bool = False) -> str:
    plot = "![Accuracy against the share of words dropped](images/dropping.png)" if _has_curves() else "(not run)"
    words = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8"))
    return words.substitute(all_tables(bert), dropping=plot)


def _dropping(path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, 2), plan.SEMEVAL14, strict=True):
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
    plot_choosing(DOCS / "images" / "choosing.png")
    (DOCS / "results.md").write_text(page_text(bert), encoding="utf-8")
