"""`train`: from data and settings to a saved model."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import nn

from aspectgraph.datasets.corpus import graded_contexts, store_of
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.parsers.pipelines import DEFAULT_PARSER
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.models.kernels.compiled import compiled_layers
from aspectgraph.models.running import choose_device, has_transformer
from aspectgraph.pipeline.folder import (
    RUN,
    Pipeline,
    arch_name,
    check_destination,
    is_model,
    load_pipeline,
    save_pipeline,
)
from aspectgraph.pipeline.locating import locate
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, check_output
from aspectgraph.training.building import new_parts, parts_from
from aspectgraph.training.card import model_card
from aspectgraph.training.data import Data, Loader, TrainingData, training_data
from aspectgraph.training.distributed import Team, joined
from aspectgraph.training.loop import Trainer, metrics_log
from aspectgraph.training.settings import TrainConfig, module_class, resolve
from aspectgraph.training.tasks import best_temperature, classifier_task, shared_logits, tagger_task

TAGGER_CONFIG = TrainConfig(epochs=30, patience=6, lr=2e-3, precision="float32")


@contextmanager
def _seeded(seed: int, deterministic: bool) -> Iterator[None]:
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

    kind: Any
    settings: dict[str, Any]
    config: TrainConfig
    data: TrainingData
    parser: Parser
    seed: int = 0
    base: Pipeline | None = None
    tagger_data: TrainingData | None = None

    def identity(self) -> dict[str, Any]:
        described = {"arch": arch_name(self.kind), "seed": self.seed, "parser": self.parser.name}
        described |= {"data_hash": self.data.digest, "fine_tuned": self.base is not None}
        described |= {"base": [self.base.vocabulary.stamp, self.base.training.get("data_hash")]} if self.base else {}
        try:
            return json.loads(json.dumps(described | asdict(self.config) | self.settings))
        except TypeError as error:
            raise InputError(f"The settings can't be saved ({error}). Give numbers, strings and lists.") from error

    def claim(self, folder: Path, *, resume: bool, overwrite: bool) -> None:
        """Make `folder` the home of this run's checkpoints."""
        try:
            earlier = json.loads((folder / "run.json").read_bytes())
        except (OSError, ValueError):
            earlier = None
        identity = self.identity()
        if isinstance(earlier, dict) and any(folder.glob("*.safetensors")):
            differing = [key for key in earlier | identity if earlier.get(key) != identity.get(key)]
            if resume and not differing:
                return
            if not overwrite:
                cause = f"with another {differing[0]} ({earlier.get(differing[0])})" if differing else "like this one"
                raise InputError(
                    f"{folder.parent} holds an unfinished run {cause}. Repeat its command with --resume to "
                    "finish it, or pass --overwrite to start again."
                )
        shutil.rmtree(folder, ignore_errors=True)
        with atomic_file(folder / "run.json") as temporary:
            temporary.write_text(json.dumps(identity))

    def execute(
        self,
        team: Team,
        folder: Path | None = None,
        watch: Callable[[Analyzer], dict[str, float]] = lambda _: {},
    ) -> Analyzer:
        """Train, with checkpoints in `folder`. `watch` adds figures to each epoch's record, and selects nothing."""
        config, data = self.config, self.data
        with _seeded(self.seed, config.deterministic):
            if self.base is None:
                parts = new_parts(self.kind, self.settings, config, data, self.parser)
            else:
                parts = parts_from(self.base, config, data)
            model = Analyzer(parts, team.device, self.parser)
            again = self.parser if config.placeholder else None
            fit = store_of(*graded_contexts(data.fit, config.whole_words, again), parts.vocabulary).to(team.device)
            contexts, aspects = graded_contexts(data.val, config.whole_words, again)
            mine = slice(team.rank, None, team.size)
            val = store_of(contexts[mine], aspects[mine], parts.vocabulary).to(team.device)
            if team.leads:
                notice(
                    f"Training {parts.arch} on {len(fit):,} aspects, validating on {len(aspects):,}, on {team.device}"
                )

            task = classifier_task(parts.module, fit, val, team, partial(watch, model))
            trainer = Trainer(task, config, team, self.seed)
            with compiled_layers(parts.module, team.device, enabled=config.compile):
                history, selected = trainer.fit(folder), trainer.selected
            scores = {key: value for key, value in selected.items() if key.startswith("val_")}
            if config.calibrate:
                parts.temperature = best_temperature(*shared_logits(parts.module, val, team))
            if config.tagger and parts.tagger is not None:
                spans = self.tagger_data or data
                task = tagger_task(parts.tagger, spans.fit, spans.val)
                # Small data gets small batches, so that an epoch has enough steps to be judged by.
                size = min(max(len(task.lengths) // 25, 4), TAGGER_CONFIG.batch_size)
                tagging = replace(TAGGER_CONFIG, epochs=min(TAGGER_CONFIG.epochs, 5 * config.epochs), batch_size=size)
                trainer = Trainer(task, tagging, team, self.seed)
                history = history + trainer.fit(folder, history)
                scores[task.score] = trainer.selected[task.score]

        parts.training = self.identity() | {
            "data": data.credits,
            "epoch": selected["epoch"],
            "validation": scores,
        }
        parts.training |= {"fit_aspects": len(fit), "val_aspects": len(aspects)}
        parts.card, parts.metrics = model_card(parts), metrics_log(history)
        return model

    def finish(self, out: Path | None, device: str | torch.device, *, resume: bool, overwrite: bool) -> Analyzer:
        """Train and save, on as many ranks as `torchrun` started."""
        if out is not None and resume and is_model(out) and not (out / RUN).exists():
            parts = load_pipeline(out, self.kind)
            if self.identity().items() <= parts.training.items():
                notice(f"{out} is already finished")
                return Analyzer(parts, device, self.parser)
        with joined(choose_device(device)) as team:
            if out is not None and team.leads:
                check_destination(out, overwrite=overwrite or (resume and (out / RUN).exists()))
                self.claim(out / RUN, resume=resume, overwrite=overwrite)
            model = self.execute(team, out and out / RUN)
            if out is not None and team.leads:
                save_pipeline(model.pipeline, out)
                notice(f"Saved epoch {model.pipeline.training['epoch']}, the best on validation data, in {out}")
            team.gather(None)
        return model


def split_options(keywords: dict[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """The keywords that say how to read a file, and the rest."""
    names = {field.name for field in fields(ReadOptions)}
    options = ReadOptions.of({key: value for key, value in keywords.items() if key in names})
    return options, {key: value for key, value in keywords.items() if key not in names}


def check_run(out: Path | None, seed: int, *, resume: bool, overwrite: bool) -> None:
    """Refuse what can be refused before any data is read."""
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    if out is None and resume:
        raise InputError("There is nothing to resume without a folder. Give the same `out` as before.")
    if out is not None:
        check_destination(out, overwrite=overwrite or resume)
        check_output(out.resolve().with_name(out.resolve().name + ".probe"))


def train(
    data: Data,
    arch: str | type[nn.Module] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    preset: str | None = None,
    parser: Any = None,
    device: str | torch.device = "auto",
    validation: Data | None = None,
    from_: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Analyzer:
    """Train a model, keep the epoch that validates best, and return it.

    Args:
        data: A dataset's name or a file, or a list of them.
        arch: ``repwalk`` (the default), ``sagcn``, ``pair``, or your own module class.
        out: The folder to save in. Without one, nothing is written.
        seed: On a CPU, the same seed and thread count give the same weights.
        preset: ``small`` uses a transformer that trains in minutes without a GPU.
        parser: A spaCy pipeline, by name or by folder.
        device: ``auto`` takes a CUDA GPU if there is one.
        validation: Data to select on, in place of a tenth of the training sentences.
        from_: A model to fine-tune: its folder, or ``bundled``.
        resume: Go on from the last finished epoch in `out`.
        overwrite: Replace a model that `out` already holds.
        **settings: `epochs`, `encoder`, `vectors`, `tagger` and the other keys of `docs/training.md`, and
            the options of `docs/formats.md`.
    """
    folder = None if out is None else Path(out).expanduser()
    check_run(folder, seed, resume=resume, overwrite=overwrite)
    choose_device(device)
    options, settings = split_options(settings)
    base = None
    if from_ is None:
        kind = module_class(arch or "repwalk")
        config, model_settings = resolve(kind, preset, settings)
    else:
        bundled = str(from_) == "bundled" and not is_model(Path("bundled"))
        base = load_pipeline(locate(None if bundled else from_), arch if isinstance(arch, type) else None)
        kind = type(base.module)
        inherited: dict[str, Any] = {"whole_words": base.whole_words, "placeholder": base.placeholder}
        inherited |= {} if has_transformer(base.module) else {"batch_size": 16, "lr": 1e-3}
        config, model_settings = resolve(kind, preset, base.settings | inherited | settings)
        changed = [key for key, value in model_settings.items() if base.settings.get(key) != value]
        if changed or (arch is not None and module_class(arch) is not kind):
            raise InputError(
                f"A fine-tuned model keeps its {changed[0] if changed else 'arch'}. Leave that out, or --from."
            )
    pipeline = Parser(parser if parser is not None else base.parser["name"] if base else DEFAULT_PARSER)
    examples = training_data(
        Loader(pipeline, options, config.release), data, validation, base.vocabulary.labels if base else ()
    )
    if base is None:
        config, model_settings = resolve(kind, preset, settings, examples.size)
    run = Run(kind, model_settings, config, examples, pipeline, seed, base)
    return run.finish(folder, device, resume=resume, overwrite=overwrite)
