"""`demo` and `explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aspectgraph.cli import options
from aspectgraph.errors import InputError
from aspectgraph.progress import notice

SAMPLE = Path(__file__).with_name("sample_reviews.csv")
_CREDIT = "These reviews are model-written, and the restaurants are made up."
_SENTENCES = (
    "The food is good but the service is slow.",
    "Crisp screen, dreadful keyboard.",
    "Lovely tiramisu, but the waiter was rude.",
    "Superb sound, but the battery is not good.",
)


def explain(
    text: Annotated[str, Argument(help="A sentence or a review.")],
    aspect: Annotated[
        list[str] | None,
        Option(metavar="TERM", help="Explain this term. Repeat it for more.", show_default="all that are found"),
    ] = None,
    model: options.Model = None,
    out: Annotated[Path | None, Option("--out", "-o", help="Draw the syntax graphs in this .svg file.")] = None,
    device: options.Device = "auto",
    parser: options.Parser = None,
    arch: options.Arch = None,
    overwrite: options.Overwrite = False,
    implicit: options.Implicit = False,
    targets: options.Targets = None,
) -> None:
    """Show which words give each aspect its sentiment."""
    from aspectgraph import load
    from aspectgraph.drawing.svg import stack
    from aspectgraph.drawing.terminal import show
    from aspectgraph.storage import atomic_file, check_output

    if out is not None:
        if out.suffix.lower() != ".svg":
            raise InputError(f"The drawing is SVG, so {out} should end in .svg.")
        check_output(out, model, overwrite=overwrite)
    predictions = load(model, device=device, parser=parser, arch=arch).predict(
        text, aspect or None, implicit=implicit, targets=targets or "both"
    )
    if not predictions and aspect:
        raise InputError(f"The text doesn't hold {' or '.join(map(repr, aspect))} as whole words. Check the spelling.")
    if not predictions:
        raise InputError("No aspect was found in the text. Name one with --aspect.")
    show(predictions)
    if any(found.windowed for found in predictions):
        notice("The text is very long, so only a window round the aspect was read.")
    if out is not None:
        with atomic_file(out) as temporary:
            temporary.write_text(stack([found.to_svg() for found in predictions]), encoding="utf-8")
        notice(f"Wrote {out}")


def demo(
    out: Annotated[Path, Option("--out", "-o", help="Where to write the sample report.")] = Path(
        "aspectgraph-demo.html"
    ),
    overwrite: options.Overwrite = False,
) -> None:
    """See the bundled model at work, and get a sample report."""
    from aspectgraph.drawing.terminal import show
    from aspectgraph.reviews.inputs import opened
    from aspectgraph.reviews.job import Runner
    from aspectgraph.reviews.report.job import write_report
    from aspectgraph.reviews.rows import TableQuery
    from aspectgraph.storage import check_output
    from aspectgraph.tables.options import ReadOptions

    # An earlier demo's page is ours to replace.
    is_ours = out.is_file() and _CREDIT.encode() in out.read_bytes()
    check_output(out, overwrite=overwrite or is_ours)
    engine = Runner(query=TableQuery(implicit=True))
    show([found for predictions in engine.model.pipe(_SENTENCES) for found in predictions], with_evidence=False)
    with opened(str(SAMPLE), ReadOptions()) as data:
        title, by = "What people say about three restaurants", ["restaurant", "date:month"]
        tally = write_report(engine, data, out, title, by, _CREDIT, rating="stars", overwrite=overwrite or is_ours)
    notice(f"\nWrote {out}, a report on {tally.rows} model-written reviews. Open it in a browser.")
    notice("For your own: aspectgraph report reviews.xlsx -o report.html")
