"""The public datasets, by name."""

from dataclasses import dataclass, field
from pathlib import Path

from aspectgraph.datasets.downloads import fetch
from aspectgraph.datasets.reading import read_examples
from aspectgraph.datasets.splits import hold_out
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example

_UNSTATED = "terms not stated by the source"
_SEMEVAL14 = f"SemEval-2014 Task 4, labelled by Pontiki et al. (2014); {_UNSTATED}"
_DMASTE = "DMASTE, labelled by Xu et al. (2023); MIT repository, terms of the Amazon text not stated"


@dataclass(frozen=True)
class Entry:
    """A dataset's credit and terms, its file for each split, and its training file in older releases."""

    credit: str
    files: dict[str, str]
    releases: dict[str, str] = field(default_factory=dict)

    @property
    def splits(self) -> list[str]:
        derived = ["fit", "val"] if "train" in self.files else []
        return list(dict.fromkeys([*self.files, *derived]))


def _semeval14(train: str, test: str, first_release: str) -> Entry:
    files = {"train": f"semeval14/{train}", "test": f"semeval14/{test}"}
    return Entry(_SEMEVAL14, files, {"v1": f"semeval14/{first_release}", "v2": files["train"]})


def _corenlp(folder: str) -> Entry:
    credit = f"{_SEMEVAL14}; parsed with CoreNLP by Li et al. (2021)"
    return Entry(credit, {split: f"corenlp/{folder}_corenlp/{split}.json" for split in ("train", "test")})


def _arts(domain: str) -> Entry:
    return Entry(f"ARTS, by Xing et al. (2020); {_UNSTATED}", {"test": f"arts/{domain}_test_enriched.json"})


def _dmaste(domain: str) -> Entry:
    names = {"val": "dev", "test": "test"} | ({"train": "train"} if domain in ("beauty", "electronics", "home") else {})
    return Entry(_DMASTE, {split: f"extra/dmaste_{domain}/{name}.txt" for split, name in names.items()})


CATALOG = {
    "rest14": _semeval14("Restaurants_Train_v2.xml", "Restaurants_Test_Gold.xml", "Restaurants_Train.xml"),
    "laptop14": _semeval14("Laptop_Train_v2.xml", "Laptops_Test_Gold.xml", "Laptops_Train.xml"),
    "twitter": Entry(
        f"Tweets labelled by Dong et al. (2014); {_UNSTATED}",
        {"train": "twitter/train.raw", "test": "twitter/test.raw"},
    ),
    "rest16": Entry(
        f"SemEval-2016 Task 5, labelled by Pontiki et al. (2016); {_UNSTATED}",
        {
            "train": "semeval16/ABSA16_Restaurants_Train_SB1_v2.xml",
            "test": "semeval16/EN_REST_SB1_TEST.xml.gold",
        },
    ),
    "mams": Entry(
        "MAMS, labelled by Jiang et al. (2019); Apache-2.0",
        {split: f"mams/{split}.xml" for split in ("train", "val", "test")},
    ),
    "arts-rest": _arts("rest"),
    "arts-laptop": _arts("laptop"),
    "rest14-corenlp": _corenlp("Restaurants"),
    "laptop14-corenlp": _corenlp("Laptops"),
    **{f"dmaste-{name}": _dmaste(name) for name in ("beauty", "electronics", "grocery", "home", "pet", "toy")},
}


def load_split(root: Path, name: str, split: str, release: str | None = None) -> list[Example]:
    """The examples of one split. Raw files are kept in `root/name/raw`."""
    if name not in CATALOG:
        raise InputError(f"There is no dataset {name!r}. Choose from: {', '.join(CATALOG)}.")
    entry = CATALOG[name]
    if split not in entry.splits:
        raise InputError(f"{name} has no split {split!r}. Choose from: {', '.join(entry.splits)}.")
    if release is not None and release not in entry.releases:
        remedy = f"Choose from: {', '.join(entry.releases)}" if entry.releases else "Leave the release out"
        raise InputError(f"{name} has no release {release!r}. {remedy}.")
    files = entry.files | ({"train": entry.releases[release]} if release else {})
    examples = read_examples(fetch(files.get(split) or files["train"], root / name / "raw"))
    if split in files or "val" in files:
        return examples
    return hold_out(examples)[split == "val"]
