"""The comparisons with a baseline. Our side runs the code that `train` and `predict` run.

A slow side handles a sample in each pass: random batches where it pads to a fixed length, and batches
spread evenly over the lengths where it sorts them.
"""

import copy
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseGATConv, RGCNConv
from torch_geometric.utils import to_dense_batch

from aspectgraph.benchmarks.baselines import PaddedRepWalk, padded_batch, padded_dataset, padded_sagcn
from aspectgraph.benchmarks.timed_graphs import StoredGraphs
from aspectgraph.benchmarks.timing import Pass, spread
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.devices import has_bfloat16
from aspectgraph.errors import ModelError
from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.graphs.store import Graphs, GraphStore
from aspectgraph.models import SAGCN, AspectClassifier, RepWalkConv, SelectiveAttentionConv
from aspectgraph.models.execution import (
    autocast,
    compiled_layers,
    evaluating,
    inference_batch_size,
    inference_precision,
    logits_of,
    traces,
)
from aspectgraph.models.kernels.matmul import has_int8
from aspectgraph.training.distributed import World
from aspectgraph.training.settings import resolve
from aspectgraph.training.tasks import Labelled, classifier_task
from aspectgraph.training.trainer import Trainer

LOGIT_TOLERANCE = 1e-4


@dataclass
class Case:
    """Our side and its baseline.

    Attributes:
        ours: Makes our side in a form: `float32`, `bfloat16`, `int8`, `compiled` (in float32), or for
            training `eager`, which is step by step where a GPU would replay.
        baseline: The other side, by the batch sizes from which it may choose.
        form: The form that a user gets on this device without asking.
        int8: Whether the int8 form has a row of its own.
        slow: Whether a pass takes seconds, so that three must do.
        notes: More for the case's record.
    """

    ours: Callable[[str], Pass]
    baseline: dict[int, Pass]
    form: str = "float32"
    int8: bool = False
    slow: bool = False
    notes: dict[str, float] = field(default_factory=dict)


def _precision(form: str) -> Literal["float32", "bfloat16"]:
    return "bfloat16" if form == "bfloat16" else "float32"


@contextmanager
def in_form(model: nn.Module, form: str, device: torch.device) -> Iterator[None]:
    with compiled_layers(model, enabled=form == "compiled"), autocast(model, device, _precision(form)):
        yield


def _random_batches(total: int, size: int, most: int) -> list[np.ndarray]:
    order = np.random.default_rng(0).permutation(total)
    return [order[start : start + size] for start in range(0, min(total, most), size)]


def _over(batches: Iterable[np.ndarray], step: Callable[[np.ndarray], object]) -> int:
    return sum((step(batch), len(batch))[1] for batch in batches)


def trainer_for(model: AspectClassifier, graphs: Graphs, **settings: Any) -> Trainer:
    """The trainer that `train` would give this model on the graphs' device, with nothing to validate on."""
    world, (config, _) = World(graphs.device), resolve(type(model), None, {}, len(graphs.lengths))
    task = classifier_task(model, graphs, Labelled(graphs, torch.empty(0), []), world)
    return Trainer(task, replace(config, **settings), world, seed=0)


def _training(model: AspectClassifier, store: GraphStore, run: Callable[[Trainer], int]) -> Callable[[str], Pass]:
    """The forms share one trainer, since BERT's holds two gigabytes."""
    trainer = trainer_for(model, store)
    replayer = trainer.replayer

    def one_pass(form: str) -> int:
        trainer.config = replace(trainer.config, precision="auto" if form == "eager" else _precision(form))
        # An epoch's progress bar would be drawn over the benchmark's.
        trainer.replayer = None if form == "eager" else replayer
        with compiled_layers(model, enabled=form == "compiled"), redirect_stderr(io.StringIO()):
            count = run(trainer)
        if trainer.replayer and trainer.replayer.failed:
            raise ModelError("The replayed step failed its check, so what ran was the eager one.")
        return count

    return lambda form: partial(one_pass, form)


def _plain_training(
    model: nn.Module, loss: Callable[[np.ndarray], Tensor], batches: list[np.ndarray], lr: float
) -> Pass:
    optimizer = torch.optim.Adam([p for p in model.train().parameters() if p.requires_grad], lr, weight_decay=1e-5)

    def step(batch: np.ndarray) -> None:
        optimizer.zero_grad()
        loss(batch).backward()
        optimizer.step()

    return lambda: _over(batches, step)


def _lowest_float(device: torch.device) -> str:
    return "bfloat16" if has_bfloat16(device) else "float32"


def repwalk_train(work: Workload, *, bilinear: bool = True) -> Case:
    store, model, epochs = work.store("rest14", "train"), work.repwalk(), count()
    padded, plain = padded_dataset(store, work.longest("rest14")), PaddedRepWalk(model, bilinear=bilinear)
    batches = _random_batches(len(store), 32, 256 * work.scale)
    baseline = _plain_training(plain, lambda rows: plain.loss(padded_batch(padded, rows, work.device)), batches, 1e-3)
    ours = _training(model, store.to(work.device), lambda trainer: (trainer.epoch(next(epochs)), len(store))[1])
    return Case(ours, {32: baseline}, _lowest_float(work.device), slow=not bilinear)


def _predicting(
    model: AspectClassifier, run: Callable[[nn.Module], int], device: torch.device
) -> Callable[[str], Pass]:
    def ours(form: str) -> Pass:
        module = model
        if form == "int8":
            module = copy.deepcopy(model)
            module.encoder.use_int8()
        return in_form(module, form, device)(partial(run, module))

    return ours


def repwalk_infer(work: Workload, dataset: str = "rest14") -> Case:
    # A GPU would take the test split in one batch, and that would time its latency. So it gets
    # every split, many times over, and nothing waits for it before the end of the pass.
    splits = ["test"] if work.scale == 1 else work.splits(dataset)
    store, model, device = work.store(dataset, *splits), work.repwalk().eval(), work.device
    padded, plain = padded_dataset(store, work.longest(dataset)), PaddedRepWalk(model).eval()
    store = store.to(device)
    many = StoredGraphs(store).repeated(work.copies * len(store))

    @torch.no_grad()
    def padded_logits(size: int) -> Tensor:
        batches = np.split(np.arange(len(store)), range(size, len(store), size))
        return torch.cat([plain(padded_batch(padded, rows, device))[0] for rows in batches])

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        gap = (logits_of(model, store) - padded_logits(128).cpu()).abs().max().item()
    if not gap <= LOGIT_TOLERANCE:
        raise ModelError(f"Our logits and the baseline's differ by {gap}, so the two can't be compared.")

    def ours(module: nn.Module) -> int:
        return sum(len(graphs) for graphs, _, _ in traces(module, many))

    def theirs(size: int) -> int:
        return sum(len(padded_logits(size)) for _ in range(work.scale))

    sizes = (64, 128, 256, 512) if work.scale == 1 else (256, 1024, 4096)
    notes = {"logit_gap": gap, "batch_size": inference_batch_size(model, device)}
    baseline: dict[int, Pass] = {size: partial(theirs, size) for size in sizes}
    return Case(_predicting(model, ours, device), baseline, int8=has_int8(device), notes=notes)


def sagcn_train(work: Workload) -> Case:
    store, model = work.store("rest14", "train").to(work.device), SAGCN(work.vocabulary, encoder=work.bert)
    plain = padded_sagcn(model.to(work.device), work.bert)
    plan = plan_batches(store.lengths, np.arange(len(store)), 16, np.random.default_rng(0))
    sample = spread(sorted(plan, key=lambda batch: store.lengths[batch].max()), 4 * work.scale)
    batches = _random_batches(len(store), 16, 16 * work.scale)
    baseline = _plain_training(plain, lambda graphs: plain.loss(store.batch(graphs)), batches, 1e-5)
    ours = _training(model, store, lambda trainer: (trainer.train_on(sample), sum(map(len, sample)))[1])
    return Case(ours, {16: baseline}, _lowest_float(work.device), slow=True)


def sagcn_infer(work: Workload) -> Case:
    store = work.store("rest14", *(["test"] if work.scale == 1 else work.splits("rest14"))).to(work.device)
    model = SAGCN(work.vocabulary, encoder=work.bert).to(work.device)
    sample = spread(
        plan_batches(store.lengths, store.sentence, inference_batch_size(model, work.device)), 5 * work.scale
    )

    def run(batches: list[np.ndarray], module: nn.Module) -> int:
        with evaluating(module):
            return sum(len(module(batch)) for batch in store.batches(batches))

    size = 16 * work.scale
    baseline = partial(run, _random_batches(len(store), size, 2 * size * work.scale), padded_sagcn(model, work.bert))
    ours = _predicting(model, partial(run, sample), work.device)
    return Case(ours, {size: baseline}, inference_precision(model, work.device), has_int8(work.device), slow=True)


def _layer_passes(layer: nn.Module, inputs: tuple[Tensor, ...], graphs: int, steps: int, form: str = "float32") -> Pass:
    """Forward and backward."""
    forward = torch.compile(layer) if form == "compiled" else layer

    def step() -> int:
        with autocast(layer, inputs[0].device, _precision(form)):
            out = forward(*inputs)
        out.sum().backward()
        return graphs

    return lambda: sum(step() for _ in range(steps))


def repwalk_conv(work: Workload) -> Case:
    """Beside PyG's layer for typed edges. They compute different things."""
    batch, relations, size = work.layer_batch, work.vocabulary.num_relations, work.channels
    x, graphs = torch.randn(batch.num_nodes, size, device=work.device, requires_grad=True), batch.num_graphs
    ours, theirs = RepWalkConv(size, relations).to(work.device), RGCNConv(size, size, relations).to(work.device)
    inputs = x, batch.edge_index, batch.edge_type
    return Case(
        partial(_layer_passes, ours, inputs, graphs, 20), {graphs: _layer_passes(theirs, inputs, graphs, work.scale)}
    )


def selective_conv(work: Workload) -> Case:
    """Likewise, beside `DenseGATConv` on complete graphs."""
    batch, size = work.layer_batch, work.channels
    graph, graphs = batch.batch[~batch.stop_mask], batch.num_graphs
    x, mask = to_dense_batch(torch.randn(len(graph), size, device=work.device), graph)
    complete, x = (mask[:, None] & mask[:, :, None]).float(), x.requires_grad_()
    ours, theirs = SelectiveAttentionConv(size).to(work.device), DenseGATConv(size, size // 4, heads=4).to(work.device)
    baseline = _layer_passes(theirs, (x, complete, mask), graphs, 10)
    return Case(partial(_layer_passes, ours, (x, mask), graphs, 10), {graphs: baseline})


GRAPH_CASES: dict[str, Callable[[Workload], Case]] = {
    "repwalk-train": repwalk_train,
    "repwalk-train-matmul": partial(repwalk_train, bilinear=False),
    "repwalk-infer": repwalk_infer,
    "repwalk-infer-twitter": partial(repwalk_infer, dataset="twitter"),
    "sagcn-train": sagcn_train,
    "sagcn-infer": sagcn_infer,
    "repwalk-conv": repwalk_conv,
    "selective-conv": selective_conv,
}
