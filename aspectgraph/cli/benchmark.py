"""`benchmark`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from aspectgraph.cli import options
from aspectgraph.errors import InputError
from aspectgraph.progress import notice, printable
from aspectgraph.storage import check_output


def _show(results: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from aspectgraph.benchmarks.output import caption, tables

    console = Console(markup=False, highlight=False, emoji=False)
    for header, rows, words, title in tables(results):
        columns = (
            Column(name, justify="left" if i < words else "right", overflow="fold") for i, name in enumerate(header)
        )
        table = Table(
            *columns, title=Text(printable(title)), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
        )
        for row in rows:
            table.add_row(*(printable(cell).strip("`") for cell in row))
        console.print(table)
    console.print(caption(results), soft_wrap=True)


def _whole_numbers(listed: str) -> list[int]:
    try:
        return [int(part) for part in listed.split(",")]
    except ValueError:
        raise InputError(f"`batch_sizes=` is {listed!r}. Give whole numbers with commas, such as 1,32,512.") from None


@options.reads_files
def benchmark(
    model: Annotated[
        list[str] | None, Option("--model", "-m", metavar="DIR", help="Time this model. Repeat it for several.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="What to time the models on.", show_default="rest14")
    ] = None,
    arch: options.Arch = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    cases: Annotated[
        str | None,
        Option(metavar="A,B", help="Our cases against their baselines.", show_default="all, without --model or --data"),
    ] = None,
    json: Annotated[
        Path | None, Option(metavar="OUT", help="Write the results here, with a .md table and a .png plot beside them.")
    ] = None,
    batch_sizes: Annotated[
        str | None, Option(metavar="1,32", help="The models' batch sizes.", show_default="from 1 up")
    ] = None,
    seconds: Annotated[float, Option(min=0, help="How long each of a model's rows is timed.")] = 1.0,
    repeats: Annotated[int, Option(min=1, help="Timed passes of each side of a case.")] = 5,
    synthetic: Annotated[bool, Option("--synthetic", help="Run the cases with no data, parser or download.")] = False,
    quick: Annotated[bool, Option("--quick", help="Tiny cases, to check the benchmark itself.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Time any model's inference and training, or our own against plain baselines."""
    if json and (json.is_dir() or json.suffix.lower() != ".json"):
        raise InputError(f"{json} is not a name for the results. Give a file that ends in .json.")
    for path in (json, json.with_suffix(".md"), json.with_suffix(".png")) if json else ():
        check_output(path, data, *model or (), overwrite=overwrite)
    sizes = None if batch_sizes is None else _whole_numbers(batch_sizes)
    from aspectgraph.benchmarks import suite
    from aspectgraph.benchmarks.machine import machine
    from aspectgraph.benchmarks.measurements import measure
    from aspectgraph.benchmarks.output import save
    from aspectgraph.benchmarks.workload import Workload
    from aspectgraph.devices import choose_device
    from aspectgraph.inference.analyzer import load

    place, sources = choose_device(device), model or ["bundled"] * bool(data or sizes)
    names = suite.chosen(cases) if cases is not None or not sources else []
    # All are opened first, so that a wrong name doesn't show after minutes of timing.
    models = {source: load(source, device=place, arch=arch) for source in sources}
    measured = {name: measure(one, data, place, sizes, seconds, reading, baseline=True) for name, one in models.items()}
    results: dict[str, Any] = {"machine": machine(place), "cases": {}}
    if names:
        results = suite.run(names, Workload(place, repeats, not synthetic, quick))
    for name, rows in measured.items():
        results.setdefault("measurements", {})[name] = rows
        for row in (row for row in rows if "baseline" in row):
            ours, theirs = row["graphs_per_second"], row.pop("baseline")
            results["cases"][f"{name} {row['mode']}"] = {"ours": ours, "baseline": theirs, "ratio": ours / theirs}
    _show(results)
    if json:
        save(results, json)
        notice(f"Wrote {json}")
