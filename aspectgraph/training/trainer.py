"""The training loop, for any module and any loss."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.samplers import plan_batches, plan_random_batches
from aspectgraph.graphs.store import Graphs
from aspectgraph.models.execution import autocast, has_transformer
from aspectgraph.models.fixed_shapes import FixedShapeLoss, UnsupportedError
from aspectgraph.pipeline.folder import METRICS
from aspectgraph.progress import notice, progress_bar
from aspectgraph.training.checkpoint import Checkpoint, Record
from aspectgraph.training.distributed import World
from aspectgraph.training.replay import Replayer
from aspectgraph.training.settings import TrainConfig

_WARM_UP, _WARM_UP_STEPS = 0.1, 50
OnEpoch = Callable[[Record], object]


@dataclass
class Task:
    """What is learned.

    Attributes:
        name: Names the stage in the log and its checkpoint.
        module: The weights to fit. Those under a submodule named `transformer` learn at `encoder_lr`.
        lengths: The length of each item, for batching.
        sentence: For each item, a number that it shares with those that should be in its batch.
        loss: The mean loss of a batch.
        validate: Scores the module, with a `val_loss` if it has one. Without a `score`, the last weights are kept.
        score: The key of the main score among those.
        batches: Makes the batches of an epoch from their items' numbers. By default a batch is those numbers.
        graphs: The items, if they are graphs whose loss is the module's own. Only then can shapes be fixed.
    """

    name: str
    module: nn.Module
    lengths: np.ndarray
    sentence: np.ndarray
    loss: Callable[[Any], Tensor]
    validate: Callable[[], dict[str, float]]
    score: str = "val_accuracy"
    batches: Callable[[Sequence[np.ndarray]], Iterable[object]] = iter
    graphs: Graphs | None = None


class _Objective(nn.Module):
    """DDP hooks `forward`, so the loss is computed there."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.module, self.loss = task.module, task.loss

    def forward(self, batch: object) -> Tensor:
        return self.loss(batch)


def _optimizer(module: nn.Module, config: TrainConfig, device: torch.device) -> torch.optim.Optimizer:
    # A pre-trained transformer learns at `encoder_lr`. torch's own transformers start untrained, so they don't.
    named = [part for name, part in module.named_modules() if name.rpartition(".")[2] == "transformer"]
    slow = {
        p for part in named if not isinstance(part, nn.Transformer | nn.TransformerEncoder) for p in part.parameters()
    }
    learned = [p for p in module.parameters() if p.requires_grad]
    # As an L2 term, the decay would drag every wordpiece that a batch lacks towards zero.
    decay = config.weight_decay if config.optimizer == "adamw" else 0.0
    groups: list[dict[str, Any]] = [
        {"params": [p for p in learned if p not in slow], "lr": config.lr, "weight_decay": config.weight_decay},
        {"params": [p for p in learned if p in slow], "lr": config.encoder_lr, "weight_decay": decay},
    ]
    if config.optimizer == "adamax":
        return torch.optim.Adamax(groups, foreach=True)
    kind = torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, fused=device.type in ("cpu", "cuda"))


class Trainer:
    """Steps on batches, keeping the weights that validate best. `history` has a record of each validation.

    With `fine_tuning`, the starting weights are scored first, as `start`, and are kept if the best epoch is worse.
    """

    def __init__(self, task: Task, config: TrainConfig, world: World, seed: int, fine_tuning: bool = False) -> None:
        self.task, self.config, self.world, self.seed = task, config, world, seed
        named = dict(task.module.named_parameters(remove_duplicate=False))
        self.learned = {name: p for name, p in task.module.named_parameters() if p.requires_grad}
        # All that training changes: the learned weights, and buffers such as a batch norm's.
        self.state = self.learned | {k: v for k, v in task.module.state_dict().items() if k not in named}
        self.steps_per_epoch = math.ceil(len(task.lengths) / config.batch_size)
        self.optimizer = _optimizer(task.module, config, world.device)
        self.steps = 0
        self.averaged = {name: p.detach().clone() for name, p in self.learned.items() if config.average}
        self.best: dict[str, Tensor] = {}
        self.history: list[Record] = []
        self.objective: nn.Module = _Objective(task)
        if world.size > 1:
            self.objective = nn.parallel.DistributedDataParallel(self.objective, find_unused_parameters=True)
        self.start: Record | None = {"epoch": 0, **self._validate()} if fine_tuning else None
        self.initial = self._snapshot() if fine_tuning else {}
        self.replayer = self._replayer()

    def _replayer(self) -> Replayer | None:
        """By default on a GPU, where the task and the settings allow it."""
        config, task = self.config, self.task
        if not (self.world.device.type == "cuda" if config.fixed_shapes is None else config.fixed_shapes):
            return None
        try:
            if self.world.size > 1 or config.deterministic or config.optimizer == "adamax":
                raise UnsupportedError("several processes, `deterministic=True` and Adamax each need the eager step")
            if task.graphs is None:
                raise UnsupportedError("a transform, or a one-pass model's heads, make each batch anew on the host")
            return Replayer(self, FixedShapeLoss(task.module, task.graphs, self.world.device))  # type: ignore[arg-type]
        except UnsupportedError as reason:
            if config.fixed_shapes and self.world.is_main:
                notice(f"Training goes on without fixed shapes: {reason}.")
            return None

    def rates(self, step: int) -> list[float]:
        """The learning rate of each group of weights at a step, and the new weights' share in their average."""
        config = self.config
        if config.schedule == "constant":
            share = min((step + 1) / min(self.steps_per_epoch, _WARM_UP_STEPS), 1)
        else:
            done = (step + 0.5) / (config.epochs * self.steps_per_epoch)
            share = max(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)), 0)
        # The average soon forgets the start.
        return [share * config.lr, share * config.encoder_lr, 1 - min(config.average, step / (3 + step))]

    def update(self, loss: Tensor, rates: Sequence[Any]) -> None:
        """Change the weights to lower the loss. The rates are numbers, or tensors for a step that is replayed."""
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = rate
        loss.backward()
        if self.config.clip:
            nn.utils.clip_grad_norm_(self.learned.values(), self.config.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        for name, average in self.averaged.items():
            average.lerp_(self.learned[name].detach(), rates[-1])

    def train_on(self, plan: Sequence[np.ndarray], advance: Callable[[int], None] = lambda _: None) -> Tensor:
        """Take a step on each batch of items. The sum of the losses stays on the device."""
        self.task.module.train().zero_grad()
        if self.replayer and not self.replayer.failed and (replayed := self.replayer.run(plan, advance)) is not None:
            return replayed
        total = torch.zeros((), device=self.world.device)
        shares, weights = zip(*map(self.world.share, plan), strict=True)
        for items, batch, weight in zip(plan, self.task.batches(shares), weights, strict=True):
            with autocast(self.task.module, self.world.device, self.config.precision):
                loss = self.objective(batch) * weight
            self.update(loss, self.rates(self.steps))
            self.steps, total = self.steps + 1, total + loss.detach()
            advance(len(items))
        return total

    def _plan(self, rng: np.random.Generator) -> list[np.ndarray]:
        task, size = self.task, self.config.batch_size
        if self.config.batching == "random":
            return plan_random_batches(len(task.lengths), size, rng)
        return plan_batches(task.lengths, task.sentence, size, rng)

    def epoch(self, epoch: int, on_pause: Callable[[float], None] = lambda _: None) -> float:
        """One pass over the data; returns the mean loss. With `validate_every`, `on_pause` gets the mean so far."""
        rng = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(rng.integers(2**60)) + self.world.rank)
        plan, every, total = self._plan(rng), self.config.validate_every, 0.0
        pauses = range(every - self.steps % every, len(plan), every) if every else ()
        title = f"Epoch {epoch + 1}/{self.config.epochs}"
        with progress_bar(title, len(self.task.lengths), "examples", shown=self.world.is_main) as advance:
            for start, end in pairwise([0, *pauses, len(plan)]):
                total += self.train_on(plan[start:end], advance).item()
                loss = float(np.mean(self.world.gather(total / end)))
                if end in pauses:
                    on_pause(loss)
        return loss

    def _validate(self) -> dict[str, float]:
        # Only a transformer is slow enough to validate in anything but the precision that it predicts in.
        precision = self.config.precision if has_transformer(self.task.module) else "float32"
        with autocast(self.task.module, self.world.device, precision):
            return self.task.validate()

    def _snapshot(self) -> dict[str, Tensor]:
        return {name: value.detach().to("cpu", copy=True) for name, value in self.state.items()}

    @torch.no_grad()
    def _assign(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self.state[name].copy_(value)

    @contextmanager
    def _with_averaged_weights(self) -> Iterator[None]:
        current = {name: self.state[name].detach().clone() for name in self.averaged}
        self._assign(self.averaged)
        yield
        self._assign(current)

    def _checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint(history=self.history)
        groups = {"state": self.state, "averaged": self.averaged, "best": self.best}
        for group, tensors in (groups | self.optimizer.state_dict()["state"]).items():
            checkpoint.add(str(group), tensors)
        return checkpoint

    def _restore(self, checkpoint: Checkpoint) -> None:
        self._assign(checkpoint.group("state"))
        averaged = checkpoint.group("averaged")
        self.averaged = {name: averaged[name].to(self.world.device) for name in self.averaged}
        self.best, self.history = checkpoint.group("best"), checkpoint.history
        moments = {i: found for i in range(len(self.learned)) if (found := checkpoint.group(str(i)))}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.steps = self.epochs_done * self.steps_per_epoch

    @property
    def epochs_done(self) -> int:
        return self.history[-1]["epoch"] if self.history else 0

    def _merit(self, record: Record) -> tuple[float, ...]:
        if self.task.score not in record:
            return record["epoch"], record.get("step", 0)
        score, loss = record[self.task.score], record.get("val_loss")
        return (score,) if loss is None else (-loss,) if self.config.select == "loss" else (score, -loss)

    @property
    def best_epoch(self) -> Record:
        return max(self.history, key=self._merit)

    @property
    def selected(self) -> Record:
        """The record of the weights that are kept."""
        start, best, score = self.start, self.best_epoch, self.task.score
        return start if start and start[score] >= best[score] and self._merit(start) > self._merit(best) else best

    def _is_finished(self) -> bool:
        done = self.epochs_done
        return done > 0 and (done >= self.config.epochs or done - self.best_epoch["epoch"] >= self.config.patience)

    def _add_record(self, number: int, started: float, loss: float) -> None:
        """Validate in this epoch, and keep the weights if they are the best so far."""
        scores = {"loss": loss}
        with self._with_averaged_weights():
            scores |= self._validate() if math.isfinite(scores["loss"]) else {}
            if spoilt := [key for key in ("loss", "val_loss") if not math.isfinite(scores.get(key, 0))]:
                raise InputError(
                    f"Training diverged: in epoch {number} the {spoilt[0]} became {scores[spoilt[0]]}, so nothing was "
                    "saved. Give a lower `lr=`, or set `clip=1`."
                )
            seconds = round(time.perf_counter() - started, 2)
            when = {"epoch": number} | ({"step": self.steps} if self.config.validate_every else {})
            self.history.append(record := {"stage": self.task.name, **when, **scores, "seconds": seconds})
            if is_best := self.best_epoch is record:
                self.best = self._snapshot()
        if self.world.is_main:
            shown = "  ".join(f"{name} {value:.4f}" for name, value in scores.items())
            step = f"  step {self.steps}" if "step" in record else ""
            notice(f"{self.task.name} epoch {number:>2}/{self.config.epochs}{step}  {shown}{'  *' * is_best}")

    def fit(self, folder: Path | None, earlier: Sequence[Record] = (), on_epoch: OnEpoch | None = None) -> list[Record]:
        """Train, going on from a checkpoint in `folder` if there is one, and leave the best weights in place.

        The log in `folder` holds the records of `earlier` stages and then this one's, which are returned.
        """
        path = folder and folder / f"{self.task.name}.safetensors"
        if (checkpoint := Checkpoint.load(path, self.world)).history:
            self._restore(checkpoint)
            notice(f"Resuming the {self.task.name} after epoch {self.epochs_done}")
        del checkpoint
        while not self._is_finished():
            add_record = partial(self._add_record, self.epochs_done + 1, time.perf_counter())
            add_record(self.epoch(self.epochs_done, add_record))
            if self.world.is_main and path:
                self._checkpoint().save(path)
                path.with_name(METRICS).write_text(metrics_log([*earlier, *self.history]))
            if self.world.is_main and on_epoch:
                on_epoch(dict(self.history[-1]))
        self._assign(self.initial if self.selected is self.start else self.best)
        self.task.module.eval()
        return self.history


def metrics_log(history: Sequence[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in history)
