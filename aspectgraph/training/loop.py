"""The training loop, for the classifier and the tagger alike."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.sampling import plan_batches
from aspectgraph.models.running import autocast, has_transformer
from aspectgraph.pipeline.folder import METRICS
from aspectgraph.progress import notice, progress_bar
from aspectgraph.training.checkpoint import Checkpoint
from aspectgraph.training.distributed import Team
from aspectgraph.training.settings import TrainConfig

_WARM_UP, _WARM_UP_STEPS = 0.1, 50


@dataclass
class Task:
    """What is learned.

    Attributes:
        name: Names the stage in the log and its checkpoint.
        module: The weights to fit.
        lengths: The length of each item, and
        sentence: a number that items over one sentence share, both for batching.
        loss: The mean loss of the items with these numbers.
        validate: Scores the module, with a `val_loss` if it has one.
        score: The key of the main score among those.
    """

    name: str
    module: nn.Module
    lengths: np.ndarray
    sentence: np.ndarray
    loss: Callable[[np.ndarray], Tensor]
    validate: Callable[[], dict[str, float]]
    score: str = "val_accuracy"


class _Objective(nn.Module):
    """DDP hooks `forward`, so the loss is computed there."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.module, self.loss = task.module, task.loss

    def forward(self, items: np.ndarray) -> Tensor:
        return self.loss(items)


class Trainer:
    """Adam on batches of similar length, keeping the weights that validate best."""

    def __init__(self, task: Task, config: TrainConfig, team: Team, seed: int) -> None:
        self.task, self.config, self.team, self.seed = task, config, team, seed
        named = dict(task.module.named_parameters(remove_duplicate=False))
        self.learned = {name: p for name, p in task.module.named_parameters() if p.requires_grad}
        # All that training changes: the learned weights, and buffers such as a batch norm's.
        self.state = self.learned | {k: v for k, v in task.module.state_dict().items() if k not in named}
        pretrained = [p for name, p in self.learned.items() if name.startswith("encoder.transformer.")]
        fresh = [p for name, p in self.learned.items() if not name.startswith("encoder.transformer.")]
        # Under Adam, L2 would drag every wordpiece that a batch lacks towards zero.
        groups: list[dict[str, Any]] = [{"params": fresh, "weight_decay": config.weight_decay}, {"params": pretrained}]
        self.optimizer = torch.optim.Adam(groups, config.lr, fused=team.device.type in ("cpu", "cuda"))
        self.averaged = {name: p.detach().clone() for name, p in self.learned.items() if config.average}
        self.best: dict[str, Tensor] = {}
        self.history: list[dict[str, Any]] = []
        self.steps_per_epoch = math.ceil(len(task.lengths) / config.batch_size)
        self.objective: nn.Module = _Objective(task)
        if team.size > 1:
            self.objective = nn.parallel.DistributedDataParallel(self.objective, find_unused_parameters=True)

    def step(self, batch: np.ndarray, number: int) -> Tensor:
        """One update. The loss stays on the device."""
        config, factor = self.config, min((number + 1) / min(self.steps_per_epoch, _WARM_UP_STEPS), 1)
        if config.schedule == "linear":
            done = (number + 0.5) / (config.epochs * self.steps_per_epoch)
            factor = min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        for group, rate in zip(self.optimizer.param_groups, (config.lr, config.encoder_lr), strict=True):
            group["lr"] = rate * factor
        items, weight = self.team.share(batch)
        with autocast(self.task.module, self.team.device, config.precision):
            loss = self.objective(items) * weight
        self.optimizer.zero_grad()
        loss.backward()
        if config.clip:
            nn.utils.clip_grad_norm_(self.learned.values(), config.clip)
        self.optimizer.step()
        if self.averaged:
            with torch.no_grad():
                pull = max(1 - config.average, 3 / (3 + number))  # Early on, the start is soon forgotten.
                torch._foreach_lerp_(list(self.averaged.values()), list(self.learned.values()), pull)
        return loss.detach()

    def epoch(self, epoch: int) -> float:
        """One pass over the data; returns the mean loss."""
        rng = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(rng.integers(2**60)) + self.team.rank)
        plan = plan_batches(self.task.lengths, self.task.sentence, self.config.batch_size, rng)
        self.task.module.train()
        total = torch.zeros((), device=self.team.device)
        title = f"Epoch {epoch + 1}/{self.config.epochs}"
        with progress_bar(title, len(self.task.lengths), "examples", shown=self.team.leads) as advance:
            for number, batch in enumerate(plan, epoch * self.steps_per_epoch):
                total += self.step(batch, number)
                advance(len(batch))
        return float(np.mean(self.team.gather(total.item() / len(plan))))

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
        moments = {
            f"{i}.{key}": value
            for i, state in self.optimizer.state_dict()["state"].items()
            for key, value in state.items()
        }
        return Checkpoint(
            {"state": self.state, "averaged": self.averaged, "best": self.best, "adam": moments}, self.history
        )

    def _restore(self, checkpoint: Checkpoint) -> None:
        self._assign(checkpoint.groups["state"])
        self.averaged = {name: checkpoint.groups["averaged"][name].to(self.team.device) for name in self.averaged}
        self.best, self.history = checkpoint.groups["best"], checkpoint.history
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in checkpoint.groups["adam"].items():
            index, _, name = key.partition(".")
            moments.setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})

    @property
    def selected(self) -> dict[str, Any]:
        """The record of the epoch that validates best so far."""

        def merit(record: dict[str, Any]) -> tuple[float, ...]:
            score, loss = record[self.task.score], record.get("val_loss")
            return (score,) if loss is None else (-loss,) if self.config.select == "loss" else (score, -loss)

        return max(self.history, key=merit)

    def _is_finished(self) -> bool:
        done = len(self.history)
        return done > 0 and (done >= self.config.epochs or done - self.selected["epoch"] >= self.config.patience)

    def fit(self, folder: Path | None, earlier: list[dict[str, Any]] | None = None) -> list[dict[str, Any]]:
        """Train, going on from a checkpoint in `folder` if there is one, and leave the best weights in place.

        The log in `folder` holds the records of `earlier` stages and then this one's, which are returned.
        """
        path = folder and folder / f"{self.task.name}.safetensors"
        # The leader's checkpoint counts: on another machine, a rank may not see the folder.
        if checkpoint := self.team.gather(path and self.team.leads and Checkpoint.load(path))[0]:
            self._restore(checkpoint)
            notice(f"Resuming the {self.task.name} after epoch {len(self.history)}")
        while not self._is_finished():
            started = time.perf_counter()
            loss = self.epoch(len(self.history))
            if not math.isfinite(loss):
                raise InputError(f"The loss became {loss}. Lower the learning rate with --set lr=..., or set clip.")
            with self._with_averaged_weights():
                # Only a transformer is slow enough to validate in anything but the precision that it predicts in.
                precision = self.config.precision if has_transformer(self.task.module) else "float32"
                with autocast(self.task.module, self.team.device, precision):
                    scores = self.task.validate()
                record = {"stage": self.task.name, "epoch": len(self.history) + 1, "loss": loss, **scores}
                self.history.append(record | {"seconds": round(time.perf_counter() - started, 2)})
                if is_best := self.selected is self.history[-1]:
                    self.best = {name: value.detach().to("cpu", copy=True) for name, value in self.state.items()}
            if self.team.leads:
                if folder and path:
                    self._checkpoint().save(path)
                    (folder / METRICS).write_text(metrics_log([*(earlier or []), *self.history]))
                shown = "  ".join(f"{name} {value:.4f}" for name, value in {"loss": loss, **scores}.items())
                notice(f"{self.task.name} epoch {len(self.history):>2}/{self.config.epochs}  {shown}{'  *' * is_best}")
        self._assign(self.best)
        self.task.module.zero_grad()
        self.task.module.eval()
        return self.history


def metrics_log(history: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in history)
