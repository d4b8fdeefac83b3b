import json
import shutil
import subprocess
import time

import numpy as np
import pytest
import torch
from samples import write_csv
from torch.testing import assert_close
from torch_geometric.nn import global_mean_pool

import aspectgraph
from aspectgraph.api import distillation
from aspectgraph.api.distillation import student_run
from aspectgraph.datasets.splits import sentence_hash, sentence_key
from aspectgraph.errors import InputError, ModelError
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.metrics import score
from aspectgraph.training.data import Loader, training_data
from aspectgraph.training.loop import Trainer
from aspectgraph.training.tasks import best_temperature

TEXT = "The food is good but the service is slow."
HEADER = ["text", "aspect", "label"]


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_trained_model_tells_the_two_aspects_apart(trained, labelled):
    model = aspectgraph.load(trained)
    assert [(p.aspect, p.label) for p in model.predict(TEXT)] == [("food", "positive"), ("service", "negative")]
    scores = aspectgraph.evaluate(model, labelled)
    assert scores.n == 224 and min(scores.accuracy, scores.span_f1, scores.span_sentiment_f1) > 0.9
    assert model.vocabulary.words.names[1:] == sorted(model.vocabulary.words.names[1:])
    assert "unseen" in model.vocabulary.words and "labelled.csv" in (trained / "README.md").read_text()
    assert sorted(path.name for path in trained.iterdir()) == [
        *("README.md", "config.json", "metrics.jsonl", "model.safetensors", "vocabulary.json")
    ]


def test_one_seed_gives_one_model_and_spares_the_callers_random_state(labelled, small, tmp_path):
    before = torch.get_rng_state()
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        aspectgraph.train(labelled, out=tmp_path / name, seed=seed, epochs=2, device="cpu", deterministic=True, **small)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")
    assert torch.equal(before, torch.get_rng_state()) and not torch.are_deterministic_algorithms_enabled()


def test_it_stops_early_and_keeps_the_best_epoch(labelled, labelled_rows, small, tmp_path):
    # These validation labels contradict the training data, so learning only does harm.
    opposite = {"positive": "negative", "negative": "positive", "neutral": "positive"}
    val = write_csv(tmp_path / "val.csv", HEADER, [(t, a, opposite[label]) for t, a, label in labelled_rows[:40]])
    model = aspectgraph.train(labelled, out=tmp_path / "m", validation=val, patience=3, **small)
    log = records(tmp_path / "m" / "metrics.jsonl")
    best = min(log, key=lambda record: record["val_loss"])
    assert len(log) == best["epoch"] + 3 < 30
    assert aspectgraph.evaluate(model, val).accuracy == pytest.approx(best["val_accuracy"]) != log[-1]["val_accuracy"]


def test_after_a_kill_resume_gives_the_unbroken_model(labelled, small, command, cli, tmp_path):
    settings = small | {"epochs": 25, "patience": 99, "schedule": "linear"}
    arguments = ["train", str(labelled), "--device", "cpu", *flags(settings), "--out"]
    with subprocess.Popen([*command, *arguments, "broken"], cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "broken" / "unfinished" / "metrics.jsonl").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert "--resume" in cli("evaluate", labelled, "--model", "broken").err
    assert "unfinished run like this one" in cli(*arguments, "broken").err
    assert "another seed" in cli(*arguments, "broken", "--resume", "--seed", 5).err
    assert "Resuming the classifier" in cli(*arguments, "broken", "--resume").err
    assert cli(*arguments, "whole").status == 0
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    assert "already finished" in cli(*arguments, "broken", "--resume").err


@pytest.mark.parametrize("damaged", [False, True])
def test_resume_in_the_taggers_stage(labelled, small, tmp_path, monkeypatch, damaged):
    options, epoch = small | {"epochs": 1, "tagger": True, "device": "cpu"}, Trainer.epoch

    def interrupted(self, number):
        if number == 2:
            raise KeyboardInterrupt
        return epoch(self, number)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "epoch", interrupted)
        aspectgraph.train(labelled, out=tmp_path / "broken", **options)
    if damaged:
        (tmp_path / "broken" / "unfinished" / "tagger.safetensors").write_bytes(b"torn")
    for name in ("broken", "whole"):
        aspectgraph.train(labelled, out=tmp_path / name, resume=True, **options)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_nothing_is_overwritten_unasked_and_other_files_stay(trained, labelled, small, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    for extra in ({}, {"resume": True}):
        with pytest.raises(InputError, match="overwrite=True"):
            aspectgraph.train(labelled, out=folder, epochs=1, **small, **extra)
    assert weights(folder) == weights(trained)
    aspectgraph.train(labelled, out=folder, epochs=1, overwrite=True, **small)
    assert weights(folder) != weights(trained) and (folder / "notes.txt").read_text() == "mine"
    (tmp_path / "README.md").write_text("not a model")
    with pytest.raises(InputError, match="README.md would be lost"):
        aspectgraph.train(labelled, out=tmp_path, overwrite=True, **small)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["good", "bad", " Good"], ["bad", "good"]),
        (["10", "2", "1"], ["1", "2", "10"]),
        (["Positive", "NEG", "positive "], ["negative", "positive"]),
    ],
)
def test_any_label_set_keeps_its_names(labelled_rows, small, tmp_path, names, expected):
    rows = [(text, aspect, names[i % 3]) for i, (text, aspect, _) in enumerate(labelled_rows)]
    assert aspectgraph.train(write_csv(tmp_path / "a.csv", HEADER, rows), epochs=1, **small).labels == expected


def test_a_tiny_file_whose_validation_lacks_a_class(small, tmp_path):
    rows = [(f"Such {word} tea.", "tea", word) for word in ("good", "bad", "odd")]
    assert all(sentence_hash(text) % 10 for text, _, _ in rows)
    model = aspectgraph.train(write_csv(tmp_path / "a.csv", HEADER, rows), epochs=1, **small)
    assert (model.labels, model.pipeline.training["val_aspects"]) == (["bad", "good", "odd"], 1)


def test_several_datasets_leave_out_each_others_held_out_sentences(public_data, monkeypatch):
    monkeypatch.setattr(Loader, "parsed", Loader.read)
    loader, names = Loader(Parser()), ["rest14", "rest16", "mams"]
    held = {sentence_key(e.text) for name in names for split in ("val", "test") for e in loader.read(name, split)}
    unfiltered = {sentence_key(e.text) for name in names for e in loader.read(name, "fit")}
    assert unfiltered & held
    assert {sentence_key(e.text) for e in training_data(loader, "rest14+rest16,mams").fit} == unfiltered - held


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
    assert outcome.status == 2 and message in outcome.err and not (tmp_path / "m" / "config.json").exists()


def test_evaluate_prints_json_or_a_table_and_refuses_other_labels(cli, trained, labelled, tmp_path):
    scores = json.loads(cli("evaluate", labelled, "--model", trained, "--json").out)
    assert np.sum(scores["confusion"]) == scores["n"] == 224
    assert np.trace(scores["confusion"]) / 224 == scores["accuracy"] and {"macro_f1", "span_f1"} <= scores.keys()
    assert f"{scores['macro_f1']:.4f}" in cli("evaluate", labelled, "--model", trained).out
    stars = write_csv(tmp_path / "stars.csv", HEADER, [("Good tea", "tea", "5")])
    assert "label '5', but the model knows only" in cli("evaluate", stars, "--model", trained).err


def test_scores_by_hand():
    probabilities = np.array([[0.95, 0.05, 0], [0.95, 0.05, 0], [0.35, 0.65, 0], [0.35, 0.65, 0]])
    scores = score(probabilities, np.array([0, 1, 1, 1]), ["a", "b", "c"], ["x", "x", "y", "z"])
    assert (scores.accuracy, scores.macro_f1_classes) == (0.75, ["a", "b"])
    assert scores.confusion == [[1, 0, 0], [1, 2, 0], [0, 0, 0]]
    assert (scores.macro_f1, scores.robustness, scores.calibration_error) == pytest.approx(
        ((2 / 3 + 0.8) / 2, 2 / 3, 0.4)
    )


def test_calibration_finds_the_factor_of_overconfidence():
    logits = 2 * torch.randn(5000, 3)
    assert best_temperature(3 * logits, torch.multinomial(logits.softmax(1), 1).flatten()) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("arch", "extra"), [("sagcn", {}), ("sagcn", {"placeholder": True}), ("pair", {}), ("repwalk", {"tagger": True})]
)
def test_a_transformer_model_moves_and_loads_offline(arch, extra, labelled, tiny_bert, vectors, tmp_path, offline):
    encoder = shutil.copytree(tiny_bert, tmp_path / "encoder")
    model = aspectgraph.train(
        labelled, arch, tmp_path / "a", preset="small", encoder=encoder, epochs=1, vectors=vectors, **extra
    )
    shutil.rmtree(encoder)
    moved = aspectgraph.load((tmp_path / "a").rename(tmp_path / "b"))
    text = "The wine list is good " + "and the staff is slow " * 8
    assert moved.predict(text, ["wine list"]) == (found := model.predict(text, ["wine list"]))
    assert found[0].windowed and aspectgraph.evaluate(moved, labelled) == aspectgraph.evaluate(model, labelled)
    assert {"sagcn": 3 <= len(found[0].evidence) <= 6, "pair": not found[0].evidence, "repwalk": found[0].evidence}[
        arch
    ]
    assert "<svg" in found[0].to_svg()


class Bag(torch.nn.Module):
    def __init__(self, vocabulary, width=4):
        super().__init__()
        self.words = torch.nn.Embedding(len(vocabulary.words), width)
        self.norm, self.out = torch.nn.BatchNorm1d(width), torch.nn.Linear(width, len(vocabulary.labels))

    def forward(self, batch):
        return self.out(global_mean_pool(self.norm(self.words(batch.word)), batch.batch))

    def loss(self, batch):
        return torch.nn.functional.cross_entropy(self(batch), batch.y)


def test_a_plain_module_trains_and_a_folder_imports_nothing(labelled, tmp_path):
    model = aspectgraph.train(labelled, Bag, tmp_path / "m", epochs=2, width=7)
    assert aspectgraph.load(tmp_path / "m").predict(TEXT, ["food"]) == model.predict(TEXT, ["food"])
    config = tmp_path / "m" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"arch": "this:Bag"}))
    with pytest.raises(ModelError, match="arch=TheClass"):
        aspectgraph.load(tmp_path / "m")
    assert aspectgraph.load(tmp_path / "m", arch=Bag).module.words.embedding_dim == 7


def test_fine_tuning_the_bundled_model_to_new_labels(cli, labelled_rows, tmp_path, offline):
    rows = [(text, aspect, "praise" if label == "positive" else "other") for text, aspect, label in labelled_rows]
    path = write_csv(tmp_path / "a.csv", HEADER, rows)
    assert "keeps its gru_size" in cli("train", path, "--from", "bundled", "--set", "gru_size=8").err
    assert cli("train", path, "--from", "bundled", "--epochs", 3, "--out", "m").status == 0
    # "superb" and "dreadful" are not in the rows, so this knowledge is the bundled model's.
    found = aspectgraph.load(tmp_path / "m").predict("The soup is superb but the waiter is dreadful.")
    assert [(p.aspect, p.label) for p in found] == [("soup", "praise"), ("waiter", "other")]


def test_a_student_learns_from_reviews_alone_and_the_teacher_is_asked_once(
    cli, trained, labelled_rows, small, tmp_path, monkeypatch
):
    few = write_csv(tmp_path / "few.csv", HEADER, labelled_rows[:4])
    val = write_csv(tmp_path / "val.csv", HEADER, labelled_rows[-40:])
    texts = list(dict.fromkeys(text for text, _, _ in labelled_rows))
    (tmp_path / "reviews.txt").write_text("\n".join(f"{a} {b}" for a, b in zip(texts[::2], texts[1::2], strict=False)))
    asked, ask = [], distillation.graded_contexts
    monkeypatch.setattr(distillation, "graded_contexts", lambda found, *rest: asked.extend(found) or ask(found, *rest))
    arguments = ["distill", few, "--teacher", trained, "--reviews", "reviews.txt", "--validation", val, "--epochs", 12]
    for out in ("a", "b"):
        assert cli(*arguments, *flags(small), "--out", out).status == 0
    assert len(asked) == len({e.text for e in asked}) + 2 > 60  # Each of the two labelled sentences has two rows.
    assert not {e.text for e in asked} & {text for text, _, _ in labelled_rows[-40:]}
    assert aspectgraph.evaluate(tmp_path / "a", val).accuracy > 0.85
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    assert "model-labelled" in (tmp_path / "a" / "README.md").read_text()


def test_a_student_sees_no_sentence_of_a_validation_review(trained, labelled_rows, tmp_path):
    reviews = [("The soup was cold. The waiter was rude.", "soup", "negative")]
    val = write_csv(tmp_path / "val.csv", HEADER, reviews)
    few = write_csv(tmp_path / "few.csv", HEADER, labelled_rows[:4])
    (tmp_path / "reviews.txt").write_text("The pasta was superb. The waiter was rude!\n")
    run = student_run(few, trained, tmp_path / "reviews.txt", 1, 0, "cpu", val, {})
    taught = [example.text for example in run.data.fit if example.aspects[0].probabilities]
    assert taught == ["The pasta was superb."]


def test_two_ranks_agree_and_match_one_process(labelled, small, command, tmp_path):
    # Without dropout, the same global batches give the same gradients. The last batch has one graph.
    settings = small | {
        "embedding_dropout": 0.0,
        "epochs": 2,
        "lr": 0.002,
        "batch_size": 19,
        "precision": "float32",
        "device": "cpu",
    }
    (tmp_path / "ranks.py").write_text(
        "import os, aspectgraph, torch.distributed\n"
        "from aspectgraph.cli import main\n"
        "train = aspectgraph.train\n"
        "def keeping(*args, **options):\n"
        "    train(*args, **options).save('rank' + os.environ['RANK'])\n"
        "aspectgraph.train = keeping\n"
        "main()\n"
    )
    launcher = [*command[:3], "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    arguments = ["train", str(labelled), "--out", "team", "--device", settings.pop("device"), *flags(settings)]
    done = subprocess.run(
        [*launcher, "ranks.py", *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0 and done.stderr.count("Saved epoch") == 1, done.stderr
    assert weights(tmp_path / "rank0") == weights(tmp_path / "rank1") == weights(tmp_path / "team")

    alone = aspectgraph.train(labelled, out=tmp_path / "alone", device="cpu", **settings)
    assert alone.pipeline.training["fit_aspects"] % 19 == 1
    assert_close(
        aspectgraph.load(tmp_path / "team", device="cpu").module.state_dict(),
        alone.module.state_dict(),
        atol=1e-4,
        rtol=1e-3,
    )
    for ours, theirs in zip(*(records(tmp_path / name / "metrics.jsonl") for name in ("team", "alone")), strict=True):
        assert (ours["loss"], ours["val_loss"]) == pytest.approx((theirs["loss"], theirs["val_loss"]), abs=1e-4)
