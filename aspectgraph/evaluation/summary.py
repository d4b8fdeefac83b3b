"""The runs of a comparison as one table, and that table as JSON, Markdown or LaTeX."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas

from aspectgraph.evaluation.significance import paired_p_value
from aspectgraph.pipeline.card import markdown_text
from aspectgraph.training.checkpoint import Record


def summary(runs: Iterable[Record]) -> pandas.DataFrame:
    """A row for each dataset and architecture, in the order in which they come."""
    groups: dict[tuple[str, str], list[Record]] = {}
    for run in runs:
        groups.setdefault((run["data"], run["arch"]), []).append(run)
    rows = []
    firsts: dict[str, np.ndarray] = {}
    for (data, arch), group in groups.items():
        found = pandas.json_normalize(group)
        right = np.array([run["right_by_sentence"] for run in group])
        first = firsts.setdefault(data, right)
        row = {"data": data, "arch": arch, "seeds": len(group)}
        figures = {"accuracy": "test.accuracy", "macro_f1": "test.macro_f1", "best_on_test": "best_on_test.accuracy"}
        for name, column in figures.items():
            row |= {name: found[column].mean(), f"{name}_std": found[column].std()} if column in found else {}
        row |= {"p_value": np.nan if first is right else paired_p_value(right, first)}
        rows.append(row | {"parameters": group[0]["parameters"], "graphs_per_second": found.graphs_per_second.median()})
    return pandas.DataFrame(rows)


def percent(mean: float, deviation: float) -> str:
    return f"{100 * mean:.1f}" + ("" if np.isnan(deviation) else f" ± {100 * deviation:.1f}")


def p_text(value: float) -> str:
    return "" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def cells(table: pandas.DataFrame) -> list[list[str]]:
    """The table for people to read, with its header first."""
    titles = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "best_on_test": "Best-on-test"}
    figures = [name for name in titles if name in table]
    lines = [["Data", "Model", "Seeds", *(titles[name] for name in figures), "p", "Parameters", "Graphs/s"]]
    for row in table.to_dict("records"):
        scores = [percent(row[name], row[f"{name}_std"]) for name in figures]
        cost = [f"{row['parameters']:,}", f"{row['graphs_per_second']:,.0f}"]
        lines.append([row["data"], row["arch"], str(row["seeds"]), *scores, p_text(row["p_value"]), *cost])
    return lines


def markdown(lines: Sequence[Sequence[object]]) -> str:
    """Rows of cells that are Markdown already, with the header first."""
    return "\n".join(
        "| " + " | ".join(map(str, line)) + " |" for line in [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    )


def _as_markdown(table: pandas.DataFrame) -> str:
    return markdown([list(map(markdown_text, line)) for line in cells(table)])


def _as_latex(table: pandas.DataFrame) -> str:
    header, *lines = cells(table)
    aligned = "ll" + "r" * (len(header) - 2)
    text = pandas.DataFrame(lines, columns=header).to_latex(index=False, escape=True, column_format=aligned)
    return text.replace("±", r"$\pm$").replace("<", "$<$").rstrip()


TABLES = {"json": lambda table: table.to_json(orient="records"), "md": _as_markdown, "tex": _as_latex}
