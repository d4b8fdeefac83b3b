"""Accuracy against throughput for all our models, from the runs, the bundled models' scores and the benchmark."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from reproduction import plan
from reproduction.plan import SEMEVAL14
from reproduction.tables import values, whole_models


def _points() -> dict[str, tuple[float, dict[str, float]]]:
    """Each model's aspects per second, and its test accuracy on the datasets where it has one."""
    rates, bundled = (json.loads((plan.RESULTS / f"{name}.json").read_text()) for name in ("throughput", "bundled"))
    accuracy = {name: {d: 100 * scores[d]["accuracy"] for d in SEMEVAL14} for name, scores in bundled.items()}
    for name, setup in whole_models(bert=False):
        if setup.results():
            accuracy.setdefault(name, {})[setup.dataset] = 100 * values(setup, "test", "accuracy").mean()
    return {name: (rate, accuracy.get(name, {})) for name, rate in rates["models"].items()}


def plot_choosing(path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, 2), SEMEVAL14, strict=True):
        for (name, (rate, accuracy)), marker in zip(_points().items(), "*PosD^", strict=True):
            axes.plot(rate, accuracy.get(dataset, float("nan")), marker, markersize=10, label=name)
        axes.set(title=dataset, xscale="log", xlabel="aspects a second, from raw text", ylabel="test accuracy")
        axes.margins(0.15)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=100)
