"""Every experiment, as the runs that it needs. A run that two experiments share is made once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from aspectgraph.environment import cache_root
from aspectgraph.evaluation.trials import Ledger
from aspectgraph.models.registry import module_class
from aspectgraph.training.settings import all_settings, resolve

RESULTS = Path(__file__).parent.parent / "results"
LEDGER = Ledger(RESULTS / "runs.jsonl", cache_root() / "experiments")
SEMEVAL14 = ("rest14", "laptop14")
REPWALK_SETS = ("rest14", "laptop14", "twitter", "rest16")
# β and λ: the authors' values, then each ten times larger.
GRID: list[dict[str, Any]] = [{}, {"beta": 0.1}, {"weight_decay": 1e-4}]
ABLATIONS = {
    "without word vectors anywhere": "use_words",
    "without tag embeddings": "use_tags",
    "without dependency labels": "use_relations",
    "without the syntax graph": "use_graph",
    "without the BiGRU": "use_gru",
}
PAPER = {"preset": "paper"}
# `--preset paper` without its costliest and least tried parts. The runs' names call it `recipe=short`.
SHORT = {"recipe": "short"}
_SHORT = PAPER | {"epochs": 30, "patience": 8, "relation_dropout": 0.0, "xavier": False, "random_unknown": False}
_SHORT |= {"beta_offset": 0.0}
BASELINES = {"repwalk": "RepWalk", "asgcn": "ASGCN", "cdt": "CDT", "rgat": "R-GAT"}
BASELINE_SETS = ("rest14", "laptop14", "twitter")
_RGAT_ON_LAPTOPS = {"heads": 9, "dropout": 0.7, "embedding_dropout": 0.7, "gru_layers": 3, "highway_layers": 3}
_RGAT_ON_LAPTOPS |= {"gru_size": 400, "hidden_size": 400, "batch_size": 64}
DEPENDENT = {"selection": "head-dependent"}
SELECTIONS: dict[str, dict[str, Any]] = {"head-independent": {}, "head-dependent": DEPENDENT}
TABLE_3: dict[str, dict[str, Any]] = {
    "tree + 2 blocks, head-independent": {},
    "tree + 2 blocks, head-dependent": DEPENDENT,
    "tree + 1 block, head-independent": {"blocks": 1},
    "tree + 1 block, head-dependent": {"blocks": 1} | DEPENDENT,
    "2 blocks without the tree, head-independent": {"tree_layers": 0},
    "2 blocks without the tree, head-dependent": {"tree_layers": 0} | DEPENDENT,
    "2 tree layers without blocks": {"tree_layers": 2, "blocks": 0},
}
SWEEPS = {"k": (1, 3, 5, 10), "blocks": (1, 2, 3, 4)}
# In three epochs, three times the paper's rates validate better on Laptop14 than its own.
BERT = {"epochs": 3, "encoder_lr": 3e-5, "lr": 3e-4}
LONGER: dict[str, Any] = {"epochs": 8, "patience": 8}
# Changes to `--preset small`, each tried alone.
RECIPES: list[dict[str, Any]] = [
    {},
    LONGER,
    {"lr": 2e-4},
    {"encoder_lr": 1.6e-4},
    {"label_smoothing": 0.1, "dropout": 0.3},
    {"placeholder": True},
]
_DEFAULTS = {"k": 3, "blocks": 2}


@dataclass(frozen=True)
class Setup:
    """A model on a dataset.

    With `reparse`, spaCy parses the words of a dataset that brings its own parses. With `all_data`, the validation
    rows are fitted too, which leaves only a best-on-test figure. With `shuffled`, batches are drawn at random.
    With `folded`, the seed picks a third of the training sentences to validate, and the test set is not scored.
    With `often`, the test set is scored every five updates as well as after each epoch. With `merged`, the graphs go
    through `MergeTagsAndRelations`. With `unaligned`, CoreNLP's files are read as they stand, so that some aspects
    start on punctuation.
    """

    dataset: str
    arch: str
    settings: dict[str, Any] = field(default_factory=dict)
    seeds: int = 1
    reparse: bool = False
    all_data: bool = False
    shuffled: bool = False
    folded: bool = False
    often: bool = False
    merged: bool = False
    unaligned: bool = False

    @property
    def name(self) -> str:
        parts = [f"{key}={value}" for key, value in sorted(self.settings.items())]
        flags = {"reparsed": self.reparse, "all": self.all_data, "shuffled": self.shuffled}
        flags |= {"folded": self.folded, "often": self.often, "merged": self.merged, "unaligned": self.unaligned}
        return "_".join([self.dataset, self.arch, *parts, *(flag for flag, on in flags.items() if on)])

    @property
    def keywords(self) -> dict[str, Any]:
        """For `train`."""
        own = {key: value for key, value in self.settings.items() if key not in SHORT}
        own |= {"fit_all": self.all_data, "batching": "random" if self.shuffled else "length"}
        own |= {"validate_every": 5 * self.often}
        return (_SHORT if SHORT.items() <= self.settings.items() else {}) | own

    def key(self, seed: int) -> str:
        return f"{self.name}_seed{seed}"

    def results(self) -> list[dict[str, Any]]:
        return [
            row for key, row in sorted(_rows(LEDGER.path.stat().st_mtime_ns).items()) if key == self.key(row["seed"])
        ]

    def outdated(self) -> list[str]:
        """The keys of the results whose settings are not those that this setup gives today."""
        if not (results := self.results()):
            return []
        kind, given = module_class(self.arch), self.keywords
        # Of the datasets that are run without a preset, only MAMS is past the size for small data's defaults.
        now = all_settings(kind, *resolve(kind, given.pop("preset", None), given, 10_000 * (self.dataset == "mams")))
        return [row["key"] for row in results if any(now.get(key) != value for key, value in row["settings"].items())]


@cache
def _rows(_modified: int) -> dict[str, dict[str, Any]]:
    return LEDGER.rows()


def _release(dataset: str) -> dict[str, Any]:
    return {"release": "v1"} if dataset in SEMEVAL14 else {}


def baseline(dataset: str, arch: str) -> Setup:
    """A model with its authors' settings, under our protocol."""
    own = _RGAT_ON_LAPTOPS if (dataset, arch) == ("laptop14", "rgat") else {}
    return Setup(dataset, arch, PAPER | _release(dataset) | own, seeds=5)


def watched_asgcn() -> Setup:
    """ASGCN as its authors select it. Their runs stop by the test set; ours all last twelve epochs."""
    setup = baseline("laptop14", "asgcn")
    return replace(setup, settings=setup.settings | {"epochs": 12, "patience": 12}, seeds=2, all_data=True, often=True)


def default(dataset: str) -> Setup:
    return Setup(dataset, "repwalk", seeds=3)


def candidates(dataset: str) -> list[Setup]:
    return [Setup(dataset, "repwalk", SHORT | _release(dataset) | point) for point in GRID]


def tuned(dataset: str, seeds: int = 3, **settings: Any) -> Setup:
    """RepWalk with the β and λ that validate best under seed 0. Until all are tried, it has no seeds."""
    setups = candidates(dataset)
    if not all(setup.results() for setup in setups):
        return Setup(dataset, "untuned", seeds=0)

    def loss(setup: Setup) -> float:
        return setup.results()[0]["validation"]["val_loss"]

    return Setup(dataset, "repwalk", min(setups, key=loss).settings | settings, seeds)


def parser_pair(dataset: str) -> list[Setup]:
    own = Setup(f"{dataset}-corenlp", "repwalk", SHORT, seeds=2, unaligned=True)
    return [own, replace(own, reparse=True)]


def readings() -> dict[str, Setup]:
    """A control on CoreNLP's Laptop14 files, and two changes that bring it nearer to the paper."""
    control = Setup("laptop14-corenlp", "repwalk", SHORT, seeds=3)
    return {
        "The control": control,
        "with tags alone in eq. 1": replace(control, settings=SHORT | {"walk_on_tags": True}),
        "with merged tags and relations": replace(control, merged=True),
    }


def authors_protocol(dataset: str) -> list[Setup]:
    """Table 1's model on all the training data, with no early stop; then with markers and CoreNLP's parses as well."""
    unstopped = replace(tuned(dataset, patience=30), all_data=True)
    if not unstopped.seeds:
        return [unstopped, unstopped]
    settings = {key: value for key, value in unstopped.settings.items() if key != "release"} | {"markers": True}
    return [unstopped, Setup(f"{dataset}-corenlp", "repwalk", settings, seeds=2, all_data=True, unaligned=True)]


def as_published(dataset: str, **changes: Any) -> Setup:
    """RepWalk with its authors' settings, markers, random batches, CoreNLP's parses and no validation."""
    settings = PAPER | {"markers": True} | changes
    return Setup(f"{dataset}-corenlp", "repwalk", settings, all_data=True, shuffled=True, unaligned=True)


def transformer(dataset: str, arch: str = "sagcn", *, bert: bool = False, seeds: int = 1, **settings: Any) -> Setup:
    settings = {key: value for key, value in settings.items() if _DEFAULTS.get(key) != value}
    return Setup(dataset, arch, (BERT if bert else {"preset": "small"}) | settings, seeds)


def recipes(dataset: str) -> list[Setup]:
    setups = [replace(transformer(dataset, **change), folded=True) for change in RECIPES]
    return [*setups, replace(setups[0], shuffled=True)]


def maskings() -> dict[str, Setup]:
    """Our reading of eqs. 8 and 9, and the equations as printed."""
    control = transformer("laptop14", precision="float32")
    printed = replace(control, settings=control.settings | {"masking": "multiply"})
    return {"Masked with −∞": control, "Multiplied by the mask, as printed": printed}


def table_2() -> list[Setup]:
    variants = [transformer("laptop14", bert=True, **change) for change in ({"epochs": 6}, {"placeholder": True})]
    return [*(transformer(dataset, bert=True) for dataset in SEMEVAL14), PAPERS_RATES, *variants]


PAPERS_RATES = Setup("laptop14", "sagcn", {"epochs": BERT["epochs"]})


def unselected_bert(dataset: str) -> Setup:
    """Table 2's model on all the training data and CoreNLP's parses, as in the paper, for one more epoch."""
    return Setup(f"{dataset}-corenlp", "sagcn", BERT | {"epochs": 4}, all_data=True, unaligned=True)


def experiments(bert: bool = False) -> Iterator[tuple[str, list[Setup]]]:
    """Each experiment's name and setups. Later ones depend on the results of `repwalk-tuning`."""
    yield "baselines", [baseline(dataset, arch) for dataset in BASELINE_SETS for arch in BASELINES]
    yield "asgcn-protocol", [watched_asgcn()]
    yield "repwalk-defaults", [default(dataset) for dataset in SEMEVAL14]
    yield (
        "sagcn-control",
        [transformer(d, arch, bert=bert, seeds=2) for arch in ("sagcn", "pair") for d in SEMEVAL14],
    )
    yield "repwalk-tuning", [setup for dataset in REPWALK_SETS for setup in candidates(dataset)]
    yield "repwalk-table1", [tuned(dataset) for dataset in REPWALK_SETS]
    yield (
        "repwalk-ablations",
        [tuned(d, 2, **{switch: False}) for d in SEMEVAL14 for switch in ABLATIONS.values()],
    )
    yield "repwalk-readings", list(readings().values())
    yield "repwalk-markers", [tuned(dataset, 2, markers=True) for dataset in SEMEVAL14]
    yield "repwalk-parsers", [setup for dataset in SEMEVAL14 for setup in parser_pair(dataset)]
    yield "repwalk-protocol", [setup for dataset in SEMEVAL14 for setup in authors_protocol(dataset)]
    yield "repwalk-authors", [as_published("laptop14"), as_published("laptop14", beta_offset=0)]
    yield "sagcn-tuning", [setup for dataset in SEMEVAL14 for setup in recipes(dataset)]
    yield "sagcn-longer", [transformer(dataset, seeds=2, **LONGER) for dataset in SEMEVAL14]
    yield "sagcn-table2", table_2()
    yield "sagcn-seeds", [transformer(d, arch, bert=True, seeds=3) for arch in ("pair", "sagcn") for d in SEMEVAL14]
    yield "sagcn-protocol", [unselected_bert(dataset) for dataset in SEMEVAL14]
    yield "sagcn-masking", list(maskings().values())
    yield "sagcn-table3", [transformer("rest14", bert=bert, **settings) for settings in TABLE_3.values()]
    yield "batching", [replace(s, shuffled=True) for d in SEMEVAL14 for s in (tuned(d, 2), transformer(d))]
    yield "mams", [Setup("mams", "repwalk"), transformer("mams", bert=bert)]
    points = [each | {key: value} for each in SELECTIONS.values() for key in SWEEPS for value in SWEEPS[key]]
    yield "sagcn-sweeps", [transformer("rest14", bert=bert, **point) for point in points]
