"""How many corrections fine-tuning learns, and what becomes of the other rows. It takes a dataset and a split."""

import sys

import pandas

import aspectgraph
from aspectgraph.datasets.catalog import load_split
from aspectgraph.environment import cache_root

CORRECTED = 30


def main(name: str = "laptop14", split: str = "test") -> None:
    rows = [
        (example.text, example.text[slice(*aspect.span)], *aspect.span, aspect.label)
        for example in load_split(cache_root() / "datasets", name, split)
        for aspect in example.aspects
        if aspect.is_graded and aspect.span
    ]
    asked = pandas.DataFrame(rows, columns=["text", "aspect", "start", "end", "truth"])
    truth = asked.pop("truth")
    answers = aspectgraph.load().predict_frame(asked)
    before = answers.prediction == truth
    corrected = ~before & ((~before).cumsum() <= CORRECTED)
    answers.loc[corrected, "prediction"] = truth[corrected]
    after = aspectgraph.train(answers, from_="bundled").predict_frame(asked).prediction == truth
    print(f"Learned {after[corrected].sum()} of {corrected.sum()} corrections.")
    others = ~corrected
    print(f"Of the other {others.sum()} rows, {before[others].sum()} were right and {after[others].sum()} are.")


if __name__ == "__main__":
    main(*sys.argv[1:])
