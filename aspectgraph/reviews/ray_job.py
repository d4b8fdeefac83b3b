"""`predict --engine ray`: the same predictor, with one model per actor on Ray Data."""

import logging
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from aspectgraph.errors import InputError, ResourceError, WorkerError
from aspectgraph.inference.requests import CHUNK_CHARACTERS, in_lists
from aspectgraph.reviews.inputs import Input, InputFile
from aspectgraph.reviews.job import Runner
from aspectgraph.reviews.output import Finished, Finisher
from aspectgraph.reviews.rows import Answer, TableQuery
from aspectgraph.tables.source import Source

# A row of the Ray dataset is one chunk of the input, pickled for the journey as Ray pickles all else.
_CHUNK = "chunk"
_ACTORS_PER_GPU = 4
_CHUNKS_PER_GPU_CALL = 16  # One chunk would not fill a GPU's batch.
# By default Ray tries for ever, so a chunk that kills its worker would hang the job.
_RETRIES = 2


class Pool(NamedTuple):
    """How many actors there are, and each one's share of the cores and of a GPU."""

    actors: int
    cpus: float
    gpus: float


def place_actors(nodes: list[dict[str, float]], workers: int | None, device: str) -> Pool:
    """An actor's text work runs on one core, too slowly to keep a GPU busy, so several actors share each GPU."""
    with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1 and node.get("CPU") and device != "cpu"]
    if not with_gpus and device not in ("auto", "cpu"):
        raise InputError(f'The Ray cluster has no GPU for {device}. Pass `device="cpu"`, or join one that has.')
    units = sum(int(node.get("GPU" if with_gpus else "CPU", 0)) for node in with_gpus or nodes)
    if not units:
        raise InputError("The Ray cluster has no cores to run on. Start its workers first.")
    cores = min((node["CPU"] / int(node["GPU"]) for node in with_gpus), default=1)
    actors = workers or units * max(min(int(cores), _ACTORS_PER_GPU), 1)
    sharing = -(-actors // units)
    # A tenth of each core is left for the readers. Shares are rounded down, so that they never add up to more.
    return Pool(actors, int(900 * min(cores / sharing, 1)) / 1000, 1000 // sharing / 1000 * bool(with_gpus))


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    if address is None:
        # Ray reads these on import: listen on loopback alone, and report nothing.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray.data
    except ImportError as error:
        raise ResourceError('`engine="ray"` needs Ray. Install the extra: pip install ".[ray]".') from error
    if ray.is_initialized():
        yield ray
        return
    local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address is None else {}
    try:
        # Even with the dashboard and the statistics off, Ray's API server asks the clouds' metadata
        # addresses where it is running. No option stops that, and Ray Data doesn't need the server.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **local)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Ray at {address} can't be reached ({error}). Check `ray_address=`.") from error
    except Exception as error:  # Ray has no type for a start that times out, as on a busy machine.
        raise WorkerError(f'Ray did not start ({error}). Try again, or pass `engine="local"`.') from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _read(
    task: dict[str, Any], sources: list[Source], text_columns: list[str], query: TableQuery
) -> Iterator[dict[str, Any]]:
    file = InputFile(sources[int(task["file"][0])], None, text_columns)
    for chunk in in_lists(file.requests(query, int(task["skip"][0]))):
        yield {_CHUNK: np.array([pickle.dumps(chunk)], object)}


class RunnerActor:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        _ = runner.model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        answered = self.runner.answer_chunks(map(pickle.loads, batch[_CHUNK]))
        return {_CHUNK: np.array([pickle.dumps(chunk) for chunk in answered], object)}


@dataclass
class RayRunner(Runner):
    """Tasks read the files, so on a cluster every node must see them, and the model, at the same path."""

    address: str | None = None
    device: str = "auto"

    def _for_actors(self, device: str) -> Runner:
        loading = self.loading | {"device": device}
        for key in ("source", "parser"):
            if loading.get(key) and Path(loading[key]).exists():
                loading[key] = str(Path(loading[key]).resolve())
        if (file := str(loading.get("arch")).rpartition(":")[0]).endswith(".py"):
            loading["arch"] = loading["arch"].replace(file, str(Path(file).resolve()), 1)
        return Runner(loading, self.query, 0, self.batch_size)

    def finished(self, data: Input, done: int, finish: Finisher) -> Iterator[Finished]:
        return finish.of_answers(self.answer(data, done), islice(data.texts(), done, None))

    def answer(self, data: Input, done: int) -> Iterator[list[list[Answer]]]:
        """The answers to each chunk of the texts after the first `done`, in order."""
        remaining = list(data.remaining(done))
        if not remaining:
            return
        sources = [Source(s.path.resolve(), s.options, s.name, s.member) for s in (f.source for f, _ in remaining)]
        tasks = [{"file": number, "skip": skip} for number, (_, skip) in enumerate(remaining)]
        with _connected(self.address) as ray:
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            pool = place_actors([node["Resources"] for node in ray.nodes() if node["Alive"]], self.workers, self.device)
            files = ray.data.from_items(tasks, override_num_blocks=len(tasks))
            context = files.context
            context.execution_options.preserve_order = True
            context.enable_progress_bars = context.print_on_execution_start = False
            # Blocks of about one chunk, so that a single file keeps every actor busy.
            context.target_max_block_size, context.target_min_block_size = CHUNK_CHARACTERS // 2, 1
            chunks = files.map_batches(
                _read,
                batch_size=1,
                fn_args=(sources, data.text_columns, self.query),
                num_cpus=0.1,
                max_retries=_RETRIES,
            )
            answered = chunks.map_batches(
                RunnerActor,
                batch_size=_CHUNKS_PER_GPU_CALL if pool.gpus else 1,
                fn_constructor_args=(self._for_actors("cuda" if pool.gpus else "cpu"),),
                compute=ray.data.ActorPoolStrategy(size=pool.actors),
                num_cpus=pool.cpus,
                num_gpus=pool.gpus,
                max_restarts=_RETRIES,
                max_task_retries=_RETRIES,
            )
            try:
                for batch in answered.iter_batches(batch_size=None):
                    yield from map(pickle.loads, batch[_CHUNK])
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise WorkerError(f"A Ray worker failed ({cause}). Mend that, and go on with `resume=True`.") from error
