import json
import shutil

import numpy as np
import pytest
from runs import HEADER, flags
from samples import write_csv


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "betta=1"], "no setting 'betta'"),
        (["--set", "lr=fast"], "--set lr is 'fast'"),
        (["--set", "seed=1"], "own flag"),
        (["--set", "markers"], "KEY=VALUE"),
        (["--epochs", "0"], "--epochs is 0"),
        (["--arch", "lstm"], "no architecture"),
        (["--preset", "huge"], "no preset"),
        (["--device", "abacus"], "can't be used"),
        (["--vectors", "missing.txt"], "no vectors file"),
        (["missing.csv"], "neither a file nor a dataset"),
        (["arts-rest"], "no training split"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_no_model(cli, labelled, tmp_path, arguments, message):
    outcome = cli("train", labelled, "--out", "m", *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "m" / "config.json").exists()


def test_evaluate_prints_json_or_a_table_and_refuses_other_labels(cli, trained, labelled, tmp_path):
    scores = json.loads(cli("evaluate", labelled, "--model", trained, "--json").out)
    assert np.sum(scores["confusion"]) == scores["n"] == 224
    assert np.trace(scores["confusion"]) / 224 == scores["accuracy"]
    assert {"macro_f1", "span_f1"} <= scores.keys()
    assert f"{scores['macro_f1']:.4f}" in cli("evaluate", labelled, "--model", trained).out
    stars = write_csv(tmp_path / "stars.csv", HEADER, [("Good tea", "tea", "5")])
    assert "label '5', but the model knows only" in cli("evaluate", stars, "--model", trained).err


@pytest.mark.parametrize(
    ("label", "more", "said"),
    [("postive", [], "typo for 'positive'"), ("good", ["--from", "bundled-fast"], "none of the model's")],
)
def test_a_mistyped_label_is_an_error_that_names_the_row(cli, labelled_rows, tmp_path, label, more, said):
    write_csv(tmp_path / "a.csv", HEADER, [*labelled_rows[:5], ("Nice tea", "tea", label), *labelled_rows[5:]])
    done = cli("train", "a.csv", "--out", "m", *more)
    assert done.status == 2
    assert "a.csv, line 7: The label" in done.err
    assert said in done.err


def test_a_model_is_not_replaced_by_its_own_fine_tuning(cli, labelled, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "m")
    done = cli("train", labelled, "--from", "m", "--out", tmp_path / "m", "--overwrite")
    assert done.status == 2
    assert "never replaced" in done.err


def test_a_typo_can_be_skipped_and_no_control_code_reaches_the_terminal(cli, labelled_rows, small, tmp_path):
    rows = [*labelled_rows, ("Nice tea", "tea", "postive"), ("Odd tea", "tea", "\x1b[2Jodd\u202e")]
    path = write_csv(tmp_path / "a\x1b[0m.csv", HEADER, rows)
    done = cli("train", path, "--epochs", 1, "--out", "m", "--skip-bad-rows", *flags(small))
    assert done.status == 0
    assert "typo for 'positive'" in done.err
    assert "pass --overwrite." in cli("train", path, "--out", "m").err
    odd = write_csv(tmp_path / "b\x1b[0m.csv", HEADER, [*labelled_rows, rows[-1]])
    shown = [cli("evaluate", odd, "--model", model) for model in ("m", path)]
    assert [outcome.status for outcome in shown] == [0, 2]
    assert "odd" in shown[0].out
    assert not {"\x1b", "\u202e"} & set(done.err + shown[0].out + shown[1].err)
