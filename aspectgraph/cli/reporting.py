"""`report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from aspectgraph.cli import options
from aspectgraph.cli.predicting import File, query_of
from aspectgraph.errors import InputError
from aspectgraph.progress import notice


@options.reads_files
def report(
    file: File,
    out: Annotated[Path, Option("--out", "-o", help="The page to write.")] = Path("report.html"),
    model: options.Model = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare by this column; `date:month` groups dates.")
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    aspects: options.Aspects = None,
    synonyms: options.Synonyms = None,
    inflections: options.Inflections = False,
    workers: options.Workers = None,
    int8: options.Int8 = False,
    device: options.Device = "auto",
    parser: options.Pipeline = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write one HTML page of what people praise and complain about."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so {out} should end in .html. For a table, use `predict`.")
    from aspectgraph.datasets.options import ReadOptions
    from aspectgraph.jobs.inputs import opened
    from aspectgraph.jobs.predicting import Engine
    from aspectgraph.report.reporting import write_report

    loading = {"source": model, "device": device, "int8": int8, "parser": parser}
    engine = Engine(loading, query_of(aspects, synonyms, inflections), workers)
    with opened(file, ReadOptions(**reading)) as data:
        heading = title or ("What people say" if file == "-" else f"What people say in {Path(file).name}")
        notice(f"{write_report(engine, data, out, heading, by)} Wrote {out}")
