"""One run: from data and settings to a trained pipeline, and its folder."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from aspectgraph.cache import digest
from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.language import languages_of
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.pre_transforms import Transform, name_of
from aspectgraph.models.execution import compiled_layers
from aspectgraph.models.registry import arch_name
from aspectgraph.pipeline.card import model_card
from aspectgraph.pipeline.folder import RUN, check_destination, is_model, is_unfinished, load_pipeline, save_pipeline
from aspectgraph.pipeline.pipeline import OnePassPipeline, Pipeline
from aspectgraph.progress import notice
from aspectgraph.storage import reserved, sha256_of
from aspectgraph.tables.answers import AnswerExample, is_correction
from aspectgraph.training import cautions
from aspectgraph.training.checkpoint import Record, claim
from aspectgraph.training.corrections import repeats, with_corrections
from aspectgraph.training.data import TrainingData
from aspectgraph.training.distributed import World, joined
from aspectgraph.training.fingerprint import described
from aspectgraph.training.one_pass import terms_task, with_self_distillation
from aspectgraph.training.settings import TrainConfig
from aspectgraph.training.start import new_pipeline, pipeline_from
from aspectgraph.training.tasks import (
    ENOUGH_TO_TELL,
    best_temperature,
    classifier_task,
    labelled_graphs,
    shared_logits,
    tagger_task,
)
from aspectgraph.training.trainer import OnEpoch, Task, Trainer, metrics_log

TAGGER_CONFIG = TrainConfig(epochs=30, patience=6, lr=2e-3, precision="float32")


class _Tasks(NamedTuple):
    """How one kind of pipeline learns: what it adds to the classifier's task, and the task that teaches it terms."""

    classifier: Callable[..., Task]
    finder: Callable[..., Task]


_TASKS = {
    Pipeline: _Tasks(lambda task, *_: task, tagger_task),
    OnePassPipeline: _Tasks(with_self_distillation, terms_task),
}


@contextmanager
def seeded(seed: int, deterministic: bool) -> Iterator[None]:
    """Seed torch for the block, and afterwards put its random state and its mode back."""
    before = torch.are_deterministic_algorithms_enabled()
    if deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        if deterministic:
            torch.use_deterministic_algorithms(before)


@dataclass
class Run:
    """All that decides the trained weights."""

    kind: type[nn.Module]
    settings: dict[str, Any]
    config: TrainConfig
    data: TrainingData
    parser: AnyParser
    seed: int = 0
    base: Pipeline | None = None
    tagger_data: TrainingData | None = None
    transform: Transform | None = None
    pre_transform: Transform | None = None
    inputs_hash: str = ""

    def _inputs(self) -> list[object]:
        """What decides the weights though no name or setting shows it: files' contents, parses and the user's code."""
        data, named = self.data, [self.settings.get(key) for key in ("vectors", "encoder")]
        paths = [Path(name) for name in named if isinstance(name, str)]
        files = [sha256_of(file) for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
        parses = [(p.words, p.heads, p.relations, p.tags) for example in data.fit + data.val if (p := example.parse)]
        opinions = [aspect.opinions for example in data.fit for aspect in example.aspects]
        base = self.base and [float(tensor.sum()) for tensor in self.base.module.state_dict().values()]
        return [files, parses, opinions, base, *map(described, (self.kind, self.transform, self.pre_transform))]

    def __post_init__(self) -> None:
        # Now, since a transform may keep state that changes as it is used, and fine-tuning changes the base.
        self.inputs_hash = self.inputs_hash or digest(self._inputs())

    def identity(self) -> Record:
        record: Record = {"arch": arch_name(self.kind), "seed": self.seed, "parser": self.parser.description["name"]}
        record |= {"data_hash": self.data.digest, "fine_tuned": self.base is not None}
        record |= {"base": [self.base.vocabulary.stamp, self.base.training.get("data_hash")]} if self.base else {}
        record |= {"transform": name_of(self.transform)} if self.transform else {}
        try:
            return json.loads(
                json.dumps(record | asdict(self.config) | self.settings | {"inputs_hash": self.inputs_hash})
            )
        except TypeError as error:
            raise InputError(f"The settings can't be saved ({error}). Give numbers, strings and lists.") from error

    def _start(self, device: torch.device) -> Pipeline:
        if self.base is None:
            pipeline = new_pipeline(self.kind, self.settings, self.config, self.data, self.parser)
            return replace(pipeline, pre_transform=self.pre_transform).to(device)
        base = replace(self.base, pre_transform=self.pre_transform).to(device)
        return pipeline_from(base, self.config, self.data, self.parser).to(device)

    def _languages(self, pipeline: Pipeline) -> list[str]:
        known = dict.fromkeys([pipeline.parser["language"], *(self.base.languages if self.base else ())])
        return languages_of([example.text for example in self.data.fit], *known)

    def _tagger_trainer(self, pipeline: Pipeline, world: World) -> Trainer:
        spans = self.tagger_data or self.data
        task = _TASKS[type(pipeline)].finder(pipeline.finder, spans.fit, spans.val)
        # Small data gets small batches, so that an epoch has enough steps to be scored by.
        size = min(max(len(task.lengths) // 25, 4), TAGGER_CONFIG.batch_size)
        config = replace(TAGGER_CONFIG, epochs=min(TAGGER_CONFIG.epochs, 5 * self.config.epochs), batch_size=size)
        if not spans.val:
            return Trainer(replace(task, validate=dict), config, world, self.seed)
        return Trainer(task, config, world, self.seed, self.base is not None and self.base.finder is not None)

    def execute(
        self,
        world: World,
        folder: Path | None = None,
        watch: Callable[[Pipeline], dict[str, float]] = lambda _: {},
        on_epoch: OnEpoch | None = None,
    ) -> Pipeline:
        """Train, with checkpoints in `folder`. `watch` adds figures to each epoch's record, and selects nothing."""
        config, data = self.config, self.data
        with seeded(self.seed, config.deterministic):
            pipeline = self._start(world.device)
            # Graphs that a user's code has touched are checked on the CPU, and moved batch by batch.
            edited = any(part is not None for part in (self.transform, self.pre_transform, data.prebuilt))
            known = self.base.vocabulary.label_names if self.base else []
            corrections = [example for example in data.fit if is_correction(example, known)]
            fitted, module = data.fit + repeats(corrections, data.size), pipeline.module
            fit = labelled_graphs(pipeline, fitted, self.parser, on_cpu=edited).graphs
            val = labelled_graphs(pipeline, data.val[world.rank :: world.size], self.parser)
            held = sum(world.gather(len(val.labels)))
            if world.is_main:
                notice(f"Training {pipeline.arch} on {data.size:,} aspects, validating on {held:,}, on {world.device}")

            task = classifier_task(module, fit, val, world, partial(watch, pipeline), self.transform, config.precision)
            task = _TASKS[type(pipeline)].classifier(task, pipeline.finder, data.fit, self.parser)
            task = task if held else replace(task, validate=partial(watch, pipeline))
            if corrections:
                task = with_corrections(task, module, labelled_graphs(pipeline, corrections, self.parser))
            stages = [Trainer(task, config, world, self.seed, self.base is not None and held > 0)]
            with compiled_layers(module, enabled=config.compile):
                history = stages[0].fit(folder, (), on_epoch)
            logits, labels = torch.empty(0, len(pipeline.vocabulary.labels)), val.labels
            if held:
                logits, labels = shared_logits(module, val, world, config.precision)
            # A fine-tuned model keeps its temperature where the aspects are too few to tell, or are its own answers.
            own_answers = any(
                isinstance(e, AnswerExample) and e.aspects and e.aspects[0].label in known for e in data.val
            )
            if not config.calibrate or (held >= ENOUGH_TO_TELL and not own_answers):
                pipeline.temperature = best_temperature(logits, labels) if config.calibrate else 1.0
            if config.tagger:
                stages.append(self._tagger_trainer(pipeline, world))
                history = history + stages[1].fit(folder, history, on_epoch)

        said = list(cautions.failures(stages[0], logits, labels))
        if corrections:
            said += cautions.corrections_learned(stages[0], len(corrections), held)
            said += [line for stage in stages[1:] for line in cautions.before_and_after(stage, held)]
        elif self.base is not None:
            said += [line for stage in stages for line in cautions.before_and_after(stage, held)]
            said += cautions.too_few(held)
        for line in said if world.is_main else ():
            notice(line)
        scores = {key: value for stage in stages for key, value in stage.selected.items() if key.startswith("val_")}
        pipeline.training = self.identity() | {"data": data.credits, "epoch": stages[0].selected["epoch"]}
        pipeline.training |= {
            "validation": scores,
            "fit_aspects": data.size,
            "val_aspects": held,
            "languages": self._languages(pipeline),
        }
        pipeline.card, pipeline.metrics = model_card(pipeline, said), metrics_log(history)
        return pipeline

    def train_and_save(
        self,
        out: Path | None,
        device: str | torch.device,
        *,
        resume: bool,
        overwrite: bool,
        on_epoch: OnEpoch | None = None,
    ) -> Pipeline:
        """Train and save, on as many ranks as `torchrun` started."""
        with joined(device) as world, ExitStack() as stack:
            if out is not None and resume and is_model(out) and not is_unfinished(out):
                pipeline = load_pipeline(out, self.kind, self.pre_transform)
                # A setting that is newer than the saved model is at its default there.
                if self.identity().items() <= (asdict(TrainConfig()) | pipeline.training).items():
                    notice(f"{out} is already finished")
                    return pipeline.to(world.device)
            if out is not None and world.is_main:
                stack.enter_context(reserved(out))
                check_destination(out, overwrite=overwrite or (resume and is_unfinished(out)))
                claim(out / RUN, self.identity(), resume=resume, overwrite=overwrite)
            pipeline = self.execute(world, out and out / RUN, on_epoch=on_epoch)
            if out is not None and world.is_main:
                save_pipeline(pipeline, out)
                which = "the best on validation data" if self.data.val else "the last"
                notice(f"Saved epoch {pipeline.training['epoch']}, {which}, in {out}")
            world.gather(None)
        return pipeline
