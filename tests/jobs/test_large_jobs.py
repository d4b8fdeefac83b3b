import errno
import os
import shutil
import signal
import subprocess
import time

import pandas
import psutil
import pytest
from samples import write_csv

import aspectgraph
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.tables import writers
from aspectgraph.inference.rows import Query
from aspectgraph.jobs.inputs import opened
from aspectgraph.jobs.journal import Journal

ROWS = 6000


@pytest.fixture(scope="module")
def big(tmp_path_factory, labelled_rows):
    rows = [(i, f"{labelled_rows[i % 200][0]} {i}" if i % 99 else "") for i in range(ROWS)]
    return write_csv(tmp_path_factory.mktemp("big") / "big.csv", ["id", "text"], rows)


@pytest.fixture(scope="module")
def unbroken(big, trained):
    from aspectgraph.jobs.predicting import Engine, predict_table

    with opened(str(big), ReadOptions()) as data:
        predict_table(Engine({"source": trained}, workers=2), data, out := big.with_name("unbroken.csv"))
    return out


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_resume_gives_the_unbroken_file(big, unbroken, trained, command, cli, tmp_path, stop):
    arguments = ["predict", str(big), "--model", str(trained), "-o", "out.csv", "--workers", "2"]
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
    assert outcome.status == 0 and "Going on from row" in outcome.err and "from row 0" not in outcome.err
    assert (tmp_path / "out.csv").read_bytes() == unbroken.read_bytes() and not journal.exists()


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
                Journal, "append", lambda self, chunk: (append if len(chunk) == 500 else full_disk)(self, chunk)
            )
        else:
            patch.setattr(writers, "write_delimited", full_disk)
        outcome = cli(*arguments, "out.csv")
    assert outcome.status == 1 and "No space left" in outcome.err and not (tmp_path / "out.csv").exists()

    assert "options changed" in cli(*arguments, "out.csv", "--resume", "--aspects", "food").err
    source.write_text(original.replace("good", "fine"))
    assert "input changed" in cli(*arguments, "out.csv", "--resume").err
    source.write_text(original)
    aspectgraph.load(trained).save(tmp_path / "other", compact=True)
    assert "model changed" in cli(*arguments, "out.csv", "--resume", "--model", "other").err

    assert f"from row {500 if stage == 'journal' else 600}" in cli(*arguments, "out.csv", "--resume").err
    cli(*arguments, "whole.csv")
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.fixture(scope="module")
def ray():
    from aspectgraph.jobs.ray_engine import _connected

    with _connected(None) as running:
        yield running


def same_rows(first, second):
    pandas.testing.assert_frame_equal(pandas.read_csv(first), pandas.read_csv(second), atol=1e-5)


def test_a_local_ray_stays_on_loopback_and_reports_nothing(ray):
    assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
    started = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0" and not any("dashboard.py" in line for line in started)


def test_rays_rows_equal_the_local_ones_though_an_actor_is_killed(
    ray, cli, big, unbroken, trained, tmp_path, monkeypatch
):
    killed, append = [], Journal.append

    def killing(self, chunk):
        if not killed:
            actors = [p for p in psutil.Process().children(recursive=True) if "Predictor" in " ".join(p.cmdline())]
            killed.append(actors[0])
            actors[0].kill()
        append(self, chunk)

    monkeypatch.setattr(Journal, "append", killing)
    outcome = cli("predict", big, "--model", trained, "--engine", "ray", "--workers", 2, "-o", "out.csv")
    assert outcome.status == 0 and killed, outcome.err
    same_rows(tmp_path / "out.csv", unbroken)


def test_ray_reads_a_folder_of_mixed_formats_and_can_start_midway(ray, cli, trained, labelled_rows, tmp_path):
    from aspectgraph.jobs.predicting import Engine
    from aspectgraph.jobs.ray_engine import RayEngine

    (tmp_path / "in").mkdir()
    frame = pandas.DataFrame(labelled_rows[:9], columns=["text", "aspect", "label"])
    frame[:3].to_csv("in/a.csv", index=False)
    frame[3:6].to_json("in/b.jsonl", orient="records", lines=True)
    frame[6:].to_parquet("in/c.parquet", index=False)
    with opened("in", ReadOptions()) as data:
        local, remote = (
            [answer[:4] for chunk in kind({"source": trained}, Query(), 1).answer(data, 2) for [answer] in chunk]
            for kind in (Engine, RayEngine)
        )
    assert remote == local and [answer[0] for answer in local] == frame.aspect[2:].tolist()


def test_the_callable_in_a_users_own_map_batches(ray, trained):
    rows = [{"id": 1, "review": "The food is good but the service is slow."}, {"id": 2, "review": ""}]
    options = {"fn_constructor_args": (trained,), "compute": ray.data.ActorPoolStrategy(size=1)}
    found = ray.data.from_items(rows).map_batches(aspectgraph.BatchPredictor, **options).take_all()
    assert sorted((row["id"], row["status"], row["prediction"] or "") for row in found) == [
        (1, "ok", "negative"),
        (1, "ok", "positive"),
        (2, "empty text", ""),
    ]
