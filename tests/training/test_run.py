import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from runs import flags, weights
from torch.testing import assert_close

import aspectgraph
from aspectgraph.errors import InputError
from aspectgraph.training.trainer import Trainer


def test_one_seed_gives_one_model_and_spares_the_callers_random_state(labelled, small, tmp_path):
    before = torch.get_rng_state()
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        aspectgraph.train(labelled, out=tmp_path / name, seed=seed, epochs=2, device="cpu", deterministic=True, **small)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")
    assert torch.equal(before, torch.get_rng_state())
    assert not torch.are_deterministic_algorithms_enabled()


def test_nothing_is_overwritten_unasked_and_other_files_stay(trained, labelled, small, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    for extra in ({}, {"resume": True}):
        with pytest.raises(InputError, match="overwrite=True"):
            aspectgraph.train(labelled, out=folder, epochs=1, **small, **extra)
    assert weights(folder) == weights(trained)
    aspectgraph.train(labelled, out=folder, epochs=1, overwrite=True, **small)
    assert weights(folder) != weights(trained)
    assert (folder / "notes.txt").read_text() == "mine"
    (tmp_path / "README.md").write_text("not a model")
    with pytest.raises(InputError, match="README.md would be lost"):
        aspectgraph.train(labelled, out=tmp_path, overwrite=True, **small)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("damaged", [False, True])
def test_resume_in_the_taggers_stage(labelled, small, tmp_path, monkeypatch, damaged):
    options, epoch = small | {"epochs": 1, "tagger": True, "device": "cpu"}, Trainer.epoch

    def interrupted(self, number, *rest):
        if number == 2:
            raise KeyboardInterrupt
        return epoch(self, number, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "epoch", interrupted)
        aspectgraph.train(labelled, out=tmp_path / "broken", **options)
    if damaged:
        (tmp_path / "broken" / "unfinished" / "tagger.safetensors").write_bytes(b"torn")
    for name in ("broken", "whole"):
        aspectgraph.train(labelled, out=tmp_path / name, resume=True, **options)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_a_resumed_run_ends_as_an_unbroken_one(labelled, small, tmp_path):
    def stop(record):
        if record["epoch"] == 2:
            raise KeyboardInterrupt

    options, seen = small | {"epochs": 4, "schedule": "linear", "optimizer": "adamax", "device": "cpu"}, []
    with pytest.raises(KeyboardInterrupt):
        aspectgraph.train(labelled, out=tmp_path / "broken", on_epoch=stop, **options)
    for name in ("broken", "whole"):
        aspectgraph.train(labelled, out=tmp_path / name, resume=True, on_epoch=seen.append, **options)
    assert [record["epoch"] for record in seen] == [3, 4, 1, 2, 3, 4]
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_a_second_writer_of_one_folder_is_refused(labelled, small, trained, tmp_path):
    out, options, other = tmp_path / "m", small | {"epochs": 1}, aspectgraph.load(trained)
    rivals = [lambda: aspectgraph.train(labelled, out=out, overwrite=True, **options), lambda: other.save(out)]
    errors = []
    with ThreadPoolExecutor(1) as pool:
        model = aspectgraph.train(
            labelled, out=out, on_epoch=lambda _: errors.extend(pool.submit(f).exception() for f in rivals), **options
        )
    assert ["Another run is writing" in str(error) for error in errors] == [True, True]
    assert_close(aspectgraph.load(out).module.state_dict(), model.module.state_dict())
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
