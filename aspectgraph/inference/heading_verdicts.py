"""The verdict that a heading gives to the bare items under it. No model can read it from the item alone."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

from aspectgraph.drawing.picture import Picture
from aspectgraph.inference.chunk import Chunk
from aspectgraph.inference.predictions import Prediction
from aspectgraph.text.headings import Item, is_heading

# A model that is this sure has read an opinion in the item's other word, as in "Charming staff".
_SURE = 0.8


def _as_aspect(text: str, item: Item, shares: dict[str, float], *, drawn: bool) -> Prediction:
    start, end = item.start, item.end
    found = Prediction(text[start:end], start, end, item.verdict, 1.0, shares, [], (start, end))
    if drawn:
        found.picture = Picture(text, ([found.aspect], [-1], ["ROOT"], ["NN"], [start], [end]), 0, (0, 1), b"")
    return found


def with_verdicts(predictions: list[Prediction], chunk: Chunk, number: int, labels: Sequence[str]) -> list[Prediction]:
    """One text's predictions, with each item's under its heading's label. That is the writer's own, so it is certain.

    Where the model was to find the aspects, an item in which it found none becomes one.
    """
    if not {"positive", "negative"} <= set(labels):
        return predictions
    text, items, is_finding = chunk.texts[number], chunk.items[number], chunk.needs_targets[number]
    starts, ends, unnamed = [item.start for item in items], [item.end for item in items], set(items)

    def items_in(start: int, end: int) -> list[Item]:
        return items[bisect_right(ends, start) : bisect_left(starts, end)]

    def shares(item: Item) -> dict[str, float]:
        return {label: float(label == item.verdict) for label in labels}

    kept = []
    for one in predictions:
        if one.start is None or one.end is None:
            if is_finding and (items_in(*one.context) or is_heading(text[slice(*one.context)])):
                continue  # A list counts once, by its items, and its heading is no opinion.
        elif own := items_in(one.start, one.end):
            unnamed.difference_update(own)
            item, is_unsure = own[0], one.confidence < _SURE or one.label == "neutral"
            if is_unsure or item.is_wish or (one.start <= item.start and item.end <= one.end):
                one = replace(one, label=item.verdict, confidence=1.0, probabilities=shares(item))
                one.evidence, one.opinion = [], None
        kept.append(one)
    if is_finding:
        kept += [_as_aspect(text, item, shares(item), drawn=chunk.query.pictures) for item in unnamed]
        kept.sort(key=lambda one: len(text) if one.start is None else one.start)
    return kept
