import os

import pandas
import psutil
import pytest

import aspectgraph
from aspectgraph.errors import InputError, WorkerError
from aspectgraph.reviews.inputs import opened
from aspectgraph.reviews.journal import Journal
from aspectgraph.reviews.ray_job import place_actors
from aspectgraph.reviews.rows import TableQuery
from aspectgraph.tables.options import ReadOptions


@pytest.mark.parametrize(
    ("nodes", "workers", "device", "pool"),
    [
        ([{"CPU": 8}], None, "auto", (8, 0.9, 0)),
        ([{"CPU": 2}], 4, "auto", (4, 0.45, 0)),
        ([{"CPU": 16, "GPU": 2}, {"CPU": 64}], None, "auto", (8, 0.9, 0.25)),
        ([{"CPU": 2, "GPU": 1}], None, "cuda", (2, 0.9, 0.5)),
        ([{"CPU": 16, "GPU": 2}], 6, "auto", (6, 0.9, 0.333)),
        ([{"CPU": 16, "GPU": 2}], None, "cpu", (16, 0.9, 0)),
    ],
)
def test_actors_share_the_gpus_and_fit_the_cluster(nodes, workers, device, pool):
    assert place_actors(nodes, workers, device) == pool


def test_a_gpu_that_the_cluster_lacks_is_refused():
    with pytest.raises(InputError, match="no GPU"):
        place_actors([{"CPU": 8}], None, "cuda")


@pytest.fixture(scope="module")
def ray():
    from aspectgraph.reviews.ray_job import _connected

    with _connected(None) as running:
        yield running


def same_rows(first, second):
    pandas.testing.assert_frame_equal(pandas.read_csv(first), pandas.read_csv(second), atol=1e-5)


@pytest.mark.slow
def test_a_local_ray_stays_on_loopback_and_reports_nothing(ray):
    assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
    started = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert not any("dashboard.py" in line for line in started)


@pytest.mark.slow
def test_rays_rows_equal_the_local_ones_though_an_actor_is_killed(
    ray, cli, big, unbroken, trained, tmp_path, monkeypatch
):
    killed, append = [], Journal.append

    def killing(self, chunk):
        if not killed:
            actors = [p for p in psutil.Process().children(recursive=True) if "RunnerActor" in " ".join(p.cmdline())]
            killed.append(actors[0])
            actors[0].kill()
        append(self, chunk)

    monkeypatch.setattr(Journal, "append", killing)
    outcome = cli("predict", big, "--model", trained, "--engine", "ray", "--workers", 2, "-o", "out.csv")
    assert outcome.status == 0, outcome.err
    assert killed, outcome.err
    same_rows(tmp_path / "out.csv", unbroken)


@pytest.mark.slow
def test_a_chunk_that_always_kills_its_worker_ends_the_job(ray, trained, labelled, monkeypatch):
    from aspectgraph.reviews import ray_job

    class Dying:
        def __init__(self, runner):
            pass

        def __call__(self, batch):
            os._exit(1)

    monkeypatch.setattr(ray_job, "RunnerActor", Dying)
    with opened(str(labelled), ReadOptions()) as data, pytest.raises(WorkerError, match="resume=True"):
        list(ray_job.RayRunner({"source": trained}, TableQuery(), 1).answer(data, 0))


@pytest.mark.slow
def test_ray_reads_a_folder_of_mixed_formats_and_can_start_midway(ray, cli, trained, labelled_rows, tmp_path):
    from aspectgraph.reviews.job import Runner
    from aspectgraph.reviews.ray_job import RayRunner

    (tmp_path / "in").mkdir()
    frame = pandas.DataFrame(labelled_rows[:9], columns=["text", "aspect", "label"])
    frame[:3].to_csv("in/a.csv.gz", index=False)
    frame[3:6].to_json("in/b.jsonl", orient="records", lines=True)
    frame[6:].to_parquet("in/c.parquet", index=False)
    with opened("in", ReadOptions()) as data:
        here = Runner({"source": trained}, TableQuery(), 1).answer_chunks(data.chunks(TableQuery()))
        there = RayRunner({"source": trained}, TableQuery(), 1).answer(data, 2)
        local, remote = ([cells[:4] for chunk in chunks for [(cells, *_)] in chunk] for chunks in (here, there))
    assert remote == local[2:]
    assert [answer[0] for answer in remote] == frame.aspect[2:].tolist()


@pytest.mark.slow
def test_the_callable_in_a_users_own_map_batches(ray, trained):
    rows = [{"id": 1, "review": "The food is good but the service is slow."}, {"id": 2, "review": ""}]
    options = {"fn_constructor_args": (trained,), "compute": ray.data.ActorPoolStrategy(size=1)}
    found = ray.data.from_items(rows).map_batches(aspectgraph.BatchPredictor, **options).take_all()
    assert sorted((row["id"], row["status"], row["prediction"] or "") for row in found) == [
        (1, "ok", "negative"),
        (1, "ok", "positive"),
        (2, "empty text", ""),
    ]
