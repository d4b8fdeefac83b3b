"""How often the report counts a complaint in unhappy reviews and in happy ones, at each `--min-confidence`.

The reviews are those of `bundling/sources.tsv`, which no bundled model learns from. Choose on `val`; score on `test`.
Run it in `benchmarks/`, as `python -m reviews.complaints`.
"""

import argparse

import pandas as pd
from bundling.reviews import rated_reviews

import aspectgraph
from aspectgraph.datasets.splits import sentence_hash

THRESHOLDS = (0, 0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)


def surest_complaints(model: aspectgraph.Analyzer, texts: list[str]) -> list[float]:
    """The confidence of each review's surest complaint, or -1 if it has none."""
    return [
        max((found.confidence for found in predictions if found.label == "negative"), default=-1)
        for predictions in model.pipe(texts, implicit=True)
    ]


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--split", choices=["val", "test"], default="val")
    flags.add_argument("--most", type=int, default=150, help="At most so many reviews of each mood in each domain.")
    flags.add_argument("--model")
    given = flags.parse_args()

    rows = sorted(set(rated_reviews(given.split)), key=lambda row: (sentence_hash(row[2]), row))
    reviews = pd.DataFrame(rows, columns=["mood", "domain", "text"]).query("mood in ['unhappy', 'happy']")
    reviews = reviews.groupby(["mood", "domain"]).head(given.most)
    surest = pd.Series(surest_complaints(aspectgraph.load(given.model), list(reviews.text)), reviews.index)
    counted = pd.DataFrame({threshold: 100 * (surest >= threshold) for threshold in THRESHOLDS})
    for mood, some in counted.groupby(reviews.mood):
        domains = some.groupby(reviews.domain)
        table = domains.mean().assign(reviews=domains.size())
        table.loc["mean of the domains"] = [*domains.mean().mean(), len(some)]
        table.loc["all reviews together"] = [*some.mean(), len(some)]
        print(f"\nPercent of {mood} reviews with a complaint\n{table.round(1).astype({'reviews': int}).to_string()}")


if __name__ == "__main__":
    main()
