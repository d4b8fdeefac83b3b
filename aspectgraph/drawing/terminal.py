"""A sentence with its words shaded by weight, for the terminal."""

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.style import Style
from rich.text import Text

from aspectgraph.drawing.palette import colour_of
from aspectgraph.drawing.picture import Picture
from aspectgraph.progress import printable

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
