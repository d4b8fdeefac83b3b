"""The public datasets, by name. Each file is pinned to a commit and a SHA-256 in `sources.tsv`."""

import csv
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

from aspectgraph.datasets.formats.opinions import mabsa_examples
from aspectgraph.datasets.formats.parsed import realigned
from aspectgraph.datasets.formats.semeval import oats_reviews
from aspectgraph.datasets.labels import unify_labels
from aspectgraph.datasets.readers import read_examples
from aspectgraph.datasets.splits import hold_out, split_of
from aspectgraph.download import DIFFERS, download
from aspectgraph.environment import data_root
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.pipelines import WHEEL_SUMS
from aspectgraph.storage import atomic_file, sha256_of
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source

HOST = "https://raw.githubusercontent.com"
_UNSTATED = "terms not stated by the source"
_SEMEVAL14 = f"SemEval-2014 Task 4, labelled by Pontiki et al. (2014); {_UNSTATED}"
_DMASTE = "DMASTE, labelled by Xu et al. (2023); MIT repository, terms of the Amazon text not stated"
_ASTE = f"ASTE-Data-V2, by Xu et al. (2020), with opinion words by Fan et al. (2019); from {_SEMEVAL14}"
_MABSA = f"M-ABSA, by Wu et al. (2025), in machine translations of labelled English reviews; {_UNSTATED}"
_MABSA_DOMAINS = ("coursera", "food", "hotel", "laptop", "phone", "restaurant", "sight")
# Those that spaCy parses, and four more that the multilingual model reads.
_MABSA_LANGUAGES = "da de en es fr hr ja ko nl pt ru sv zh  ar id sk tr"
_SPLITS = ("train", "val", "test")
_DMASTE_DOMAINS = {
    _SPLITS: ("beauty", "electronics", "fashion", "home"),
    ("val", "test"): ("book", "grocery", "pet", "toy"),
}


@dataclass(frozen=True)
class Entry:
    """A dataset.

    Attributes:
        credit: Who labelled it, and its terms.
        files: Its file for each split.
        releases: Its training file in each release, if it has several.
        targets: What its annotators marked: every term (`mentions`), only what an opinion is about (`opinions`),
            or `None` if a text has one aspect and the others go unmarked.
        by_review: Whether the source is one file, which we split by review.
        starts_early: Whether some of its aspects take in the punctuation before them, which we leave out.
        language: The code of its language.
        domains: If a split has a file for each domain, their names, which stand for the `{}` in `files`.
    """

    credit: str
    files: dict[str, str]
    releases: dict[str, str] = field(default_factory=dict)
    targets: Literal["mentions", "opinions"] | None = None
    by_review: bool = False
    starts_early: bool = False
    language: str = "en"
    domains: tuple[str, ...] = ()

    @property
    def splits(self) -> list[str]:
        derived = ["fit", "val"] if "train" in self.files else []
        return list(dict.fromkeys([*self.files, *derived]))

    @property
    def parser(self) -> str | None:
        """spaCy's small pipeline for its language, if there is one."""
        return next((name for name in WHEEL_SUMS if re.fullmatch(f"{self.language}_core_.*_sm", name)), None)

    def files_of(self, split: str, release: str | None = None) -> list[str]:
        """A split without a file of its own is a part of the training file."""
        files = self.files | ({"train": self.releases[release]} if release else {})
        file = files.get(split) or files["train"]
        return [file.format(domain) for domain in self.domains] or [file]


def _semeval14(train: str, test: str, first_release: str) -> Entry:
    files = {"train": f"semeval14/{train}", "test": f"semeval14/{test}"}
    return Entry(_SEMEVAL14, files, {"v1": f"semeval14/{first_release}", "v2": files["train"]}, "mentions")


def _corenlp(folder: str) -> Entry:
    credit = f"{_SEMEVAL14}; parsed with CoreNLP by Li et al. (2021)"
    files = {split: f"corenlp/{folder}_corenlp/{split}.json" for split in ("train", "test")}
    return Entry(credit, files, targets="mentions", starts_early=True)


def _arts(domain: str) -> Entry:
    return Entry(f"ARTS, by Xing et al. (2020); {_UNSTATED}", {"test": f"arts/{domain}_test_enriched.json"})


def _opinions(credit: str, pattern: str, splits: tuple[str, ...] = _SPLITS) -> Entry:
    files = {split: pattern.format("dev" if split == "val" else split) for split in splits}
    return Entry(credit, files, targets="opinions")


def _oats(domain: str) -> Entry:
    files = dict.fromkeys(_SPLITS, f"oats/{domain}.xml")
    return Entry(f"OATS, labelled by Chebolu et al. (2024); {_UNSTATED}", files, targets="opinions", by_review=True)


def _mabsa(language: str) -> Entry:
    files = {split: f"mabsa/{language}/{{}}_{'dev' if split == 'val' else split}.txt" for split in _SPLITS}
    return Entry(_MABSA, files, targets="opinions", language=language, domains=_MABSA_DOMAINS)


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
        targets="opinions",
    ),
    "mams": Entry(
        "MAMS, labelled by Jiang et al. (2019); Apache-2.0",
        {split: f"mams/{split}.xml" for split in ("train", "val", "test")},
        targets="mentions",
    ),
    "arts-rest": _arts("rest"),
    "arts-laptop": _arts("laptop"),
    "rest14-corenlp": _corenlp("Restaurants"),
    "laptop14-corenlp": _corenlp("Laptops"),
    **{
        f"dmaste-{name}": _opinions(_DMASTE, f"extra/dmaste_{name}/{{}}.txt", splits)
        for splits, names in _DMASTE_DOMAINS.items()
        for name in names
    },
    **{
        f"memd-{name}": _opinions(f"MEMD-ABSA, labelled by Cai et al. (2023); {_UNSTATED}", f"memd/{name}/{{}}.json")
        for name in ("books", "clothing", "hotel", "laptop", "restaurant")
    },
    **{f"oats-{name}": _oats(name) for name in ("courses", "food", "hotels")},
    "roast-phones": _opinions(
        "ROAST, labelled by Chebolu et al. (2024); Apache-2.0 repository, terms of the reviews not stated",
        "roast_phones/{}.txt",
    ),
    "aste-rest14": _opinions(_ASTE, "aste/14res/{}.txt"),
    "aste-laptop14": _opinions(_ASTE, "aste/14lap/{}.txt"),
    "web-services": _opinions(
        f"Reviews labelled by Toprak et al. (2010), as prepared by Li et al. (2019); {_UNSTATED}",
        "extra/web_services/{}.txt",
        ("train", "test"),
    ),
    **{f"mabsa-{language}": _mabsa(language) for language in _MABSA_LANGUAGES.split()},
}


@cache
def sources() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("sources.tsv").open(newline="") as stream:
        return {row["file"]: row for row in csv.DictReader(stream, delimiter="\t")}


def fetch(file: str, folder: Path) -> Path:
    """The checked copy of `file` in `folder`, taken from ASPECTGRAPH_DATA or downloaded if need be."""
    source, target = sources()[file], folder / Path(file).name
    is_there = target.is_file() and sha256_of(target) == source["sha256"]
    if not is_there and (root := data_root()) and (local := root / file).is_file():
        if sha256_of(local) != source["sha256"]:
            raise ResourceError(f"{local} {DIFFERS}. Restore that file, or remove it so that it is downloaded.")
        try:
            with atomic_file(target) as temporary:
                shutil.copyfile(local, temporary)
        except (OSError, InputError):  # A folder that can't be written costs nothing here.
            return local
    url = "/".join([HOST, source["repository"], source["commit"], source["path"]])
    remedy = f"save {url} as {file} in a folder, and point ASPECTGRAPH_DATA at that folder"
    return download(url, source["sha256"], target, remedy)


def mabsa_split(root: Path, language: str, split: str, domains: Sequence[str] = _MABSA_DOMAINS) -> list[Example]:
    """The lines of some domains. The same number is the same line in every language."""
    name = f"mabsa-{language}"
    paths = (
        fetch(file, root / name / "raw") for file in replace(CATALOG[name], domains=tuple(domains)).files_of(split)
    )
    return unify_labels(example for path in paths for example in mabsa_examples(path.read_bytes().decode()))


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
    if entry.domains:
        return mabsa_split(root, entry.language, split)
    path = fetch(entry.files_of(split, release)[0], root / name / "raw")
    if entry.by_review:
        reviews = oats_reviews(Source(path, ReadOptions()))
        wanted = "train" if split == "fit" else split
        return unify_labels(example for review in reviews if split_of(review) == wanted for example in review)
    examples = list(map(realigned, read_examples(path))) if entry.starts_early else read_examples(path)
    if split in entry.files or "val" in entry.files:
        return examples
    return hold_out(examples)[split == "val"]
