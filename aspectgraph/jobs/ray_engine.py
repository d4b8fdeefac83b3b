"""`predict --engine ray`: the same predictor, with one model per actor on Ray Data."""

import logging
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from aspectgraph.datasets.source import Source
from aspectgraph.errors import InputError, ResourceError, WorkerError
from aspectgraph.inference.predictor import CHUNK_CHARACTERS
from aspectgraph.inference.rows import Answer, Query
from aspectgraph.jobs.inputs import Input, InputFile
from aspectgraph.jobs.predicting import Engine

# A row of the Ray dataset is one chunk of the input, pickled for the journey as Ray pickles all else.
_CHUNK = "chunk"


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    if address is None:
        # Ray reads these on import: listen on loopback alone, and report nothing.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray.data
    except ImportError as error:
        raise ResourceError('--engine ray needs Ray. Install the extra: pip install ".[ray]".') from error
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
        raise InputError(f"Ray at {address} can't be reached ({error}). Check --ray-address.") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _read(task: dict[str, Any], sources: list[Source], query: Query) -> Iterator[dict[str, Any]]:
    for chunk in InputFile(sources[int(task["file"][0])]).chunks(query, int(task["skip"][0])):
        yield {_CHUNK: np.array([pickle.dumps(chunk)], object)}


class Predictor:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        _ = engine.model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        answered = self.engine.answer_chunks(map(pickle.loads, batch[_CHUNK]))
        return {_CHUNK: np.array([pickle.dumps(chunk) for chunk in answered], object)}


@dataclass
class RayEngine(Engine):
    """Tasks read the files, so on a cluster every node must see them, and the model, at the same path."""

    address: str | None = None
    device: str = "auto"

    def _for_actors(self, device: str) -> Engine:
        loading = self.loading | {"device": device}
        for key in ("source", "parser"):
            if loading.get(key) and Path(loading[key]).exists():
                loading[key] = str(Path(loading[key]).resolve())
        return Engine(loading, self.query, 0, self.batch_size)

    def answer(self, data: Input, done: int) -> Iterator[list[list[Answer]]]:
        remaining = list(data.remaining(done))
        if not remaining:
            return
        sources = [Source(f.source.path.resolve(), f.source.options, f.source.name) for f, _ in remaining]
        tasks = [{"file": number, "skip": skip} for number, (_, skip) in enumerate(remaining)]
        with _connected(self.address) as ray:
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            resources = ray.cluster_resources()
            on_gpu = resources.get("GPU", 0) >= 1 and self.device != "cpu"
            files = ray.data.from_items(tasks, override_num_blocks=len(tasks))
            context = files.context
            context.execution_options.preserve_order = True
            context.enable_progress_bars = context.print_on_execution_start = False
            # Blocks of about one chunk, so that a single file keeps every actor busy.
            context.target_max_block_size, context.target_min_block_size = CHUNK_CHARACTERS // 2, 1
            chunks = files.map_batches(_read, batch_size=1, fn_args=(sources, self.query), num_cpus=0.1)
            answered = chunks.map_batches(
                Predictor,
                batch_size=1,
                fn_constructor_args=(self._for_actors("cuda" if on_gpu else "cpu"),),
                compute=ray.data.ActorPoolStrategy(size=self.workers or int(resources["GPU" if on_gpu else "CPU"])),
                num_cpus=0.9,  # The rest of each core is left for the readers.
                num_gpus=int(on_gpu),
            )
            try:
                for batch in answered.iter_batches(batch_size=None):
                    yield from map(pickle.loads, batch[_CHUNK])
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise WorkerError(f"A Ray worker failed ({cause}). Mend that, and go on with --resume.") from error
