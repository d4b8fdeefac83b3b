"""RepWalk's inference in detail: sweeps, latency, memory, and where the time goes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch

from aspectgraph.benchmarks.timed_graphs import StoredGraphs
from aspectgraph.benchmarks.timing import float32_products, latencies, median_rate, now, spread, with_products
from aspectgraph.benchmarks.workload import Workload, store_for, synthetic
from aspectgraph.graphs.samplers import plan_bounded_batches
from aspectgraph.graphs.store import GraphStore
from aspectgraph.inference.analyzer import load
from aspectgraph.models import RepWalk
from aspectgraph.models.execution import inference_batch_size, logits_of
from aspectgraph.pipeline.hub import BUNDLED_MODELS

BATCH_SIZES = (1, 8, 32, 128, 512, 1024)
LENGTHS = (5, 10, 20, 40, 80, 160)


def _product_rate(work: Workload) -> float:
    """FLOP/s of a large float32 product, in the fastest way. On a GPU that is TF32."""
    size = 128 if work.quick else 4096 if work.device.type == "cuda" else 1024
    a, b = torch.randn(2, size, size, device=work.device)

    def multiply() -> int:
        return sum((a @ b, 2 * size**3)[1] for _ in range(10))

    ways = float32_products(work.device).values()
    return max(median_rate(partial(with_products, way, multiply), work.device, work.repeats) for way in ways)


def _flops(model: RepWalk, store: StoredGraphs, plan: list[np.ndarray]) -> int:
    """The products that are really made: per token of each distinct sentence, and per distinct input."""
    weights = {name.rpartition(".")[2]: weight.numel() for name, weight in model.named_parameters()}
    tokens = inputs = 0
    for graphs, batch in zip(plan, store.batches(plan), strict=True):
        tokens += int(store.lengths[graphs[np.unique(store.sentence[graphs], return_index=True)[1]]].sum())
        inputs += len((batch.word * 2**20 + batch.tag)[~batch.stop_mask].unique())
    per_token = 2 * weights["weight_hh_l0"] + model.get_parameter("conv.weight").numel()
    return 2 * (tokens * per_token + (inputs if store.device.type == "cpu" else tokens) * 2 * weights["weight_ih_l0"])


def _stages(model: RepWalk, store: GraphStore, plan: list[np.ndarray], repeats: int) -> dict[str, float]:
    """Microseconds per graph."""
    marks: list[float] = []
    with model.encoder.register_forward_hook(lambda *_: marks.append(now(store.device))):
        for graphs in plan * repeats:
            marks.append(now(store.device))
            batch = store.batch(graphs)
            marks.append(now(store.device))
            model(batch)
            marks.append(now(store.device))
    seconds = np.median(np.diff(np.reshape(marks, (repeats, len(plan), 4))).sum(axis=1), axis=0)
    names = ("cutting batches", "embeddings and BiGRU", "walk and classifier")
    return dict(zip(names, (1e6 * seconds / len(store)).tolist(), strict=True))


def _latencies(calls: Sequence[Callable[[], object]], device: torch.device) -> dict[str, float]:
    """The first tenth of the calls warm up."""
    marks = [now(device)] + [(call(), now(device))[1] for call in calls]
    return latencies(np.diff(marks)[len(calls) // 10 :])


def share_of_limit(work: Workload) -> dict[str, float]:
    """The GFLOP/s of RepWalk's inference, those of the device on one large product, and the share that this is."""
    model, store = work.repwalk().eval(), StoredGraphs(work.store("rest14", "test").to(work.device))
    store = store.repeated(work.copies * len(store))
    plan = plan_bounded_batches(store.lengths, inference_batch_size(model, work.device), store.sentence)
    rate = median_rate(lambda: len(logits_of(model, store)), work.device, work.repeats)
    reached, limit = _flops(model, store, plan) / len(store) * rate, _product_rate(work)
    return {"reached": reached / 1e9, "machine": limit / 1e9, "share": reached / limit}


@torch.no_grad()
def profile(work: Workload) -> dict[str, Any]:
    device, model, store = work.device, work.repwalk().eval(), work.store("rest14", "test").to(work.device)
    plan = plan_bounded_batches(store.lengths, inference_batch_size(model, device), store.sentence)

    def rate_of(graphs: GraphStore, size: int | None = None, repeats: int = min(work.repeats, 3)) -> float:
        return median_rate(lambda: len(logits_of(model, graphs, size)), device, repeats)

    def of_length(words: int) -> GraphStore:
        return store_for(synthetic(4 if work.quick else 256, words, 1, vary=False), work.vocabulary).to(device)

    found: dict[str, Any] = {
        "gflops": share_of_limit(work),
        "microseconds_per_graph": _stages(model, store, plan, work.repeats),
        "by_batch_size": {size: rate_of(store, size, 1 if size < 32 else 3) for size in BATCH_SIZES},
        "by_length": {words: rate_of(of_length(words)) for words in LENGTHS},
        # The commands' allocator keeps what is freed, so the present size is the peak.
        "peak_memory_mb": (
            torch.cuda.max_memory_allocated(device) if device.type == "cuda" else psutil.Process().memory_info().rss
        )
        / 2**20,
    }
    graphs = spread(np.arange(len(store))[:, None].tolist(), 330)
    calls = {"one graph": [partial(lambda one: model(store.batch(np.array(one))), one) for one in graphs]}
    for name in BUNDLED_MODELS if work.real else ():
        predict = load(name, device=device).predict
        calls[f"one raw sentence, {name}"] = [partial(predict, *pair) for pair in spread(work.raw_pairs, 330)]
    timed = {name: _latencies(some, device) for name, some in calls.items()}
    found["latency_ms"] = {name: row["latency_p50_ms"] for name, row in timed.items()}
    found["latency_p99_ms"] = {name: row["latency_p99_ms"] for name, row in timed.items()}
    return found
