"""The table of runs as the page's tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from aspectgraph.evaluation.significance import paired_p_value
from aspectgraph.evaluation.summary import markdown, p_text, percent, summary
from reproduction import plan
from reproduction.plan import REPWALK_SETS, SEMEVAL14, Setup

NOT_RUN = "not run"
Maker = Callable[[str], Setup]
# Accuracies as the papers print them, on Rest14, Laptop14, Twitter and Rest16.
PAPERS = {
    "repwalk": (83.8, 78.2, 74.4, 89.6),
    "asgcn": (80.77, 75.55, 72.15),
    "cdt": (82.3, 77.19, 74.66),
    "rgat": (83.3, 77.42, 75.57),
    "sagcn": (85.8, 81.7),
}
REPWALK_F1 = (76.9, 74.3, 72.6, 71.2)
# The first is for "w/o pre-trained embedding", which `walk_on_tags` probably matches better than `use_words`.
ABLATED = ((81.8, 76.2), (81.7, 75.4), (80.9, 75.8), (79.2, 74.1), (79.3, 73.2))
TNET = (80.7, 76.5, 75.0, 86.2)
TABLE_3 = (85.8, 85.7, 85.2, 84.5, 82.0, 81.8, 84.6)


def values(setup: Setup, *path: str) -> np.ndarray:
    """One figure from each of a setup's runs that has it."""
    found = (reduce(lambda part, key: part.get(key, {}), path, result) for result in setup.results())
    return np.array([value for value in found if value != {}])


def cell(setup: Setup, *path: str) -> str:
    """A figure's mean ± deviation. If some runs lack it, as one on a processor without int8 does, the cell says so."""
    found, runs = values(setup, *path), len(setup.results())
    text = percent(found.mean(), found.std(ddof=1) if len(found) > 1 else np.nan) if len(found) else ""
    return f"{text} ({len(found)} of {runs} seeds)" if 0 < len(found) < runs else text


def _scores(setup: Setup) -> list[object]:
    """Seeds, accuracy, macro-F1 and best-on-test."""
    figures = [
        cell(setup, "test", "accuracy"),
        cell(setup, "test", "macro_f1"),
        cell(setup, "best_on_test", "accuracy"),
    ]
    return [len(setup.results()), *(figures if setup.results() else [NOT_RUN, "", ""])]


def _table(before: Sequence[str], after: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return markdown([[*before, "Seeds", "Accuracy", "Macro-F1", "Best-on-test", *after], *rows])


def _side_by_side(makers: Mapping[str, Maker], papers: Mapping[str, Sequence[float]]) -> str:
    """A row for each variant, with both of SemEval-2014's datasets."""

    def line(name: str, make: Maker) -> list[object]:
        setups = [make(dataset) for dataset in SEMEVAL14]
        pairs = (
            [cell(s, key, "accuracy") for key in ("test", "best_on_test")] if s.results() else [NOT_RUN, ""]
            for s in setups
        )
        seeds = max(len(setup.results()) for setup in setups)
        return [name, seeds, *(text for pair in pairs for text in pair), ", ".join(map(str, papers.get(name, ())))]

    header = ["Model", "Seeds", "Rest14", "Best-on-test", "Laptop14", "Best-on-test", "Paper"]
    lines = [header, *(line(*entry) for entry in makers.items())]
    return markdown(lines if papers else [cells[:-1] for cells in lines])


def _against_the_first(setups: Mapping[str, Setup]) -> str:
    """A row for each setup, with every run's accuracy and the paired test against the first setup."""
    control, rows = next(iter(setups.values())), []
    for name, setup in setups.items():
        right = [values(one, "right_by_sentence") for one in (setup, control)]
        p = paired_p_value(*right) if setup is not control and all(map(len, right)) else np.nan
        by_seed = ", ".join(f"{100 * run['test']['accuracy']:.1f}" for run in setup.results())
        rows.append([name, *_scores(setup), by_seed, p_text(p)])
    return _table(["Model"], ["Accuracy by seed", "p"], rows)


def _baselines() -> str:
    rows = []
    for i, dataset in enumerate(plan.BASELINE_SETS):
        setups = {arch: plan.baseline(dataset, arch) for arch in plan.BASELINES}
        runs = [run for setup in setups.values() for run in setup.results()]
        p = summary(runs).set_index("arch").p_value if setups["repwalk"].results() else {}
        for arch, setup in setups.items():
            rows.append([dataset, plan.BASELINES[arch], *_scores(setup), p_text(p.get(arch, np.nan)), PAPERS[arch][i]])
    return _table(["Data", "Model"], ["p", "Paper"], rows)


def whole_models(bert: bool) -> list[tuple[str, Setup]]:
    size = "BERT-base" if bert else "small"
    makers = {
        "RepWalk": plan.default,
        f"SA-GCN, {size}": partial(plan.transformer, bert=bert),
        f"No graph, {size}": partial(plan.transformer, arch="pair", bert=bert),
    } | {"SA-GCN, BERT-base": partial(plan.transformer, bert=True)}
    return [(name, make(dataset)) for dataset in SEMEVAL14 for name, make in makers.items()]


def _defaults(bert: bool) -> str:
    models = whole_models(bert)
    models += [(name, replace(setup, dataset="mams")) for name, setup in models[:2]]
    extras = (("test", "int8_accuracy"), ("arts", "accuracy"), ("arts", "robustness"))
    rows = ([s.dataset, name, *_scores(s), *(cell(s, *path) for path in extras)] for name, s in models)
    return _table(["Data", "Model"], ["In int8", "ARTS", "ARTS robustness"], rows)


def _table_1() -> str:
    def line(i: int, dataset: str) -> list[object]:
        setup = plan.tuned(dataset)
        tuned = [f"`{key}={value}`" for point in plan.GRID for key, value in point.items() if key in setup.settings]
        return [dataset, *_scores(setup), f"{PAPERS['repwalk'][i]} / {REPWALK_F1[i]}", ", ".join(tuned)]

    return _table(["Data"], ["Paper's accuracy / F1", "Tuned"], (line(*entry) for entry in enumerate(REPWALK_SETS)))


def _repwalk_variants() -> str:
    makers: dict[str, Maker] = {"Table 1's model": plan.tuned}
    makers |= {name: partial(plan.tuned, **{key: False}) for name, key in plan.ABLATIONS.items()}
    papers = dict(zip(makers, (PAPERS["repwalk"][:2], *ABLATED), strict=True))
    makers |= {
        "with aspect markers": partial(plan.tuned, markers=True),
        "on random batches": lambda dataset: replace(plan.tuned(dataset), shuffled=True),
        "untuned, on CoreNLP's files and parses †": lambda dataset: plan.parser_pair(dataset)[0],
        "the same files, parsed by spaCy †": lambda dataset: plan.parser_pair(dataset)[1],
        "on all the training data, for all 30 epochs": lambda dataset: plan.authors_protocol(dataset)[0],
        "the same, with markers and CoreNLP's parses †": lambda dataset: plan.authors_protocol(dataset)[1],
    }
    return _side_by_side(makers, papers)


def _recall() -> str:
    def line(dataset: str) -> list[str]:
        found = (values(plan.tuned(dataset), "analyses", "recall", order) for order in ("highest", "random"))
        shares = (100 * some.mean(axis=0) for some in found if len(some))
        return [dataset, *([f"{ours:.1f} ({chance:.1f})" for ours, chance in zip(*shares, strict=True)] or [NOT_RUN])]

    return markdown([["Data", "Top 1 (by chance)", "Top 2", "Top 3"], *map(line, SEMEVAL14)])


def _spelling() -> str:
    def line(dataset: str, tnet: float) -> list[str]:
        if not (setup := plan.tuned(dataset)).results():
            return [dataset, NOT_RUN]
        own = [cell(setup, "analyses", "spelling", key) for key in ("clean_accuracy", "other_accuracy")]
        rate = values(setup, "analyses", "spelling", "error_rate").mean()
        return [dataset, f"{rate:.1%}", *own, f"{100 * values(setup, 'best_on_test', 'accuracy').mean() - tnet:+.1f}"]

    header = ["Data", "Unknown words", "Accuracy without any", "Accuracy with some", "Best-on-test less TNet's"]
    return markdown([header, *map(line, REPWALK_SETS, TNET)])


def _table_2() -> str:
    on_bert = partial(plan.transformer, bert=True)
    makers: dict[str, Maker] = {
        "SA-GCN": on_bert,
        "No graph": partial(on_bert, arch="pair"),
        "SA-GCN on all the training data and CoreNLP's parses, for four epochs †": plan.unselected_bert,
    }
    return _side_by_side(makers, {"SA-GCN": PAPERS["sagcn"]})


def _bert_variants() -> str:
    on_bert = partial(plan.transformer, "laptop14", bert=True)
    setups = {
        "at the paper's rates, for three epochs": plan.PAPERS_RATES,
        "for six epochs": on_bert(epochs=6),
        "with the paper's placeholder": on_bert(placeholder=True),
    }
    return _table(["SA-GCN on Laptop14"], [], ([name, *_scores(setup)] for name, setup in setups.items()))


def _small_variants() -> str:
    makers: dict[str, Maker] = {
        "SA-GCN, small": plan.transformer,
        "for eight epochs": partial(plan.transformer, **plan.LONGER),
        "on random batches": lambda dataset: replace(plan.transformer(dataset), shuffled=True),
    }
    return _side_by_side(makers, {})


def all_tables(bert: bool) -> dict[str, str]:
    variants = zip(plan.TABLE_3.items(), TABLE_3, strict=True)
    rows = ([name, *_scores(plan.transformer("rest14", bert=bert, **own)), paper] for (name, own), paper in variants)
    return {
        "baselines": _baselines(),
        "often": cell(plan.watched_asgcn(), "best_on_test", "often") or NOT_RUN,
        "by_epoch": cell(plan.watched_asgcn(), "best_on_test", "accuracy") or NOT_RUN,
        "as_published": cell(plan.as_published("laptop14"), "best_on_test", "accuracy") or NOT_RUN,
        "no_offset": cell(plan.as_published("laptop14", beta_offset=0), "best_on_test", "accuracy") or NOT_RUN,
        "readings": _against_the_first(plan.readings()),
        "maskings": _against_the_first(plan.maskings()),
        "bert_variants": _bert_variants(),
        "small_variants": _small_variants(),
        "defaults": _defaults(bert),
        "table1": _table_1(),
        "variants": _repwalk_variants(),
        "recall": _recall(),
        "spelling": _spelling(),
        "table2": _table_2(),
        "table3": _table(["Model"], ["Paper"], rows),
    }
