"""RepWalk's inference in detail: sweeps, latency, memory, and where the time goes."""

import resource
import sys
from itertools import cycle
from typing import Any

import numpy as np
import torch

import aspectgraph
from aspectgraph.benchmarks.timing import median_rate
from aspectgraph.benchmarks.workload import Workload, store_for, synthetic
from aspectgraph.graphs.layout import Layout
from aspectgraph.graphs.sampling import plan_batches
from aspectgraph.matmul import product
from aspectgraph.models.running import inference_batch_size, logits_of

BATCH_SIZES = (1, 8, 32, 128, 512, 1024)
LENGTHS = (5, 10, 20, 40, 80, 160)


def peak_megabytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _product_rate(work: Workload) -> float:
    """GFLOP/s of a large float32 product, by the faster of torch's default and oneDNN."""
    a, b = torch.randn(2, 1024, 1024, device=work.device)
    passes = (lambda f=f: sum((f(a, b), 2 * 1024**3)[1] for _ in range(10)) for f in (torch.mm, product))
    return max(median_rate(one, work.device, work.repeats) for one in passes) / 1e9


@torch.no_grad()
def profile(work: Workload) -> dict[str, Any]:
    device, model, store = work.device, work.repwalk().eval(), work.store("rest14", "test").to(work.device)
    plan = plan_batches(store.lengths, store.sentence, inference_batch_size(model, device))
    batches = [store.batch(graphs) for graphs in plan]

    def micros(step: Any, items: Any, graphs: int = len(store)) -> float:
        return 1e6 / median_rate(lambda: ([step(item) for item in items], graphs)[1], device, work.repeats)

    encoder = micros(lambda batch: model.encoder(batch, Layout.of(batch)), batches)
    stages = {"cutting batches": micros(store.batch, plan), "embeddings and BiGRU": encoder}
    encoded = [(batch, Layout.of(batch), model.encoder(batch, Layout.of(batch))) for batch in batches]
    stages["walk and classifier"] = micros(
        lambda e: model._walk(
            e[2].x, model._node_rows(e[2], e[1]), e[2].word_rows, e[0].edge_index, e[0].edge_type, e[1]
        ),
        encoded,
    )

    def rate_of(graphs: Any, size: int | None = None) -> float:
        return median_rate(lambda: len(logits_of(model, graphs, size)), device, 1 if size == 1 else work.repeats)

    by_size = {size: rate_of(store, size) for size in BATCH_SIZES}
    by_length = {
        n: rate_of(store_for(synthetic(16 if work.quick else 512, n, 1, vary=False), work.vocabulary).to(device))
        for n in LENGTHS
    }
    # The products that are really made: per token of each distinct sentence, and per distinct input.
    gru = model.encoder.gru.layers[0]
    tokens = sum(len(set(found.word_rows)) for _, _, found in encoded)
    inputs = sum(len(np.unique((b.word * 2**20 + b.tag).cpu())) for b in batches) if device.type == "cpu" else tokens
    flops = 2 * (
        tokens * (2 * gru.weight_hh_l0.numel() + model.conv.weight.numel()) + inputs * 2 * gru.weight_ih_l0.numel()
    )
    reached, peak = flops / len(store) * rate_of(store) / 1e9, _product_rate(work)
    found: dict[str, Any] = {
        "by_batch_size": by_size,
        "by_length": by_length,
        "microseconds_per_graph": stages,
        "latency_ms": {"one graph": 1e3 / by_size[1]},
        "gflops": {"reached": reached, "machine": peak, "share": reached / peak},
        "peak_memory_mb": peak_megabytes(device),
    }
    if work.real:
        analyzer, examples = (
            aspectgraph.load(device=device),
            [e for e in work.examples["rest14", "test"] if e.aspects],
        )
        unseen, texts = cycle(examples), [example.text for example in examples]
        one = micros(lambda _: analyzer.predict((e := next(unseen)).text, [a.span for a in e.aspects]), range(50), 50)
        found["latency_ms"]["one raw sentence"] = one / 1e3
        stages["parsing, in one process"] = micros(analyzer._parser, [texts])
    return found
