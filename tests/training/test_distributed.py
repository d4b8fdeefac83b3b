import subprocess

import pytest
import torch
from runs import flags, records, weights
from torch.testing import assert_close

import aspectgraph
from aspectgraph.errors import InputError
from aspectgraph.training import distributed


@pytest.mark.slow
def test_two_ranks_agree_and_match_one_process(labelled, small, command, tmp_path):
    # Without dropout, the same global batches give the same gradients. The last batch has one graph.
    settings = small | {
        "embedding_dropout": 0.0,
        "epochs": 3,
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

    def stop(_):
        raise KeyboardInterrupt

    # The team goes on from one process's first epoch, so the second rank must be sent the checkpoint.
    with pytest.raises(KeyboardInterrupt):
        aspectgraph.train(labelled, out=tmp_path / "team", device="cpu", on_epoch=stop, **settings)
    done = subprocess.run(
        [*launcher, "ranks.py", *arguments, "--resume"], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Saved epoch") == 1, done.stderr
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


def test_a_rank_sets_its_gpu_before_it_uses_any(monkeypatch):
    calls = []
    for name, value in {"WORLD_SIZE": "4", "RANK": "3", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: calls.append(f"set {device}"))
    monkeypatch.setattr(distributed, "choose_device", lambda device: calls.append(f"use {device}"))
    with pytest.raises(InputError, match="neither a file"):
        aspectgraph.train("missing.csv", device="cuda")
    assert calls == ["set cuda:1", "use cuda:1"]
