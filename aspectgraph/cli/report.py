"""`report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from aspectgraph.cli import options
from aspectgraph.cli.predict import File, query_of
from aspectgraph.errors import InputError
from aspectgraph.progress import notice


@options.reads_files
def report(
    file: File,
    out: Annotated[Path, Option("--out", "-o", help="The page to write.")] = Path("report.html"),
    model: options.Model = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Compare by this column; repeat it for more. Dates: `date:month`, `date:quarter`, or `none`.",
            show_default="a column that is plainly the date",
        ),
    ] = None,
    answers: Annotated[
        Path | None,
        Option(metavar="OUT", help="Also write what the page counts, as `predict` does, with each opinion's `group`."),
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    aspects: options.Aspects = None,
    synonyms: options.Synonyms = None,
    inflections: options.Inflections = None,
    workers: options.Workers = None,
    int8: options.Int8 = False,
    device: options.Device = "auto",
    parser: options.Parser = None,
    arch: options.Arch = None,
    overwrite: options.Overwrite = False,
    topics: options.Topics = None,
    targets: options.Targets = None,
    implicit: options.FileImplicit = None,
    rating: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Set each problem beside the ratings in this column; `none` for no ratings.",
            show_default="a column that is plainly the rating",
        ),
    ] = None,
    id_column: Annotated[
        str | None, Option(help="The column of ids to cite; `none` for row numbers alone.", show_default="id")
    ] = None,
    date_order: Annotated[str | None, Option(help="dmy, mdy or ymd, for dates such as 03/04/2026.")] = None,
    quotes_only: Annotated[
        bool, Option("--quotes-only", help="Leave the sentences that are not quoted out of the page and its search.")
    ] = False,
    min_confidence: Annotated[
        float | None,
        Option(
            min=0, max=1, metavar="P", help="A weaker opinion is quoted as unsure, and not counted.", show_default="0.8"
        ),
    ] = None,
    keep_contacts: Annotated[
        bool, Option("--keep-contacts", help="Don't mask e-mail addresses and telephone numbers.")
    ] = False,
    *,
    reading: dict[str, Any],
    text_columns: list[str],
) -> None:
    """Write one HTML page of the problems that people complain of, and of what they praise."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so {out} should end in .html. For a table, use `predict`.")
    from aspectgraph.reviews.inputs import opened
    from aspectgraph.reviews.job import Runner
    from aspectgraph.reviews.report.job import write_report
    from aspectgraph.tables.options import ReadOptions

    loading = {"source": model, "device": device, "int8": int8, "parser": parser, "arch": arch}
    with opened(file, ReadOptions(**reading), text_columns=text_columns) as data:
        query = query_of(aspects, synonyms, inflections, implicit, targets, topics, data.names_aspects)
        engine = Runner(loading, query, workers, query_files=[synonyms, topics])
        heading = title or ("What people say" if file == "-" else f"What people say in {Path(file).name}")
        tally = write_report(
            engine,
            data,
            out,
            heading,
            by or (),
            answers=answers,
            overwrite=overwrite,
            rating=rating,
            id_column=id_column,
            date_order=date_order,
            quotes_only=quotes_only,
            min_confidence=min_confidence,
            keep_contacts=keep_contacts,
        )
    notice(f"{tally} Wrote {out}" + (f" and {answers}" if answers else ""))
