"""The benchmark's results as tables, a JSON file and a plot."""

import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file

Results = dict[str, Any]
_BLUE, _PALE = "#1f6fb5", "#a9c9e8"


class ResultTable(NamedTuple):
    """Cells in Markdown. The first `words` columns are text, and the others numbers."""

    header: list[str]
    rows: list[list[str]]
    words: int = 1
    title: str = ""


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 2 else 2}f}"


def _cases(cases: Results) -> ResultTable:
    def side(case: Results, name: str) -> str:
        ends = case.get(f"{name}_range")
        return _number(case[name]) + (f" ({'–'.join(map(_number, ends))})" if ends else "")

    def precision(case: Results) -> list[str]:
        if case.get("int8_in_use") is False:
            return ["", "int8 not in use"]
        if case.get("form", "float32") == "float32":
            return ["", ""]
        return [f"{_number(case['float32_ratio'])}×", f"{_number(case['precision_gain'])}×, {case['form']}"]

    rows = [
        [f"`{name}`", side(case, "ours"), side(case, "baseline"), f"{_number(case['ratio'])}×", *precision(case)]
        for name, case in cases.items()
    ]
    header = ["Case", "Ours, graphs/s", "Baseline", "Ratio", "In float32", "From precision"]
    filled = [i for i in range(len(header)) if any(row[i] for row in rows)]
    return ResultTable([header[i] for i in filled], [[row[i] for i in filled] for row in rows])


def _profile(found: Results) -> Iterator[ResultTable]:
    gflops = found["gflops"]
    rows = [[f"Time per graph: {name}", f"{value:.0f} µs"] for name, value in found["microseconds_per_graph"].items()]
    rows.append([f"Share of the machine's {gflops['machine']:,.0f} GFLOP/s in float32", f"{gflops['share']:.0%}"])
    rows.append(["Peak memory, libraries included", f"{found['peak_memory_mb']:,.0f} MB"])
    yield ResultTable(["RepWalk's inference", ""], rows)
    rows = [
        [name.capitalize(), f"{ms:.1f}", f"{found['latency_p99_ms'][name]:.1f}"]
        for name, ms in found["latency_ms"].items()
    ]
    yield ResultTable(["Latency, ms", "Median", "99th percentile"], rows)


def _measurements(name: str, rows: list[Results]) -> ResultTable:
    def cells(row: Results) -> list[str]:
        rates = [_number(row[key]) for key in ("graphs_per_second", "latency_p50_ms", "latency_p99_ms")]
        if row["mode"] == "text":
            return ["raw text", "", *rates, "", "", "", ""]
        shares = [f"{row[f'{stage}_share']:.0%}" for stage in ("batching", "transfer", "compute")]
        mode = "training, replayed" if row.get("replayed") else row["mode"]
        return [mode, f"{row['batch_size']:,}", *rates, _number(row["peak_memory_mb"]), *shares]

    header = ["Mode", "Batch", "Graphs/s", "p50 ms", "p99 ms", "Peak MB", "Batching", "Transfer", "Compute"]
    return ResultTable(header, list(map(cells, rows)), title=name)


def _rates(results: Results) -> Results:
    """The cases that are in graphs a second."""
    return {name: case for name, case in results["cases"].items() if "unit" not in case}


def tables(results: Results) -> list[ResultTable]:
    found = [_measurements(name, rows) for name, rows in results.get("measurements", {}).items()]
    found.append(_cases(_rates(results)))
    if host := results["cases"].get("text-host"):
        names = {"ours": "In all", "ours_main": "In the main process", "baseline": "The stock tokenizer alone"}
        rows = [[title, f"{host[key]:.1f}", f"{host[key] / host['baseline']:.2f}×"] for key, title in names.items()]
        found.append(ResultTable(["`text-host`: outside the network", "µs a sentence", "Of the tokenizer's"], rows))
    found += _profile(results["profile"]) if "profile" in results else []
    rates = [[name, _number(rate)] for name, rate in results.get("models", {}).items()]
    return [table for table in [*found, ResultTable(["Model", "Aspects a second, from raw text"], rates)] if table.rows]


def caption(results: Results) -> str:
    machine = results["machine"]
    where = f"{machine['processor']} ({machine['instructions']}, {machine['threads']} of {machine['cores']} threads)"
    where = where if machine["device"] == "cpu" else f"{machine['device']} and {where}"
    data = ", on synthetic trees" if results.get("data") == "synthetic" else ""
    return f"Measured on {where} with torch {machine['versions']['torch']}{data}."


def markdown(results: Results) -> str:
    parts = [caption(results)]
    for header, rows, words, title in tables(results):
        rule = "|" + "---|" * words + "--:|" * (len(header) - words)
        first, *rest = (f"| {' | '.join(row)} |" for row in [header, *rows])
        parts += [*[f"`{title}`"] * bool(title), "\n".join([first, rule, *rest])]
    return "\n\n".join(parts) + "\n"


def _plot_cases(axes: Any, cases: Results) -> None:
    names = list(reversed(cases))
    ratios = [cases[name]["ratio"] for name in names]
    axes.bar_label(axes.barh(names, ratios, color=_PALE, log=True), fmt="{:.3g}×", padding=2)
    in_float32 = [
        min(cases[name].get("float32_ratio", ratio), ratio) for name, ratio in zip(names, ratios, strict=True)
    ]
    axes.barh(names, in_float32, color=_BLUE)
    axes.set(title="Speed as a multiple of the baseline's", xlim=(min(0.4, min(ratios) / 2), 3 * max(ratios)))
    axes.set_xlabel("the pale part comes from precision" if in_float32 != ratios else "")
    axes.axvline(1, color="black", linewidth=0.8)


def _plot_curves(axes: Any, title: str, label: str, curves: dict[str, dict[Any, float]]) -> None:
    for name, curve in curves.items():
        axes.plot(list(map(int, curve)), list(curve.values()), "o-", label=name)
    places = sorted({int(place) for curve in curves.values() for place in curve})
    axes.set(xscale="log", xlabel=label, ylabel="graphs per second", ylim=(0, None))
    axes.set_title(title, parse_math=False)
    axes.set_xticks(places, labels=places, rotation=45)
    axes.minorticks_off()
    if len(curves) > 1:
        axes.legend(frameon=False)


def plot(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    panels = []
    for name, rows in results.get("measurements", {}).items():
        modes = dict.fromkeys(row["mode"] for row in rows if "batch_size" in row)
        curves = {m: {row["batch_size"]: row["graphs_per_second"] for row in rows if row["mode"] == m} for m in modes}
        panels.append((Path(name).name, "graphs per batch", curves))
    if sweeps := results.get("profile"):
        panels.append(("RepWalk's inference", "graphs per batch", {"": sweeps["by_batch_size"]}))
        panels.append(("RepWalk's inference", "words per sentence", {"": sweeps["by_length"]}))
    if not (count := len(panels) + bool(_rates(results))):
        return
    figure = Figure(figsize=(1.5 + 3.5 * count, 4.2), layout="constrained")
    places = list(figure.subplots(1, count, squeeze=False)[0])
    if _rates(results):
        _plot_cases(places.pop(0), _rates(results))
    for axes, panel in zip(places, panels, strict=True):
        _plot_curves(axes, *panel)
    with atomic_file(path) as temporary:
        figure.savefig(temporary, dpi=110)


def save(results: Results, path: Path) -> None:
    """The JSON, and beside it the tables as .md and, with matplotlib, the plot as .png."""
    for target, text in ((path.with_suffix(".md"), markdown(results)), (path, json.dumps(results, indent=1) + "\n")):
        with atomic_file(target) as temporary:
            temporary.write_text(text, encoding="utf-8")
    if importlib.util.find_spec("matplotlib"):
        plot(results, path.with_suffix(".png"))
    else:
        notice("There is no plot without matplotlib. `pip install matplotlib` brings it.")
