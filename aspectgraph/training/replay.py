"""Whole training steps as CUDA graphs: one for each width of batch, captured at first need and then replayed.

A step is hundreds of tiny kernels, and launching them one by one from Python costs more than running them. A replay
launches them at once, with the very same arguments. So all that changes between steps must lie in tensors that stay in
place: the graphs' numbers, which of them count, and the rates.
"""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from aspectgraph.graphs.layout import to_device
from aspectgraph.models.execution import autocast
from aspectgraph.models.fixed_shapes import FixedShapeLoss
from aspectgraph.progress import notice

if TYPE_CHECKING:
    from aspectgraph.training.trainer import Trainer

Step = Callable[[], None]
_WARM_UP_STEPS = 3
# How far a replayed step may be from an eager one, as a share of the eager one's size: in its loss and its gradient,
# and in the change of the weights. Adam turns the tiniest gradient into a full step, so the last is looser.
_TOLERANCES = {"loss": 0.01, "gradient": 0.03, "change of the weights": 0.3}


@contextmanager
def _no_collections() -> Iterator[None]:
    """A CUDA graph that the garbage collector frees during a capture would spoil that capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def capture(step: Step, device: torch.device, stream: Any, pool: Any = None) -> Step:
    """`step` as a CUDA graph, after some real steps to warm up. On a CPU it is `step` itself."""
    if device.type != "cuda":
        return step
    with torch.cuda.device(device):
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_STEPS):
                    step()
        finally:
            torch.cuda.current_stream().wait_stream(stream)
        graph, generator = torch.cuda.CUDAGraph(), torch.cuda.default_generators[torch.cuda.current_device()]
        random_state = generator.clone_state()
        try:
            # The outer block puts the stream back, which a failed capture doesn't.
            with _no_collections(), torch.cuda.stream(stream), torch.cuda.graph(graph, pool=pool, stream=stream):
                step()
        except BaseException:
            # Before torch 2.13, a failed capture leaves the generator's state unable to give numbers outside one.
            generator.graphsafe_set_state(random_state)
            raise
    return graph.replay


class Replayer:
    """Takes a trainer's steps on fixed shapes. If that fails or proves wrong, it says so and sets `failed`."""

    def __init__(self, trainer: Trainer, loss: FixedShapeLoss) -> None:
        # The trainer holds us. Were that mutual, a finished one would keep its GPU memory until it was collected.
        self.trainer: Trainer = weakref.proxy(trainer)
        self.loss, self.device, self.failed = loss, trainer.world.device, False
        size = trainer.config.batch_size
        self._graphs = torch.zeros(size, dtype=torch.long, device=self.device)
        self._values = torch.zeros(size + len(trainer.rates(0)), device=self.device)  # What counts, and the rates.
        self._total = torch.zeros((), device=self.device)
        self._steps: dict[tuple[int, str], Step] = {}
        # No two of the CUDA graphs run at once, and none leaves anything behind, so they share their memory. For that
        # they need one stream as well as one pool.
        self._stream = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        self._pool = torch.cuda.graph_pool_handle() if self.device.type == "cuda" else None

    def _step(self, width: int, precision: str) -> None:
        size, trainer = len(self._graphs), self.trainer
        with autocast(trainer.task.module, self.device, precision, cached=False):
            loss = self.loss(self._graphs, self._values[:size], width)
        for group in trainer.optimizer.param_groups:
            group["capturable"] = self.device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        try:
            trainer.update(loss, self._values[size:].unbind())
        finally:
            for group in trainer.optimizer.param_groups:
                group["capturable"] = False
        self._total += loss.detach()

    def _inputs(self, plan: Sequence[np.ndarray], rates: Sequence[Sequence[float]]) -> Iterator[None]:
        """Put each batch in place in turn. A short one is filled with repeats that don't count."""
        size = len(self._graphs)
        graphs = np.stack([np.resize(batch, size) for batch in plan])
        values = np.hstack(
            [np.arange(size) < np.array([len(batch) for batch in plan])[:, None], rates], dtype=np.float32
        )
        for own_graphs, own_values in zip(to_device(graphs, self.device), to_device(values, self.device), strict=True):
            self._graphs.copy_(own_graphs)
            self._values.copy_(own_values)
            yield

    @contextmanager
    def _undone(self) -> Iterator[None]:
        """Afterwards, put back the weights, their average, the optimiser and the random state, in place."""
        trainer = self.trainer

        def tensors() -> list[Tensor]:
            moments = [tensor for state in trainer.optimizer.state.values() for tensor in state.values()]
            return [*trainer.state.values(), *trainer.averaged.values(), *moments, self._total]

        before = {id(tensor): tensor.detach().clone() for tensor in tensors()}
        try:
            with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
                yield
        finally:
            trainer.optimizer.zero_grad()
            for tensor in tensors():  # Adam's moments begin as zeros, so any that are new go back to that.
                tensor.detach().copy_(before[id(tensor)]) if id(tensor) in before else tensor.zero_()

    def _outcome(self, step: Callable[[], Tensor]) -> list[Tensor]:
        """What a step from the present state gives, in the order of `_TOLERANCES`. Adam's mean shows the gradient."""
        weights, moments = list(self.trainer.learned.values()), self.trainer.optimizer.state

        def joined() -> list[Tensor]:
            means = [moments[one]["exp_avg"] if moments.get(one) else torch.zeros_like(one) for one in weights]
            return [torch.cat([tensor.detach().flatten() for tensor in tensors]) for tensors in (means, weights)]

        with self._undone():
            (means, start), loss = joined(), step().clone()
            new_means, end = joined()
            return [loss, new_means - self.trainer.optimizer.defaults["betas"][0] * means, end - start]

    def _verify(self, batch: np.ndarray) -> None:
        """Raise unless a replayed step equals an eager one.

        Both are in float32 and without dropout, whose masks would differ. The step is captured on other inputs than it
        is replayed on, so that one which was baked in shows.
        """
        trainer, rates = self.trainer, self.trainer.rates(self.trainer.steps_per_epoch // 2)

        def eager() -> Tensor:
            loss = trainer.task.loss(next(iter(trainer.task.batches([batch]))))
            trainer.update(loss, rates)
            return loss.detach()

        def replayed() -> Tensor:
            self._total.zero_()
            step()
            return self._total

        trainer.task.module.eval()
        try:
            expected = self._outcome(eager)
            next(self._inputs([batch[-1:]], [[0.0] * len(rates)]))
            with self._undone():
                step = capture(partial(self._step, self.loss.width(batch), "float32"), self.device, self._stream)
            next(self._inputs([batch], [rates]))
            for (name, tolerance), ours, theirs in zip(
                _TOLERANCES.items(), self._outcome(replayed), expected, strict=True
            ):
                if not (ours - theirs).norm() <= tolerance * theirs.norm() + 1e-7:
                    raise ArithmeticError(f"its {name} differs from the eager step's")
        finally:
            trainer.task.module.train()

    def _prepare(self, plan: Sequence[np.ndarray], widths: Sequence[int]) -> None:
        """Capture each width that is new, the widest first, so that the others fit into its memory."""
        precision = self.trainer.config.precision
        if not self._steps:
            self._verify(plan[0])
        for width, batch in sorted(dict(zip(widths, plan, strict=True)).items(), reverse=True):
            if (width, precision) not in self._steps:
                next(self._inputs([batch], [self.trainer.rates(0)]))
                with self._undone():
                    self._steps[width, precision] = capture(
                        partial(self._step, width, precision), self.device, self._stream, self._pool
                    )

    def run(self, plan: Sequence[np.ndarray], advance: Callable[[int], None]) -> Tensor | None:
        """Take a step on each batch, and return the sum of the losses. After a failure, take none and return `None`."""
        trainer, widths = self.trainer, [self.loss.width(batch) for batch in plan]
        try:
            self._prepare(plan, widths)
        except Exception as error:  # A capture can fail with almost any type of error, from torch or from a library.
            cause = str(error).strip().partition("\n")[0][:200]
            notice(f"Training goes on step by step, since a replayed step failed its check: {cause}")
            self.failed, self._steps = True, {}
            return None
        self._total.zero_()
        rates = [trainer.rates(trainer.steps + number) for number in range(len(plan))]
        for batch, width, _ in zip(plan, widths, self._inputs(plan, rates), strict=True):
            self._steps[width, trainer.config.precision]()
            advance(len(batch))
        trainer.steps += len(plan)
        return self._total.clone()
