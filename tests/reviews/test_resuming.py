import errno
import json
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

import aspectgraph
from aspectgraph.reviews.journal import Journal

pytestmark = pytest.mark.slow


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_resume_gives_the_unbroken_file(big, unbroken, trained, command, cli, tmp_path, stop):
    arguments = ["predict", str(big), "--model", str(trained), "-o", "out.csv", "--overwrite", "--workers", "2"]
    journal = tmp_path / "out.csv.partial"
    (tmp_path / "out.csv").write_text("an earlier result")

    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell would have it ignored.

    with subprocess.Popen(
        [*command, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c
    ) as process:
        wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > 1, process)
        assert len(psutil.Process(process.pid).children()) == 2
        process.send_signal(stop)
        # The workers hold standard error too, so this returns only once they have gone.
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (tmp_path / "out.csv").read_text() == "an earlier result"
    with journal.open("a") as stream:
        stream.write('[[["torn')
    outcome = cli(*arguments, "--resume")
    assert outcome.status == 0
    assert "Going on from row" in outcome.err
    assert "from row 0" not in outcome.err
    assert (tmp_path / "out.csv").read_bytes() == unbroken.read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("stage", ["journal", "output"])
def test_a_full_disk_loses_nothing_and_resume_refuses_changes(cli, trained, big, tmp_path, monkeypatch, stage):
    source, append = tmp_path / "in.csv", Journal.append
    source.write_text(original := "".join(big.read_text().splitlines(keepends=True)[:601]))
    arguments = ["predict", "in.csv", "--workers", 0, "--model", shutil.copytree(trained, tmp_path / "model"), "-o"]
    with monkeypatch.context() as patch:
        if stage == "journal":
            patch.setattr(
                Journal,
                "append",
                lambda self, line: (append if len(json.loads(line)) == 500 else full_disk)(self, line),
            )
        else:
            patch.setattr(shutil, "copyfileobj", full_disk)
        outcome = cli(*arguments, "out.csv")
    assert outcome.status == 1
    assert "No space left" in outcome.err
    assert not (tmp_path / "out.csv").exists()

    assert "options changed" in cli(*arguments, "out.csv", "--resume", "--aspects", "food").err
    assert "options changed" in cli(*arguments, "out.csv", "--resume", "--implicit").err
    source.write_text(original.replace("good", "fine"))
    assert "input changed" in cli(*arguments, "out.csv", "--resume").err
    source.write_text(original)
    aspectgraph.load(trained).save(tmp_path / "other", compact=True)
    assert "model changed" in cli(*arguments, "out.csv", "--resume", "--model", "other").err

    assert f"from row {500 if stage == 'journal' else 600}" in cli(*arguments, "out.csv", "--resume").err
    cli(*arguments, "whole.csv")
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_answers_that_excel_cannot_hold_serve_another_format(cli, big, unbroken, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectgraph.tables.writers.EXCEL_ROWS", 100)
    arguments = ["predict", big, "--model", trained, "--workers", 2, "-o"]
    assert "The predictions are kept" in cli(*arguments, "out.xlsx").err
    (tmp_path / "out.xlsx.partial").rename(tmp_path / "out.csv.partial")
    assert "Going on from row 500" in cli(*arguments, "out.csv", "--resume").err
    assert (tmp_path / "out.csv").read_bytes() == unbroken.read_bytes()
