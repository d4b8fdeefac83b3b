"""Predictions as a table in the terminal, with their words shaded by weight."""

from typing import TYPE_CHECKING

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.style import Style
from rich.table import Table
from rich.text import Text

from aspectgraph.drawing.picture import Picture, colour_of
from aspectgraph.progress import printable

if TYPE_CHECKING:
    from aspectgraph.inference.predictions import Prediction

_FAINTEST = 0.05


def one_line(text: str) -> str:
    """The text at the same length, fit for a cell of a table."""
    return printable(text).replace("\n", " ").replace("\t", " ")


def shaded(picture: Picture, label: str) -> Text:
    parse, (first, last) = picture.parse, picture.aspect
    text, colour = Text(one_line(parse.text)), Color.parse(colour_of(label)).get_truecolor()
    for start, end, shade in zip(parse.starts, parse.ends, picture.shades(), strict=True):
        if shade >= _FAINTEST:
            background = blend_rgb(ColorTriplet(255, 255, 255), colour, 0.15 + 0.85 * shade)
            text.stylize(Style(color="bright_white" if shade > 0.6 else "black", bgcolor=background.hex), start, end)
    if last:
        text.stylize("bold underline", parse.starts[first], parse.ends[last - 1])
    return text


def show(predictions: list["Prediction"], *, with_evidence: bool = True) -> None:
    """The evidence shades the text. Without a column for it too, a short sentence takes one line of 80 columns."""
    has_opinions = any(found.opinion for found in predictions)
    names = ["Text", "Aspect", "Sentiment", *["Opinion"] * has_opinions, *["Evidence"] * with_evidence]
    table = Table(*names, box=None, pad_edge=False)
    for found in predictions:
        evidence = ", ".join(f"{word.text}\xa0{word.weight:.2f}" for word in found.evidence)
        table.add_row(
            found.picture and shaded(found.picture, found.label),
            Text(one_line(found.aspect)),
            Text(one_line(f"{found.label}\xa0{found.confidence:.0%}"), colour_of(found.label)),
            *[Text(one_line(found.opinion.text if found.opinion else ""))] * has_opinions,
            *[Text(one_line(evidence))] * with_evidence,
        )
    table.columns[2].no_wrap = True
    Console().print(table)
