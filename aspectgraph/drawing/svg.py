"""A prediction's syntax graph as SVG."""

import re
import unicodedata
from itertools import accumulate
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from aspectgraph.drawing.picture import Picture, colour_of
from aspectgraph.graphs.trees import join_roots, reroot

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INK, _LEVEL, _MARGIN, _BOX = "#1f2933", 27, 16, 26


class _Arc(NamedTuple):
    source: int
    target: int
    label: str
    strength: float


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    values = {key.replace("_", "-"): f"{v:.4g}" if isinstance(v, float) else str(v) for key, v in attributes.items()}
    element = SubElement(parent, tag, values)
    element.text = text and _NOT_IN_XML.sub("\ufffd", text)
    return element


def _levels(arcs: list[_Arc]) -> list[int]:
    """Each arc goes one level above every shorter one that it overlaps."""
    levels = [0] * len(arcs)
    heights: dict[int, int] = {}
    for i in sorted(range(len(arcs)), key=lambda i: abs(arcs[i].source - arcs[i].target)):
        gaps = range(*sorted(arcs[i][:2]))
        levels[i] = 1 + max(heights.get(gap, 0) for gap in gaps)
        heights |= dict.fromkeys(gaps, levels[i])
    return levels


def _draw_arcs(svg: Element, arcs: list[_Arc], centres: list[float], base: float, way: int, colour: str) -> None:
    """`way` is -1 for arcs above the words and 1 for those below."""
    labels = Element(
        "g",
        {"font-size": "10", "fill": _INK, "stroke": "white", "stroke-width": "4", "paint-order": "stroke"},
    )
    for arc, level in zip(arcs, _levels(arcs), strict=True):
        side = 1 if arc.target > arc.source else -1
        start, end, top = (
            centres[arc.source] + side * max(16 - 2 * level, 5),
            centres[arc.target],
            base + way * level * _LEVEL,
        )
        group = _add(svg, "g", opacity=0.18 + 0.82 * arc.strength)
        path = (
            f"M{start},{base} V{top - way * 8} Q{start},{top} {start + side * 8},{top} "
            f"H{end - side * 8} Q{end},{top} {end},{top - way * 8} V{base + way * 6}"
        )
        _add(group, "path", d=path, fill="none", stroke=colour, stroke_width=1 + 1.4 * arc.strength)
        _add(group, "path", d=f"M{end},{base} l-4,{way * 8} h8 z", fill=colour)
        _add(
            labels,
            "text",
            arc.label,
            x=round((start + end) / 2),
            y=top - 4,
            fill_opacity=0.6 + 0.4 * arc.strength,
        )
    svg.append(labels)


def _tree(picture: Picture) -> list[_Arc]:
    parse, (first, last) = picture.parse, picture.aspect
    if picture.edges is None or not last:
        heads, relations = join_roots(parse.heads, parse.relations)
    else:
        heads, relations = reroot(parse.heads, parse.relations, first)
    arcs = [_Arc(head, word, relations[word], 0.2) for word, head in enumerate(heads) if head >= 0]
    if picture.edges is None:
        return arcs
    into_word = picture.edges[np.array(heads) >= 0, 0].tolist()
    return [arc._replace(label=f"{arc.label} {p:.2f}", strength=p) for arc, p in zip(arcs, into_word, strict=True)]


def _selections(picture: Picture) -> list[_Arc]:
    if picture.edges is not None or picture.weights is None:
        return []
    pairs = enumerate(zip(picture.weights.tolist(), picture.shades(), strict=True))
    aspect = picture.aspect[0]
    return [_Arc(aspect, word, f"{weight:.2f}", shade) for word, (weight, shade) in pairs if weight and word != aspect]


def draw(picture: Picture, title: str, label: str) -> str:
    """The words shaded by weight, under their tree. Below are RepWalk's stop nodes, or SA-GCN's selections."""
    words, colour = picture.parse.words, colour_of(label)
    above, below = _tree(picture), _selections(picture)
    boxes = [sum(15 if unicodedata.east_asian_width(c) == "W" else 8.4 for c in word) + 16 for word in words]
    slots = [round(max(box + 10, 84)) for box in boxes]
    centres = [_MARGIN + end - slot / 2 for end, slot in zip(accumulate(slots), slots, strict=True)]
    top = 2 * _MARGIN + 20 + max(_levels(above), default=0) * _LEVEL
    bottom = top + _BOX
    width = max(sum(slots), 9 * len(title)) + 2 * _MARGIN
    height = bottom + _MARGIN + (44 if picture.edges is not None else max(_levels(below), default=0) * _LEVEL)

    frame = {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    font = {"font-family": "system-ui, sans-serif", "text-anchor": "middle"}
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img"} | frame | font)
    _add(svg, "title", title)
    _add(svg, "rect", width=width, height=height, fill="white")
    _add(
        svg,
        "text",
        title,
        x=_MARGIN,
        y=_MARGIN + 8,
        fill=colour,
        font_size=15,
        font_weight=600,
        text_anchor="start",
    )
    _draw_arcs(svg, above, centres, top - 2, -1, _INK)
    _draw_arcs(svg, below, centres, bottom + 2, 1, colour)
    for word, (text, centre, box, shade) in enumerate(zip(words, centres, boxes, picture.shades(), strict=True)):
        is_aspect = word in range(*picture.aspect)
        outline = {"stroke": _INK, "stroke_width": 1.5} if is_aspect else {}
        place = {"x": round(centre - box / 2), "y": top, "width": round(box), "height": _BOX, "rx": 5}
        _add(svg, "rect", None, fill=colour, fill_opacity=0.55 * shade, **place, **outline)
        _add(
            svg,
            "text",
            text,
            x=round(centre),
            y=top + 18,
            font_size=14,
            fill=_INK,
            font_weight=700 if is_aspect else 400,
        )
        if picture.edges is not None:
            stop = float(picture.edges[word, 1])
            group = _add(svg, "g", opacity=0.18 + 0.82 * stop, stroke=_INK, fill="none")
            _add(group, "path", d=f"M{centre},{bottom + 2} v24 l-7,12 h14 l-7,-12", stroke_width=1 + 1.4 * stop)
            _add(
                svg,
                "text",
                f"{stop:.2f}",
                x=round(centre + 17),
                y=bottom + 18,
                font_size=10,
                fill=_INK,
                fill_opacity=0.6 + 0.4 * stop,
            )
    return tostring(svg, encoding="unicode")


def stack(drawings: list[str]) -> str:
    """Several of our drawings as one, each below the last."""
    sizes = [[int(number) for number in re.findall(r' (?:width|height)="(\d+)"', drawing)[:2]] for drawing in drawings]
    tops = [0, *accumulate(height for _, height in sizes)]
    width = max(width for width, _ in sizes)
    parts = "".join(
        f'<g transform="translate(0 {top})">{drawing}</g>' for drawing, top in zip(drawings, tops, strict=False)
    )
    frame = f'width="{width}" height="{tops[-1]}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} viewBox="0 0 {width} {tops[-1]}">'
    return f'{opening}<rect {frame} fill="white"/>{parts}</svg>\n'
