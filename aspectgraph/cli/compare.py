"""`compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import aspectgraph
from aspectgraph.cli import options, train
from aspectgraph.progress import printable


@options.reads_files
def compare(
    data: train.DataArgument,
    arch: Annotated[
        list[str],
        Option(metavar="A,B", help="Architectures, or your own as file.py:Class. The first is the reference."),
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Keeps the runs and the tables.")] = Path(
        "runs/compare"
    ),
    seeds: Annotated[int, Option(help="The number of runs of each.")] = 5,
    test: Annotated[list[str] | None, Option(metavar="DATA", help="Score on this, not on a fifth of a file.")] = None,
    best_on_test: Annotated[bool, Option("--best-on-test", help="Also give any epoch's best test accuracy.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the table as JSON.")] = False,
    as_markdown: Annotated[bool, Option("--markdown", help="Print it as Markdown.")] = False,
    as_latex: Annotated[bool, Option("--latex", help="Print it as LaTeX.")] = False,
    preset: train.Preset = None,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    epochs: train.Epochs = None,
    encoder: train.Encoder = None,
    vectors: train.Vectors = None,
    tagger: train.Tagger = False,
    validation: train.Validation = None,
    from_: train.From = None,
    assignments: train.Assignments = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Do the finished runs again.")] = False,
    device: options.Device = "auto",
    parser: options.Parser = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train several architectures under several seeds, and test their differences."""
    from aspectgraph.evaluation.summary import TABLES, cells

    flags = {"epochs": epochs, "encoder": encoder, "vectors": vectors, "tagger": tagger or None}
    settings = train.settings_of([aspectgraph.train, aspectgraph.compare], assignments, **flags) | reading
    settings |= {"preset": preset, "validation": validation, "from_": from_, "parser": parser, "device": device}
    archs = [name.strip() for names in arch for name in names.split(",") if name.strip()]
    table = aspectgraph.compare(
        data,
        archs,
        seeds=seeds,
        out=out,
        test=test,
        best_on_test=best_on_test,
        seed=seed,
        overwrite=overwrite,
        **settings,
    )
    asked = [suffix for suffix, on in {"json": as_json, "md": as_markdown, "tex": as_latex}.items() if on]
    for suffix in asked:
        print(printable(TABLES[suffix](table)))
    if not asked:
        train.print_table(cells(table), names=2)
