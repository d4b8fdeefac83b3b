"""Whether the problems of a file in five languages follow its subjects, or its languages.

cd benchmarks && python -m reviews.problems_languages [--data choose]

Each of M-ABSA's lines that has complaints of one category is taken in one of the languages, in turn.
The method was chosen on the data of `choose`, and is scored on that of `test`.
"""

import argparse
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd
from reviews.problems import category_of, problem_of, read
from sklearn.metrics import adjusted_mutual_info_score

import aspectgraph
from aspectgraph.datasets.catalog import mabsa_split
from aspectgraph.reviews.report.reviews import GENERAL

LANGUAGES = ["en", "de", "fr", "es", "ru"]
_ALL, _CHOSEN_ON = ("train", "val", "test"), ["hotel", "laptop", "restaurant", "phone", "coursera"]
DATA = {
    "choose": dict.fromkeys(_CHOSEN_ON, _ALL[:2]),
    "test": dict.fromkeys(["food", "sight"], _ALL) | dict.fromkeys(_CHOSEN_ON, _ALL[2:]),
}


def scores(model: aspectgraph.Analyzer, root: Path, domain: str, splits: Sequence[str]) -> dict[str, float]:
    lines = {code: [one for split in splits for one in mabsa_split(root, code, split, [domain])] for code in LANGUAGES}
    labelled = {number: found for number, line in enumerate(lines["en"]) if (found := category_of(line))}
    texts = {number: (lines[code][number].text, code) for number, code in zip(labelled, cycle(LANGUAGES))}
    languages = dict(texts.values())
    reviews, right = read(model, {text: labelled[number] for number, (text, _) in texts.items()})
    problems = list(map(problem_of, reviews))
    named = [(name, languages[r.text]) for name, r in zip(problems, reviews, strict=True) if name not in ("", GENERAL)]
    return {
        "texts": len(reviews),
        "with the categories": adjusted_mutual_info_score(right, problems),
        "with the languages": adjusted_mutual_info_score(*zip(*named, strict=True)) if named else float("nan"),
        "share under Other": problems.count("") / len(problems),
    }


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--data", choices=DATA, default="test")
    flags.add_argument("--root", type=Path, default=Path("data"), help="Where downloads go.")
    given = flags.parse_args()

    model = aspectgraph.load("multilingual")
    rows = {domain: scores(model, given.root, domain, splits) for domain, splits in DATA[given.data].items()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print("Adjusted mutual information of the problems")
    print(table.round(3).astype({"texts": int}).to_string())


if __name__ == "__main__":
    main()
