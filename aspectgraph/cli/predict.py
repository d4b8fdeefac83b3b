"""`predict`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from aspectgraph.cli import options
from aspectgraph.errors import InputError
from aspectgraph.progress import notice

if TYPE_CHECKING:
    from aspectgraph.reviews.rows import TableQuery

File = Annotated[
    str, Argument(metavar="FILE", help="A file of reviews, a folder or zip of them, or - for standard input.")
]


class EngineName(StrEnum):
    local = "local"
    ray = "ray"


def query_of(
    aspects: str | None,
    synonyms: Path | None,
    inflections: bool | None,
    implicit: bool | None = False,
    targets: str | None = None,
    topics: Path | None = None,
    in_column: bool = False,
) -> "TableQuery":
    """By default `implicit` is on, unless the user names the aspects: here, or `in_column`."""
    from aspectgraph.reviews.rows import TableQuery
    from aspectgraph.reviews.synonyms import read_synonyms

    terms = None if aspects is None else [term.strip() for term in aspects.split(",") if term.strip()]
    if terms == []:
        raise InputError("--aspects names nothing. Write --aspects price,service, or leave it out.")
    alone: dict[str, list[str]] = {term: [] for term in terms or ()}
    wanted = terms if synonyms is None else alone | read_synonyms(synonyms)
    seeds = read_synonyms(topics) if topics else None
    is_on = (wanted is None and not in_column) if implicit is None else implicit
    return TableQuery(
        inflections, is_on, targets or "both", aspects=wanted, topics=seeds, implicit_is_default=implicit is None
    )


@options.reads_files
def predict(
    file: File,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            "-o",
            help=".csv, .tsv, .xlsx, .json, .jsonl or .parquet.",
            show_default="CSV on standard output",
        ),
    ] = None,
    model: options.Model = None,
    aspects: options.Aspects = None,
    synonyms: options.Synonyms = None,
    inflections: options.Inflections = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with a stopped run; refuse if its input or model changed.")
    ] = False,
    engine: Annotated[EngineName, Option(help="Where to run.")] = EngineName.local,
    ray_address: Annotated[str | None, Option(help="A Ray cluster to join.", show_default="a local one")] = None,
    workers: options.Workers = None,
    batch_size: options.BatchSize = None,
    int8: options.Int8 = False,
    device: options.Device = "auto",
    parser: options.Parser = None,
    arch: options.Arch = None,
    overwrite: options.Overwrite = False,
    implicit: options.FileImplicit = None,
    targets: options.Targets = None,
    topics: options.Topics = None,
    no_text: Annotated[bool, Option("--no-text", help="Leave the column of texts out of the output.")] = False,
    *,
    reading: dict[str, Any],
    text_columns: list[str],
) -> None:
    """Write the sentiment of every aspect in a file of reviews."""
    from aspectgraph.reviews.inputs import opened
    from aspectgraph.reviews.job import Runner, predict_table
    from aspectgraph.tables.options import ReadOptions

    loading = {"source": model, "device": device, "int8": int8, "parser": parser, "arch": arch}
    if ray_address and engine is not EngineName.ray:
        raise InputError("--ray-address needs --engine ray. Add that, or leave the address out.")
    with opened(file, ReadOptions(**reading), without=out, text_columns=text_columns) as data:
        query = query_of(aspects, synonyms, inflections, implicit, targets, topics, data.names_aspects)
        runner = Runner(loading, query, workers, batch_size, query_files=[synonyms, topics])
        if engine is EngineName.ray:
            from aspectgraph.reviews.ray_job import RayRunner

            # The driver needs only the model's labels, and may have no GPU of its own.
            on_cpu = loading | {"device": "cpu"}
            runner = RayRunner(on_cpu, query, workers, batch_size, ray_address, device, query_files=[synonyms, topics])
        tally = predict_table(runner, data, out, resume=resume, no_text=no_text, overwrite=overwrite)
    tally.advise(runner.model.predictor.languages)
    notice(f"{tally} Wrote {out}" if out else str(tally))
