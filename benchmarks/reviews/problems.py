"""How well the report's problems agree with the categories that people gave the same complaints.

cd benchmarks && python -m reviews.problems [--data choose]

The method was chosen on the data of `choose`, and is scored on that of `test`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from bundling.reviews import SOURCES, table_of
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_mutual_info_score

import aspectgraph
from aspectgraph.datasets.catalog import load_split
from aspectgraph.datasets.splits import sentence_hash
from aspectgraph.graphs.examples import Example
from aspectgraph.reviews.report.aspects import rows_of
from aspectgraph.reviews.report.page import MIN_CONFIDENCE
from aspectgraph.reviews.report.problems import grouped
from aspectgraph.reviews.report.reviews import GENERAL, Mention, Review, review_of

_ALL = ("train", "val", "test")
DATA = {
    "choose": dict.fromkeys(["memd-restaurant", "memd-laptop", "memd-clothing", "oats-courses"], _ALL[:2]),
    "test": dict.fromkeys(["memd-restaurant", "memd-laptop"], _ALL[2:])
    | dict.fromkeys(["oats-hotels", "oats-food", "roast-phones"], _ALL),
}
MOST_TEXTS = 900


def category_of(example: Example) -> str | None:
    """That of its labelled complaints, if they all have the same."""
    own = {said.category for aspect in example.aspects for said in aspect.opinions if said.label == "negative"}
    return own.pop() if len(own) == 1 else None


def categories(root: Path, name: str, splits: Sequence[str]) -> dict[str, str]:
    """The texts whose labelled complaints all have one category, with that category."""
    examples = (example for split in splits for example in load_split(root, name, split))
    return {example.text: category for example in examples if (category := category_of(example)) is not None}


def healthcare(half: int) -> dict[str, str]:
    """The same for one half of the negative comments in a survey of patients."""
    table = table_of(next(source for source in SOURCES if source.name == "healthcare_survey"))
    marks = table.loc[:, "Not assigned":].apply(pd.to_numeric, errors="coerce").fillna(0)
    chosen = (marks.sum(axis=1) == 1) & (table["Comment sentiment"] >= 4) & table["FFT answer"].notna()
    pairs = zip(table["FFT answer"][chosen], marks[chosen].idxmax(axis=1), strict=True)
    return {text: category for text, category in pairs if sentence_hash(text) % 2 == half}


def complaints(review: Review) -> list[Mention]:
    """Those that the page counts, the surest first."""
    sure = [one for one in review.mentions if one.label == "negative" and one.confidence >= MIN_CONFIDENCE]
    return sorted(sure, key=lambda one: -one.confidence)


def problem_of(review: Review) -> str:
    """A text goes by its surest complaint that has a group. "In general" and "Other" are a group each."""
    return min((one.group for one in complaints(review) if one.group), key=GENERAL.__eq__, default="")


def scores(reviews: Sequence[Review], right: Sequence[str]) -> dict[str, float]:
    rows = rows_of(one.name for review in reviews for one in review.mentions)
    problems = list(map(problem_of, reviews))
    aspects = [next((rows[one.name] for one in complaints(review) if one.name), "") for review in reviews]
    sentences = [" ".join(r.text[slice(*span)] for span in {one.quote for one in complaints(r)}) for r in reviews]
    vectors = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True).fit_transform(sentences)

    def k_means(groups: int) -> float:
        runs = (KMeans(groups, n_init=3, random_state=seed).fit_predict(vectors) for seed in range(3))
        return float(np.mean([adjusted_mutual_info_score(right, run) for run in runs]))

    return {
        "texts": len(right),
        "categories": len(set(right)),
        "problems": adjusted_mutual_info_score(right, problems),
        "aspects": adjusted_mutual_info_score(right, aspects),
        # It gets the best of three numbers of groups, one of them the true one.
        "TF-IDF with k-means": max(map(k_means, {12, len(set(right)), len(set(problems))})),
    }


def read(model: aspectgraph.Analyzer, labelled: dict[str, str]) -> tuple[list[Review], list[str]]:
    """The texts in which the model finds a complaint, grouped, and their categories."""
    texts = sorted(labelled, key=lambda text: (sentence_hash(text), text))[:MOST_TEXTS]
    found = model.pipe(texts, implicit=True)
    reviews = [review_of(text, "ok", own) for text, own in zip(texts, found, strict=True)]
    reviews = list(filter(complaints, grouped(reviews, ["negative"], MIN_CONFIDENCE, find=True)))
    return reviews, [labelled[review.text] for review in reviews]


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--data", choices=DATA, default="test")
    flags.add_argument("--root", type=Path, default=Path("data"), help="Where downloads go.")
    given = flags.parse_args()

    sets = {name: categories(given.root, name, splits) for name, splits in DATA[given.data].items()}
    sets["healthcare survey"] = healthcare(int(given.data == "test"))
    model = aspectgraph.load()
    table = pd.DataFrame({name: scores(*read(model, labelled)) for name, labelled in sets.items()}).T
    table.loc["mean"] = table.mean()
    print("Adjusted mutual information with the labelled categories")
    print(table.round(3).astype({"texts": int, "categories": int}).to_string())


if __name__ == "__main__":
    main()
