"""One colour per label, in every picture. Blue against orange is clear to colour-blind readers too."""

from collections.abc import Sequence

_SENTIMENTS = {"negative": "#c8481b", "neutral": "#7b8794", "positive": "#1f6fb5"}
_OTHERS = ("#7048a8", "#0f8578", "#b7791f", "#b83280", "#2b6cb0", "#5f7a1f", "#8d5a3b", "#52606d")


def colour_of(label: str, labels: Sequence[str] = ()) -> str:
    return _SENTIMENTS.get(label) or _OTHERS[labels.index(label) % len(_OTHERS) if label in labels else 0]
