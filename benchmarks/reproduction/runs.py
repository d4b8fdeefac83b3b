"""One run: a trial of `aspectgraph compare`, with what the papers measure besides."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from aspectgraph import Analyzer, evaluate
from aspectgraph.benchmarks.machine import versions
from aspectgraph.datasets.catalog import CATALOG, fetch
from aspectgraph.datasets.corpus import parse_of, with_parses
from aspectgraph.datasets.readers import read_examples
from aspectgraph.datasets.splits import hold_out, sentence_hash
from aspectgraph.devices import choose_device
from aspectgraph.environment import cache_root
from aspectgraph.evaluation.comparison import plan_trial
from aspectgraph.evaluation.scorer import evaluate_examples
from aspectgraph.evaluation.trials import Trial
from aspectgraph.graphs import MergeTagsAndRelations, Vocabulary
from aspectgraph.models.kernels.matmul import has_int8
from aspectgraph.training.data import digest_of, has_grades
from reproduction.analyses import analyse
from reproduction.plan import LEDGER, SEMEVAL14, Setup

ARTS = dict(zip(SEMEVAL14, ("arts-rest", "arts-laptop"), strict=True))
_OF_A_WHOLE_MODEL = {"release", "beta", "weight_decay", "preset", "recipe", "epochs", "lr", "encoder_lr"}


def _as_the_files_stand(trial: Trial, dataset: str) -> None:
    """Put back the aspects that the catalogue realigns."""
    files, data = CATALOG[dataset].files, trial.run.data
    raw = cache_root() / "datasets" / dataset / "raw"
    train, trial.test = (read_examples(fetch(files[split], raw)) for split in ("train", "test"))
    fit, val = hold_out(train)
    data.fit, data.val = (fit, val) if data.val else (fit + val, [])


def trial_of(setup: Setup, seed: int) -> Trial:
    trial = plan_trial(setup.dataset, setup.arch, setup.dataset, best_on_test=True, arch=setup.arch, **setup.keywords)
    data = trial.run.data
    if setup.unaligned:
        _as_the_files_stand(trial, setup.dataset)
    if setup.folded:
        both = data.fit + data.val
        data.fit, data.val = ([e for e in both if (sentence_hash(e.text) % 3 == seed) == out] for out in (False, True))
        trial.test, trial.best_on_test = [next(e for e in data.val if has_grades([e]))], False
    if setup.reparse:
        data.fit, data.val, trial.test = (
            with_parses([replace(example, parse=None) for example in part], trial.run.parser, LEDGER.scratch)
            for part in (data.fit, data.val, trial.test)
        )
    if setup.merged:  # A new model numbers its tags and relations in the same way.
        merge = MergeTagsAndRelations(Vocabulary().add(map(parse_of, data.fit)))
        trial.run = replace(trial.run, pre_transform=merge, inputs_hash="")
    return trial


def run(setup: Setup, seed: int, device: str, folder: Path) -> dict[str, Any]:
    trial = trial_of(setup, seed)
    data, parser = trial.run.data, trial.run.parser
    result, pipeline = trial.perform(seed, choose_device(device), folder)
    result["data_hash"] = digest_of(data.fit + data.val + trial.test)
    result["versions"] = versions() | {parser.name: parser.meta["version"]}
    if setup.often:
        best = result["best_on_test"]["accuracy"]
        result["best_on_test"] = {"accuracy": max(result["by_epoch"]["test_accuracy"]), "often": best}
    if setup.all_data:
        # The last epoch's scores would stand in the tables as if they had been selected.
        result = {key: result[key] for key in result if key not in ("epoch", "validation", "test", "right_by_sentence")}
    elif setup.folded:
        result = {key: result[key] for key in result if key not in ("test", "right_by_sentence", "graphs_per_second")}
    elif set(setup.settings) <= _OF_A_WHOLE_MODEL and not setup.merged:
        model = Analyzer(pipeline, device, parser)
        if setup.dataset in ARTS:
            arts = evaluate(model, ARTS[setup.dataset])
            result["arts"] = {"accuracy": arts.accuracy, "robustness": arts.robustness}
        if setup.arch == "repwalk":
            result["analyses"] = analyse(model, setup.dataset, trial.test, seed)
        if setup.dataset in SEMEVAL14 and has_int8(model.device):
            model.module.encoder.use_int8()
            result["test"]["int8_accuracy"] = evaluate_examples(model, trial.test).accuracy
    return json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.5g}"))
