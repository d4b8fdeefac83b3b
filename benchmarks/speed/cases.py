"""The comparisons with a baseline. Our side runs the code that `train` and `predict` run.

A slow side handles a sample in each pass: random batches where it pads to a fixed length, and batches
spread evenly over the lengths where it sorts them.
"""

import copy
import csv
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

import aspectgraph
from aspectgraph.benchmarks.baselines import PaddedRepWalk, PairBaseline, padded_batch, padded_dataset, padded_sagcn
from aspectgraph.benchmarks.timing import Pass, best_size, compare, spread
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.graphs.sampling import plan_batches
from aspectgraph.graphs.store import GraphStore
from aspectgraph.matmul import has_int8
from aspectgraph.models import SAGCN
from aspectgraph.models.running import evaluating, inference_batch_size, logits_of
from aspectgraph.training.distributed import Team
from aspectgraph.training.loop import Task, Trainer
from aspectgraph.training.settings import resolve

Results = dict[str, dict[str, Any]]
LOGIT_TOLERANCE = 1e-4


def _scale(work: Workload) -> int:
    return 10 if work.device.type == "cuda" else 1


def _random_batches(total: int, size: int, most: int) -> list[np.ndarray]:
    order = np.random.default_rng(0).permutation(total)
    return [order[start : start + size] for start in range(0, min(total, most), size)]


def _over(batches: Iterable[np.ndarray], step: Callable[[np.ndarray], Any]) -> int:
    return sum((step(batch), len(batch))[1] for batch in batches)


def trainer_for(model: Any, store: GraphStore) -> Trainer:
    config, _ = resolve(type(model), None, {})
    task = Task(
        "benchmark",
        model,
        store.lengths,
        store.sentence,
        lambda graphs: model.loss(store.batch(graphs)),
        dict,
    )
    return Trainer(task, config, Team(store.device), seed=0)


def _plain_training(
    model: torch.nn.Module, loss: Callable[[np.ndarray], torch.Tensor], batches: list[np.ndarray], lr: float
) -> Pass:
    optimizer = torch.optim.Adam([p for p in model.train().parameters() if p.requires_grad], lr, weight_decay=1e-5)

    def step(batch: np.ndarray) -> None:
        optimizer.zero_grad()
        loss(batch).backward()
        optimizer.step()

    return lambda: _over(batches, step)


def repwalk_train(work: Workload) -> Results:
    store, model, epochs = work.store("rest14", "train"), work.repwalk(), count()
    padded, plain = padded_dataset(store, work.longest("rest14")), PaddedRepWalk(model)
    trainer = trainer_for(model, store.to(work.device))
    batches = _random_batches(len(store), 32, 640 * _scale(work))
    baseline = _plain_training(plain, lambda rows: plain.loss(padded_batch(padded, rows, work.device)), batches, 1e-3)
    return compare(
        {"repwalk-train": lambda: (trainer.epoch(next(epochs)), len(store))[1]},
        baseline,
        work.device,
        work.repeats,
    )


def _with_int8(name: str, model: Any, device: torch.device) -> dict[str, Any]:
    models = {name: model}
    if has_int8(device):
        models[f"{name}-int8"] = copy.deepcopy(model)
        models[f"{name}-int8"].encoder.use_int8()
    return models


def repwalk_infer(work: Workload, name: str = "repwalk-infer", dataset: str = "rest14") -> Results:
    store, model, device = work.store(dataset, "test"), work.repwalk().eval(), work.device
    padded, plain = padded_dataset(store, work.longest(dataset)), PaddedRepWalk(model).eval()
    store = store.to(device)

    @torch.no_grad()
    def padded_logits(size: int, total: int = len(store)) -> torch.Tensor:
        batches = np.split(np.arange(total), range(size, total, size))
        return torch.cat([plain(padded_batch(padded, rows, device))[0] for rows in batches]).cpu()

    sizes = [16, 32, 64, 128, 256, 512] + [1024] * (device.type == "cuda")
    their_size = best_size(lambda size: len(padded_logits(size, min(len(store), 512 * _scale(work)))), sizes, device)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        gap = (logits_of(model, store) - padded_logits(their_size)).abs().max().item()
    if not gap <= LOGIT_TOLERANCE:
        raise SystemExit(f"Our logits and the baseline's differ by {gap}, so the two can't be compared.")
    sides = {key: lambda m=m: len(logits_of(m, store)) for key, m in _with_int8(name, model, device).items()}
    results = compare(sides, lambda: len(padded_logits(their_size)), device, work.repeats)
    results[name] |= {
        "logit_gap": gap,
        "batch_size": inference_batch_size(model, device),
        "baseline_batch_size": their_size,
    }
    return results


def sagcn_train(work: Workload) -> Results:
    store, model = (
        work.store("rest14", "train").to(work.device),
        SAGCN(work.vocabulary, encoder=work.bert).to(work.device),
    )
    plain, trainer, steps = padded_sagcn(model, work.bert), trainer_for(model, store), count()
    plan = plan_batches(store.lengths, np.arange(len(store)), 16, np.random.default_rng(0))
    sample = spread(sorted(plan, key=lambda batch: store.lengths[batch].max()), 8 * _scale(work))
    batches = _random_batches(len(store), 16, 16 * _scale(work))
    baseline = _plain_training(plain, lambda graphs: plain.loss(store.batch(graphs)), batches, 1e-5)
    sides = {"sagcn-train": lambda: _over(sample, lambda batch: trainer.step(batch, next(steps)))}
    return compare(sides, baseline, work.device, work.repeats)


def sagcn_infer(work: Workload) -> Results:
    store, model = (
        work.store("rest14", "test").to(work.device),
        SAGCN(work.vocabulary, encoder=work.bert).to(work.device),
    )
    sample = spread(
        plan_batches(store.lengths, store.sentence, inference_batch_size(model, work.device)),
        7 * _scale(work),
    )

    def predicting(module: Any, batches: list[np.ndarray]) -> Pass:
        def run() -> int:
            with evaluating(module):
                return _over(batches, lambda graphs: module(store.batch(graphs)).cpu())

        return run

    baseline = predicting(
        padded_sagcn(model, work.bert), _random_batches(len(store), 16 * _scale(work), 32 * _scale(work))
    )
    sides = {key: predicting(module, sample) for key, module in _with_int8("sagcn-infer", model, work.device).items()}
    return compare(sides, baseline, work.device, work.repeats)


def _piping(work: Workload) -> Pass:
    model, texts = aspectgraph.load(device=work.device), work.raw_pairs
    return lambda: sum(map(len, model.pipe(texts)))


def text_to_label(work: Workload) -> Results:
    bert = PairBaseline(work.bert, work.device)
    pairs = [(text, text[start:end]) for text, spans in work.raw_pairs for start, end in spans]
    pairs.sort(key=lambda pair: len(bert.tokenizer(*pair).input_ids))
    size = 16 * _scale(work)
    sample = spread([pairs[start : start + size] for start in range(0, len(pairs), size)], 8 * _scale(work))
    return compare({"text-to-label": _piping(work)}, lambda: len(bert(sample)), work.device, work.repeats)


def predict_command(work: Workload) -> Results:
    """The whole command, start-up and files included, against `text-to-label`'s own side."""
    with tempfile.TemporaryDirectory() as scratch:
        path, sentences = (
            Path(scratch, "in.csv"),
            islice(cycle(work.raw_pairs), 50 if work.quick else 20_000),
        )
        # A number at the end makes each sentence distinct, so that none is parsed for free.
        rows = [(f"{text} {i}", text[a:b], a, b) for i, (text, spans) in enumerate(sentences) for a, b in spans]
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows([("text", "aspect", "start", "end"), *rows])
        command = [
            sys.executable,
            "-m",
            "aspectgraph",
            "predict",
            "in.csv",
            "-o",
            "out.csv",
            "--device",
            str(work.device),
        ]

        def run() -> int:
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            return len(rows)

        return compare({"predict-command": run}, _piping(work), work.device, min(work.repeats, 3))


def _layers(work: Workload, name: str, ours: Callable[[], Any], theirs: Callable[[], Any], graphs: int) -> Results:
    def passes(layer: Callable[[], Any]) -> Pass:
        return lambda: sum((layer().sum().backward(), graphs)[1] for _ in range(5))

    return compare({name: passes(ours)}, passes(theirs), work.device, work.repeats)


def _layer_batch(work: Workload) -> Any:
    store = work.store("rest14", "test").to(work.device)
    return store.batch(np.arange(min(128, len(store))))


def repwalk_conv(work: Workload) -> Results:
    """Forward and backward at 128 channels, beside PyG's layer for typed edges. They compute different things."""
    from torch_geometric.nn import RGCNConv

    from aspectgraph.models import RepWalkConv

    batch, relations = _layer_batch(work), work.vocabulary.num_relations
    inputs = (
        torch.randn(batch.num_nodes, 128, device=work.device, requires_grad=True),
        batch.edge_index,
        batch.edge_type,
    )
    ours, theirs = RepWalkConv(128, relations).to(work.device), RGCNConv(128, 128, relations).to(work.device)
    return _layers(work, "repwalk-conv", lambda: ours(*inputs), lambda: theirs(*inputs), batch.num_graphs)


def selective_conv(work: Workload) -> Results:
    """Likewise, beside `DenseGATConv` on complete graphs."""
    from torch_geometric.nn import DenseGATConv
    from torch_geometric.utils import to_dense_batch

    from aspectgraph.models import SelectiveAttentionConv

    batch = _layer_batch(work)
    graph = batch.batch[~batch.stop_mask]
    x, mask = to_dense_batch(torch.randn(len(graph), 128, device=work.device), graph)
    complete, x = (mask[:, None] & mask[:, :, None]).float(), x.requires_grad_()
    ours, theirs = SelectiveAttentionConv(128).to(work.device), DenseGATConv(128, 32, heads=4).to(work.device)
    return _layers(work, "selective-conv", lambda: ours(x, mask), lambda: theirs(x, complete, mask), batch.num_graphs)


CASES: dict[str, Callable[[Workload], Results]] = {
    "repwalk-train": repwalk_train,
    "repwalk-infer": repwalk_infer,
    "repwalk-infer-twitter": lambda work: repwalk_infer(work, "repwalk-infer-twitter", "twitter"),
    "text-to-label": text_to_label,
    "predict-command": predict_command,
    "sagcn-train": sagcn_train,
    "sagcn-infer": sagcn_infer,
    "repwalk-conv": repwalk_conv,
    "selective-conv": selective_conv,
}
NEED_A_PARSER = ("text-to-label", "predict-command", "models")
