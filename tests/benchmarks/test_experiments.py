"""Every experiment of `reproduce.py`, for two steps, on a few sentences and tiny stand-ins for the encoders."""

import runpy
import sys
from dataclasses import replace
from functools import cache

import pytest
from samples import ROOT

from aspectgraph.datasets import catalog
from aspectgraph.datasets.readers import read_examples
from aspectgraph.datasets.splits import sentence_hash
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.training.trainer import Trainer

TEST_SENTENCES = 12


@cache
def a_few(path):
    """Of a training file, 18 aspects, of which the usual split fits 16 and a fold 12: always two batches of ten."""
    examples = read_examples(path)
    if "train" not in path.name.lower():
        return examples[:TEST_SENTENCES]
    single = [replace(one, aspects=one.aspects[:1]) for one in examples if one.aspects and one.aspects[0].is_graded]
    return [next(one for one in single if sentence_hash(one.text) % 30 == remainder) for remainder in range(18)]


@pytest.fixture
def plan(public_data, vectors, tiny_bert, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from reproduction import analyses, page, plan, runs

    real_keywords = plan.Setup.keywords.fget

    def keywords(setup):
        real = real_keywords(setup)
        sizes = {"encoder": tiny_bert} if setup.arch in ("sagcn", "pair") else {"vectors": vectors, "gru_size": 4}
        sizes |= {"hidden_size": 8, "relation_size": 8} if setup.arch == "rgat" else {}
        return real | sizes | {"epochs": 1, "batch_size": 10, "validate_every": min(real["validate_every"], 1)}

    def opinions(file, folder):
        lines = catalog.fetch(file, folder).read_text().splitlines(keepends=True)
        (tmp_path / "opinions").write_text("".join(lines[:TEST_SENTENCES]))
        return tmp_path / "opinions"

    (tmp_path / "images").mkdir()
    (tmp_path / "runs.jsonl").touch()
    monkeypatch.setattr(plan.Setup, "keywords", property(keywords))
    monkeypatch.setattr(plan.LEDGER, "path", tmp_path / "runs.jsonl")
    monkeypatch.setattr(plan.LEDGER, "scratch", tmp_path / "scratch")
    monkeypatch.setattr(page, "DOCS", tmp_path)
    monkeypatch.setattr(catalog, "read_examples", a_few)
    monkeypatch.setattr(runs, "read_examples", a_few)
    monkeypatch.setattr(analyses, "fetch", opinions)
    monkeypatch.setattr(analyses, "WordVectors", lambda: WordVectors(vectors))
    return plan


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Some of the analyses' groups are empty in so few sentences.
def test_every_experiment_runs_and_fills_the_page(plan, tmp_path, monkeypatch):
    steps, fit = [], Trainer.fit

    def counted(trainer, *arguments):
        history = fit(trainer, *arguments)
        steps.append(trainer.steps)
        return history

    monkeypatch.setattr(Trainer, "fit", counted)
    monkeypatch.setattr(sys, "argv", ["reproduce.py", "--seeds", "1", "--device", "cpu"])
    runpy.run_path(ROOT / "benchmarks" / "reproduce.py", run_name="__main__")
    keys = {setup.key(0) for _, setups in plan.experiments() for setup in setups}
    assert set(plan.LEDGER.rows()) == keys
    assert steps == [2] * len(keys)
    assert "| not run |" not in (tmp_path / "results.md").read_text(encoding="utf-8")
