"""The benchmark's results as a Markdown table and a plot."""

from pathlib import Path
from typing import Any


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def markdown(results: dict[str, Any]) -> str:
    lines = ["| Case | Ours, graphs/s (range) | Baseline (range) | Ratio |", "|---|--:|--:|--:|"]
    for name, case in results["cases"].items():
        sides = (
            f"{_rate(case[side])} ({'–'.join(map(_rate, case[f'{side}_range']))})" for side in ("ours", "baseline")
        )
        lines.append(f"| `{name}` | {' | '.join(sides)} | {case['ratio']:.{1 if case['ratio'] >= 1 else 2}f}× |")
    if found := results.get("profile"):
        gflops = found["gflops"]
        lines += ["", "| RepWalk's inference | |", "|---|--:|"]
        lines += [f"| Latency of {name} | {value:.1f} ms |" for name, value in found["latency_ms"].items()]
        lines += [
            f"| Time per graph: {name} | {value:.0f} µs |" for name, value in found["microseconds_per_graph"].items()
        ]
        lines.append(f"| Share of the machine's {gflops['machine']:,.0f} GFLOP/s in float32 | {gflops['share']:.0%} |")
        lines.append(f"| Peak memory, libraries included | {found['peak_memory_mb']:,.0f} MB |")
    if rates := results.get("models"):
        lines += ["", "| Model | Aspects a second, from raw text |", "|---|--:|"]
        lines += [f"| {name} | {_rate(rate)} |" for name, rate in rates.items()]
    return "\n".join(lines) + "\n"


def plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    sweeps = results.get("profile")
    figure = Figure(figsize=(11 if sweeps else 5, 3.8), layout="constrained")
    bars, *curves = figure.subplots(1, 3 if sweeps else 1, squeeze=False)[0]
    ratios = {name: case["ratio"] for name, case in reversed(results["cases"].items())}
    bars.bar_label(bars.barh(list(ratios), list(ratios.values()), color="#1f6fb5", log=True), fmt="{:.3g}×", padding=2)
    bars.set(title="Speed as a multiple of the baseline's", xlim=(0.4, 3 * max(ratios.values(), default=1)))
    bars.axvline(1, color="black", linewidth=0.8)
    for axes, key, label in zip(
        curves, ("by_batch_size", "by_length"), ("graphs per batch", "words per sentence"), strict=False
    ):
        places = [int(place) for place in sweeps[key]]
        axes.plot(places, list(sweeps[key].values()), "o-", color="#1f6fb5")
        axes.set(
            xscale="log",
            xlabel=label,
            ylabel="graphs per second",
            title="RepWalk's inference",
            ylim=(0, None),
        )
        axes.set_xticks(places, labels=places, rotation=45)
        axes.minorticks_off()
    figure.savefig(path, dpi=110)
