"""`benchmark`: the throughput, latency and memory of any model."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, cycle, islice, repeat
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves
from torch_geometric.data import Batch

from aspectgraph.benchmarks.cases import trainer_for
from aspectgraph.benchmarks.inputs import Texts, caller, inputs_for
from aspectgraph.benchmarks.timed_graphs import StoredGraphs, TimedGraphs
from aspectgraph.benchmarks.timing import latencies, now, peak_bytes, rate
from aspectgraph.devices import choose_device
from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parser import Parser, chosen_parser
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.models.execution import autocast, has_transformer
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.pipeline.pipeline import device_of
from aspectgraph.progress import notice, progress_bar

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]
Step = Callable[[Batch], object]
MODES = ("inference", "training")
STAGES = ("batching", "transfer", "compute")
BATCH_SIZES = (1, 8, 32, 128, 512, 2048, 8192, 32768)
# Batches hold graphs of similar length, so fewer would not stand for the data.
_LEAST_STEPS = 8
# On a GPU, the data is repeated until it makes so many batches, and until it has so many texts for each second.
_LEAST_BATCHES, _TEXTS_A_SECOND = 4, 20_000
# Each width of batch costs a capture, so only this many batches of an epoch are replayed.
_MOST_REPLAYED = 32


def _durations(calls: Iterable[Callable[[], object]], device: torch.device, seconds: float) -> np.ndarray:
    """The seconds that each call takes, going round them for about so long."""
    marks = [now(device)]
    for call in cycle(calls):
        call()
        marks.append(now(device))
        if marks[-1] - marks[0] > seconds and len(marks) > _LEAST_STEPS:
            break
    return np.diff(marks)


@dataclass
class ModuleTimer:
    """Times a copy of a module, so that the user's keeps its weights, mode and device."""

    module: nn.Module
    graphs: TimedGraphs
    device: torch.device
    seconds: float
    precision: str = "auto"

    def __post_init__(self) -> None:
        self.module = copy.deepcopy(self.module).to(self.device)
        first = next(iter(self.graphs.epoch(1))).to(self.device)
        self._forward = caller(self.module, first)
        self._inference()(first)  # A lazy module makes its weights now.

    @property
    def learned(self) -> list[nn.Parameter]:
        return [p for p in self.module.parameters() if p.requires_grad]

    def _inference(self) -> Step:
        # As in `predict`, only a transformer on a GPU leaves float32.
        precision = self.precision if self.device.type == "cuda" and has_transformer(self.module) else "float32"
        self.module.eval()

        def step(batch: Batch) -> object:
            with torch.no_grad(), autocast(self.module, self.device, precision):
                return self._forward(batch)

        return step

    def _loss(self, batch: Batch) -> Tensor:
        if (
            self._forward is not self.module
            or not hasattr(self.module, "loss")
            or isinstance(self.module.loss, nn.Module)
        ):
            # Any loss on the outputs costs about the same.
            outputs = [out for out in tree_leaves(self._forward(batch)) if torch.is_tensor(out) and out.requires_grad]
            if not outputs:
                raise InputError(f"{type(self.module).__name__} returns nothing to learn from. Give it loss(batch).")
            return torch.stack([out.float().square().mean() for out in outputs]).sum()
        if "y" in batch and not batch.y.is_floating_point():
            batch.y = batch.y.clamp(min=0)  # A graph without a label has -1.
        return self.module.loss(batch)  # type: ignore[operator]

    def _training(self) -> Step:
        # With a real rate, a meaningless loss would drive the weights to zeros or NaN, which change the speed.
        optimizer = torch.optim.Adam(self.learned, lr=1e-8, fused=self.device.type in ("cpu", "cuda"))
        self.module.train()

        def step(batch: Batch) -> None:
            with autocast(self.module, self.device, self.precision):
                loss = self._loss(batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

        return step

    def _batches(self, graphs: TimedGraphs, size: int) -> Iterator[Batch]:
        """Without end, and the same each time."""
        torch.manual_seed(0)
        epochs = chain.from_iterable(map(graphs.epoch, repeat(size)))
        next(epochs)  # It pays for planning a whole epoch, of which only a part may be timed.
        # A last batch of one graph would make a batch norm raise.
        return (batch for batch in epochs if batch.num_graphs > 1 or size == 1)

    def _warm_up(self, step: Step, graphs: TimedGraphs, size: int) -> tuple[int, Batch]:
        """Step for about `seconds`. Returns how many steps that was, and the largest batch."""
        until, largest = now(self.device) + self.seconds, None
        per_epoch, batches = -(-len(graphs) // size), enumerate(self._batches(graphs, size), 1)
        while True:
            steps, batch = next(batches)
            step(batch.to(self.device))
            largest = batch if largest is None or batch.num_nodes > largest.num_nodes else largest
            if now(self.device) > until and steps >= min(_LEAST_STEPS, max(per_epoch, 2)):
                return steps, largest

    def row(self, mode: str, size: int) -> Row:
        graphs, is_gpu = self.graphs, self.device.type == "cuda"
        if is_gpu and len(graphs) < _LEAST_BATCHES * size:
            graphs = graphs.repeated(_LEAST_BATCHES * size)
        replayed = self._replayed(graphs, size) if is_gpu and mode == "training" else None
        row = {"mode": mode, "batch_size": size, **(replayed or self._eager(graphs, mode, size))}
        return row | ({"replayed": bool(replayed)} if is_gpu else {})

    def _replayed(self, graphs: TimedGraphs, size: int) -> Row | None:
        """Training steps as CUDA graphs, if `train` would replay this model's."""
        if not isinstance(graphs, StoredGraphs) or type(self.module) not in ARCHITECTURES.values():
            return None
        torch.manual_seed(0)
        module: Any = copy.deepcopy(self.module).to(self.device)  # The move lays a GRU's weights out for cuDNN.
        trainer = trainer_for(module, graphs.to(self.device), batch_size=size, precision=self.precision)
        if trainer.replayer is None:
            return None
        plan = graphs.plan(size)[:_MOST_REPLAYED]
        working = peak_bytes(partial(trainer.train_on, plan), self.device)
        if trainer.replayer.failed:
            return None
        durations = _durations([partial(trainer.train_on, [batch]) for batch in plan], self.device, self.seconds)
        plan = list(islice(cycle(plan), len(durations)))
        per_second = rate(lambda: (trainer.train_on(plan), sum(map(len, plan)))[1], self.device)
        # The batch is cut on the device, as a part of the step.
        return self._figures(per_second, durations, working, shares=[0.0, 0.0, 1.0])

    def _eager(self, graphs: TimedGraphs, mode: str, size: int) -> Row:
        make = self._training if mode == "training" else self._inference
        step, device = make(), self.device
        steps, largest = self._warm_up(step, graphs, size)

        marks, total, batches = np.empty((steps, 4)), 0, self._batches(graphs, size)
        for mark in marks:
            mark[0], batch = now(device), next(batches)
            mark[1], batch = now(device), batch if device.type == "cpu" else batch.to(device)
            mark[2], _ = now(device), step(batch)
            mark[3], total = now(device), total + batch.num_graphs
        stages = np.diff(marks)
        per_second = total / stages.sum()
        if device.type != "cpu":
            # Waiting after each stage leaves the device idle, which no real loop does.
            flowing = islice(self._batches(graphs.to(device), size), steps)
            per_second = rate(lambda: sum((step(b.to(device)), b.num_graphs)[1] for b in flowing), device)

        step = make()  # The optimiser's state is made anew, and so counted.
        working = peak_bytes(lambda: [step(largest) for _ in range(1 + (mode == "training"))], device)
        return self._figures(per_second, stages.sum(axis=1), working, (stages.sum(axis=0) / stages.sum()).tolist())

    def _figures(self, per_second: float, durations: np.ndarray, working_bytes: float, shares: list[float]) -> Row:
        weights = sum(tensor.nbytes for tensor in chain(self.module.parameters(), self.module.buffers()))
        return {
            "graphs_per_second": float(per_second),
            **latencies(durations),
            "peak_memory_mb": (weights + working_bytes) / 2**20,
            **{f"{stage}_share": share for stage, share in zip(STAGES, shares, strict=True)},
        }

    def sweep(self, mode: str, sizes: Sequence[int], *, while_quick: bool) -> Iterator[Row]:
        """A row per size. `while_quick` stops before a size at which one step would outlast `seconds`."""
        per_second = float("inf")
        for size in sizes:
            if while_quick and size / per_second > max(self.seconds, 1):
                return
            try:
                row = self.row(mode, size)
            except torch.OutOfMemoryError:
                notice(f"A batch of {size} doesn't fit in the device's memory in {mode}.")
                return
            except ValueError as error:
                if "more than 1 value per channel" not in str(error):
                    raise
                notice(f"A batch norm can't learn from a batch of {size}, so that row is left out.")
                continue
            per_second = row["graphs_per_second"]
            yield row


def _text_row(model: Analyzer, texts: Texts, seconds: float) -> Row:
    """From raw text: `predict` gives the latency, and `pipe` the throughput."""
    model.predict(*texts[-1])
    order = [texts[i] for i in np.random.default_rng(0).permutation(len(texts))]
    durations = _durations((partial(model.predict, *pair) for pair in order), model.device, seconds)
    piped = order[: 20 * (len(durations) + 1)]
    if model.device.type == "cuda":
        # A number at the end makes each repeat distinct, so that none is parsed for free.
        repeats = islice(cycle(order), len(piped), max(int(_TEXTS_A_SECOND * seconds), len(piped)))
        piped += [(f"{text} {number}", spans) for number, (text, spans) in enumerate(repeats)]

    def piping() -> int:
        return sum(map(len, model.pipe(piped)))

    piping()
    return {"mode": "text", "graphs_per_second": rate(piping, model.device), **latencies(durations)}


def _sizes(batch_sizes: Sequence[int] | None, graphs: int, device: torch.device) -> list[int]:
    """On a GPU the graphs are repeated, so a batch may hold more than there are."""
    most = sys.maxsize if device.type == "cuda" else graphs
    if batch_sizes is None:
        return sorted({min(size, most) for size in BATCH_SIZES})
    sizes = [batch_sizes] if isinstance(batch_sizes, Integral) else list(batch_sizes)
    if not sizes or not all(isinstance(size, Integral) and 0 < size <= most for size in sizes):  # type: ignore[operator]
        limit = f"to the data's {graphs:,} graphs" if most == graphs else "up"
        raise InputError(f"`batch_sizes=` is {batch_sizes}. Give whole numbers from 1 {limit}.")
    return sorted(set(map(int, sizes)))


def measure(
    model: Analyzer | nn.Module | str | PathLike[str] | None,
    data: Any,
    device: str | torch.device | None,
    batch_sizes: Sequence[int] | None,
    seconds: float,
    options: dict[str, Any],
    *,
    baseline: bool = False,
) -> list[Row]:
    """`benchmark`'s rows. With `baseline`, the fastest of each mode gets the rate of a plain PyG loop in float32."""
    if not 0 <= seconds < float("inf"):
        raise InputError(f"`seconds=` is {seconds}. Give the time for each row, such as 1.")
    if model is None or isinstance(model, str | PathLike):
        model = load(model, device=device or "auto")
    if not isinstance(model, Analyzer | nn.Module):
        raise InputError(
            f"A {type(model).__name__} can't be timed. Give a torch module, an Analyzer or a model folder."
        )
    module = model.module if isinstance(model, Analyzer) else model
    place = device_of(module) if device is None else choose_device(device)
    graphs, texts = inputs_for(model, data, options)
    if not len(graphs):
        raise InputError("The data holds no graphs. Give some with aspects in it.")
    sizes, rows = _sizes(batch_sizes, len(graphs), place), []
    with (
        torch.random.fork_rng(range(torch.cuda.device_count()) if place.type == "cuda" else []),
        progress_bar("Timing", 2 * len(sizes), "rows") as advance,
    ):
        timer = ModuleTimer(module, graphs, place, seconds)
        plain = cache(lambda: ModuleTimer(module, graphs.listed(), place, seconds, "float32"))
        for mode in MODES if timer.learned else MODES[:1]:
            found = [(row, advance(1))[0] for row in timer.sweep(mode, sizes, while_quick=batch_sizes is None)]
            if baseline and found:
                best = max(found, key=lambda row: row["graphs_per_second"])
                best["baseline"] = plain().row(mode, best["batch_size"])["graphs_per_second"]
            rows += found
    if texts and isinstance(model, Analyzer):
        if device_of(module).type != place.type or model.pipeline.foreign_relations:
            # Any spaCy pipeline's trees will do for timing. A one-pass model's own parser moves with the copy.
            parser = model.predictor.parser
            model = Analyzer(
                copy.deepcopy(model.pipeline), place, chosen_parser(parser) if isinstance(parser, Parser) else None
            )
        rows.append(_text_row(model, texts, seconds))
    return rows


def benchmark(
    model: Analyzer | nn.Module | str | PathLike[str] | None,
    data: Any = None,
    device: str | torch.device | None = None,
    *,
    batch_sizes: Sequence[int] | None = None,
    seconds: float = 1.0,
    **options: Any,
) -> pandas.DataFrame:
    """Time a model's inference and training at several batch sizes. The model is left as it was.

    Args:
        model: An `Analyzer`, what `load` takes, or any torch module. That takes a batch, or the batch's fields by
            name, as in ``forward(x, edge_index, edge_type, batch)``. Training uses its ``loss(batch)`` if it has one.
        data: A dataset's name (its test split), a file, a DataFrame, or any PyG dataset or list of graphs. It needs
            no labels. The default is Rest14.
        device: The default is where the model is.
        batch_sizes: The default goes from 1 up, until a batch would take a second or, on a CPU, hold all the
            data. On a GPU the data is repeated to fill the batches.
        seconds: About how long each row is timed, after as long a warm-up.
        **options: How to read a file, as in `docs/formats.md`.

    Returns:
        A row per `mode` (inference or training) and `batch_size`: `graphs_per_second`; `latency_p50_ms` and
        `latency_p99_ms` of a batch, over so many `steps`; `peak_memory_mb`; and `batching_share`, `transfer_share`
        and `compute_share`. On a GPU, `replayed` says whether the steps ran as CUDA graphs, as they do in `train`.
        An `Analyzer` on texts also gets a row whose mode is ``text``, with parsing included.
    """
    import pandas

    frame = pandas.DataFrame(measure(model, data, device, batch_sizes, seconds, options))
    return frame.astype({"batch_size": "Int64"})
