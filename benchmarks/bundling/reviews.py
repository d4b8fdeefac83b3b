"""The reviews of `sources.tsv`: fifteen domains, most with ratings and none with aspect labels."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aspectgraph.datasets.catalog import HOST
from aspectgraph.datasets.splits import sentence_hash
from aspectgraph.download import download
from aspectgraph.environment import cache_root
from aspectgraph.graphs.parsers.language import other_language

HOME = cache_root() / "bundled"
SOURCES = list(pd.read_csv(Path(__file__).with_name("sources.tsv"), sep="\t").itertuples())
# By a hash of its text, a review is in the tenth that is held out, in the tenth that validates, or is learned from.
_PARTS = {0: "test", 1: "val"}
_LONGEST_REVIEW = 3000


def credits() -> dict[str, str]:
    return {s.name.replace("_", " "): f"reviews from the GitHub repository {s.repo}; terms: {s.terms}" for s in SOURCES}


def table_of(source: Any) -> pd.DataFrame:
    path = HOME / "sources" / f"{source.name}{Path(source.repo_path).suffix}"
    download(f"{HOST}/{source.repo}/{source.commit}/{source.repo_path}", source.sha256, path, f"save it as {path}")
    if path.suffix == ".jsonlines":
        table = pd.read_json(path, lines=True)
    else:  # The reviews of cars hold bare carriage returns.
        table = pd.read_csv(path, lineterminator="\n" if source.name == "cars" else None, on_bad_lines="skip")
    return table.rename(columns=str.strip)


def _reviews_of(source: Any) -> Iterator[tuple[str, str]]:
    """Each English review's mood and text. Unhappy is the lowest 30% of the scale of ratings, and happy the top 15%."""
    table = table_of(source)
    ratings = table[source.rating] if isinstance(source.rating, str) else pd.Series(np.nan, table.index)
    height = (pd.to_numeric(ratings, errors="coerce") - source.worst) / (source.best - source.worst)
    unrated = height.isna() | (height < -0.2)  # Far below the scale lies a code for "no rating".
    moods = np.select([unrated, height <= 0.3, height >= 0.85], ["unrated", "unhappy", "happy"], "mixed").tolist()
    for column in source.text.split("|"):
        for mood, text in zip(moods, table[column], strict=True):
            if isinstance(text, str) and len(text) <= _LONGEST_REVIEW and not other_language(text, ["en"]):
                yield mood, text


@cache
def _all_reviews() -> list[tuple[str, str, str]]:
    return [(mood, source.name, text) for source in SOURCES for mood, text in _reviews_of(source)]


def rated_reviews(part: str) -> list[tuple[str, str, str]]:
    """The mood, the domain and the text of each review of a part: ``fit``, ``val`` or ``test``."""
    return [review for review in _all_reviews() if _PARTS.get(sentence_hash(review[2]) % 10, "fit") == part]
