from types import SimpleNamespace

import pytest
from samples import ROOT


@pytest.fixture
def plan(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from reproduction import plan

    return plan


def test_every_stored_run_belongs_to_a_setup_that_still_has_its_settings(plan):
    setups = [setup for bert in (False, True) for _, some in plan.experiments(bert) for setup in some]
    assert {row["key"] for setup in setups for row in setup.results()} == set(plan.LEDGER.rows())
    assert [key for setup in setups for key in setup.outdated()] == []


def test_a_figure_that_some_seeds_lack_says_how_many_it_has(plan):
    from reproduction.tables import cell

    runs = [{"all": 0.5, "some": 0.5}, {"all": 0.6, "some": 0.7}, {"all": 0.7}]
    setup = SimpleNamespace(results=lambda: runs)
    assert [cell(setup, key) for key in ("all", "some", "none")] == ["60.0 ± 10.0", "60.0 ± 14.1 (2 of 3 seeds)", ""]


def test_the_page_is_what_the_runs_give(plan):
    from reproduction.page import page_text

    assert page_text() == (ROOT / "docs" / "results.md").read_text(encoding="utf-8")


def test_runs_from_before_the_realignment_say_so_and_can_be_repeated(plan, public_data):
    from reproduction.runs import trial_of

    from aspectgraph.training.data import digest_of

    before, after = plan.parser_pair("laptop14")[0], plan.readings()["The control"]
    trials = [trial_of(setup, 0) for setup in (before, after)]
    hashes = [digest_of(trial.run.data.fit + trial.run.data.val + trial.test) for trial in trials]
    assert before.name == f"{after.name}_unaligned"
    assert {row["data_hash"] for row in before.results()} == {hashes[0]}
    assert hashes[0] != hashes[1]
