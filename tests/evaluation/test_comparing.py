import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pandas
import pytest
from runs import HEADER, Bag, flags, records
from samples import write_csv

import aspectgraph
from aspectgraph.datasets import AspectFileDataset
from aspectgraph.errors import InputError
from aspectgraph.evaluation import trials
from aspectgraph.evaluation.comparison import plan_trial
from aspectgraph.training.trainer import Trainer


@pytest.fixture
def epochs(monkeypatch):
    """The seed and number of each epoch that is trained."""
    seen, epoch = [], Trainer.epoch
    monkeypatch.setattr(Trainer, "epoch", lambda self, n, *rest: seen.append((self.seed, n)) or epoch(self, n, *rest))
    return seen


@pytest.mark.slow
def test_the_table_holds_what_train_and_evaluate_give(labelled_rows, small, tmp_path):
    fit, test = (pandas.DataFrame(rows, columns=HEADER) for rows in (labelled_rows[:160], labelled_rows[160:]))
    test = test[~test.text.isin(fit.text)]
    table = aspectgraph.compare(fit, ["repwalk", Bag], seeds=2, test=test, best_on_test=True, epochs=8, **small)
    alone = [aspectgraph.evaluate(aspectgraph.train(fit, seed=n, epochs=8, **small), test) for n in range(2)]
    ours, bag = table.to_dict("records")
    accuracy = pandas.Series([scores.accuracy for scores in alone])
    assert (ours["accuracy"], ours["accuracy_std"]) == pytest.approx((accuracy.mean(), accuracy.std()))
    assert ours["macro_f1"] == pytest.approx(sum(scores.macro_f1 for scores in alone) / 2)
    assert ours["best_on_test"] >= ours["accuracy"] > bag["accuracy"]
    assert bag["p_value"] < 0.05
    assert (bag["data"], bag["arch"], bag["seeds"]) == ("DataFrame", "Bag", 2)
    assert pandas.isna(ours["p_value"])


def test_a_stopped_call_goes_on_from_its_last_epoch(labelled, tmp_path, epochs, monkeypatch):
    counted, options = Trainer.epoch, {"seeds": 2, "epochs": 2, "device": "cpu", "best_on_test": True}

    def stopping(self, number, *rest):
        if (self.seed, number) == (1, 1):
            raise KeyboardInterrupt
        return counted(self, number, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "epoch", stopping)
        aspectgraph.compare(labelled, Bag, out=tmp_path, **options)
    tables = [aspectgraph.compare(labelled, Bag, out=tmp_path, **options) for _ in range(2)]
    assert epochs == [(0, 0), (0, 1), (1, 0), (1, 1)]
    for run in records(tmp_path / "runs.jsonl"):
        curve = run["by_epoch"]["test_accuracy"]
        assert (run["test"]["accuracy"], run["best_on_test"]["accuracy"]) == pytest.approx(
            (curve[run["epoch"] - 1], max(curve)), abs=1e-5
        )
        assert sum(run["right_by_sentence"]) / run["test"]["n"] == run["test"]["accuracy"]
    again = aspectgraph.compare(labelled, Bag, out=tmp_path, overwrite=True, **options)
    assert len(epochs) == 8
    assert again.accuracy[0] == tables[0].accuracy[0] == tables[1].accuracy[0]


@pytest.mark.slow
@pytest.mark.parametrize(("costs", "left", "fastest"), [([3, 1, 2, 0.5], 1, 1), ([40, 20, 20], 2, 40)])
def test_speed_is_the_fastest_pass_and_a_long_pass_is_not_repeated(
    labelled, tmp_path, monkeypatch, costs, left, fastest
):
    clock, logits_of = [0], trials.logits_of
    monkeypatch.setattr(trials, "time", SimpleNamespace(perf_counter=lambda: sum(clock)))
    monkeypatch.setattr(trials, "logits_of", lambda *given: clock.append(costs.pop(0)) or logits_of(*given))
    aspectgraph.compare(labelled, Bag, seeds=1, epochs=1, out=tmp_path)
    (run,) = records(tmp_path / "runs.jsonl")
    assert len(costs) == left
    assert run["graphs_per_second"] == round(run["test"]["n"] / fastest, 1)


@pytest.mark.slow
def test_another_comparison_does_not_replace_the_tables_but_a_wider_one_does(labelled, tmp_path):
    def compare(**options):
        aspectgraph.compare(labelled, Bag, out=tmp_path, **{"seeds": 1, "epochs": 1} | options)
        return (tmp_path / "comparison.md").read_text()

    first = compare()
    with pytest.raises(InputError, match="tables would be lost"):
        compare(lr=0.5)
    assert (tmp_path / "comparison.md").read_text() == first
    assert compare(seeds=2) != first
    assert compare(lr=0.5, overwrite=True) == compare(lr=0.5)


@pytest.mark.slow
def test_two_calls_share_the_work(labelled, tmp_path, epochs):
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(aspectgraph.compare, labelled, Bag, seeds=3, epochs=1, out=tmp_path) for _ in range(2)]
    assert calls[0].result().equals(calls[1].result())
    assert sorted(epochs) == [(0, 0), (1, 0), (2, 0)]


def test_any_change_of_settings_or_data_is_another_run(labelled, labelled_rows, vectors, tmp_path):
    def key(data=labelled, **keywords):
        return plan_trial("", "", data, **{"vectors": own} | keywords).key()

    own = shutil.copy(vectors, tmp_path / "vectors.txt")
    edited = write_csv(tmp_path / "a.csv", HEADER, [(*labelled_rows[0][:2], "other"), *labelled_rows[1:]])
    tests = [pandas.DataFrame([("Good tea", "tea", label)], columns=HEADER) for label in ("positive", "negative")]
    keys = [key(), key(edited), key(lr=0.5), key(gru_size=3), key(preset="paper"), *(key(test=t) for t in tests)]
    keys += [key(transform=lambda graph, n=n: graph) for n in range(2)]
    assert key(shutil.copy(labelled, tmp_path / "moved.csv"), seed=3) == keys[0]
    own.write_text(own.read_text() + "more" + " 0" * 12)
    assert len({*keys, key()}) == len(keys) + 1


def test_a_file_is_tested_on_sentences_that_are_neither_fitted_nor_validated(labelled, tmp_path):
    splits = []
    for data in (labelled, AspectFileDataset(tmp_path, labelled)):
        trial = plan_trial("", "", data, arch=Bag)
        splits.append([{e.text for e in part} for part in (trial.run.data.fit, trial.run.data.val, trial.test)])
    assert splits[0] == splits[1]
    assert all(splits[0])
    assert sum(map(len, splits[0])) == len(set.union(*splits[0]))


def test_a_mistake_shows_before_any_training(labelled, epochs):
    cases = {
        "no architecture 'nope'": ([Bag, "nope"], {}),
        "No architecture": ([], {}),
        "no setting 'betta'": ([Bag], {"betta": 1}),
        "`gru_size=` is 0": ([Bag, "repwalk"], {"gru_size": 0}),
        "`seeds=` is 0": ([Bag], {"seeds": 0}),
        "leaves nothing": ([Bag], {"test": labelled}),
    }
    for message, (archs, options) in cases.items():
        with pytest.raises(InputError, match=message):
            aspectgraph.compare(labelled, archs, **options)
    assert not epochs


def test_the_command_prints_each_form_and_takes_a_class_from_a_file(cli, labelled, small, tmp_path):
    (tmp_path / "my_models.py").write_text("from runs import Bag\nclass My_Bag(Bag): pass\n")
    arguments = ["compare", labelled, "--arch", "repwalk,my_models.py:My_Bag", "--seeds", 1, "--epochs", 1, "-o", "c"]
    first, second = json.loads(cli(*arguments, *flags(small), "--json").out)
    wanted = {"data", "arch", "seeds", "accuracy", "accuracy_std", "macro_f1", "p_value", "graphs_per_second"}
    assert wanted <= first.keys()
    assert first["p_value"] is None
    assert 0 <= second["p_value"] <= 1
    assert [run["test"]["accuracy"] for run in records(tmp_path / "c" / "runs.jsonl")] == pytest.approx(
        [first["accuracy"], second["accuracy"]]
    )
    figure = f"{100 * second['accuracy']:.1f}"
    assert cli(*arguments, *flags(small)).out.splitlines()[2].split()[:4] == ["labelled.csv", "My_Bag", "1", figure]
    assert f"| My\\_Bag | 1 | {figure} |" in (tmp_path / "c" / "comparison.md").read_text()
    assert f"& My\\_Bag & 1 & {figure} &" in (tmp_path / "c" / "comparison.tex").read_text()
    assert "can't be imported" in cli("compare", labelled, "--arch", "absent:Bag").err
