"""`compare`: datasets by architectures by seeds, in one table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas
import torch
from torch import nn

from aspectgraph.datasets.splits import sentence_hash, sentence_key
from aspectgraph.errors import InputError
from aspectgraph.evaluation.scorer import in_labels
from aspectgraph.evaluation.summary import TABLES, summary
from aspectgraph.evaluation.trials import Ledger, Trial
from aspectgraph.graphs.examples import Example
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.registry import module_class, with_defaults
from aspectgraph.pipeline.folder import RUN
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, check_output
from aspectgraph.training.checkpoint import Record
from aspectgraph.training.data import DataSource, Loader, has_grades, is_named, sources_of, title_of
from aspectgraph.training.distributed import own_device
from aspectgraph.training.prebuilt import is_dataset
from aspectgraph.training.run import Run
from aspectgraph.training.settings import setting_names
from aspectgraph.training.start import labels_of
from aspectgraph.training.train import checked_folder, plan_run, split_options

_TABLED = ".compared"  # Lists the runs of the last call, which the tables are about.
Arch = str | type[nn.Module]
Archs = Arch | Sequence[Arch] | Mapping[str, Arch | Mapping[str, Any]]


def _numbered(names: Sequence[str]) -> list[str]:
    return [name if name not in names[:i] else f"{name} ({names[:i].count(name) + 1})" for i, name in enumerate(names)]


def _datasets(data: DataSource) -> dict[str, DataSource]:
    """Each dataset by its title. Commas part names, and plus signs join them."""
    found: list[Any] = []
    for item in data if isinstance(data, list | tuple) and not is_dataset(data) else [data]:
        found += item.split(",") if isinstance(item, str) and not Path(item).is_file() else [item]
    titles = ["+".join(map(title_of, sources_of(item))) for item in found or [[]]]
    return dict(zip(_numbered(titles), found, strict=True))


def _settings_of(shared: Mapping[str, Any], own: Mapping[str, Any]) -> set[str]:
    """The settings that apply to one architecture, with the encoder that it will get."""
    kind, given = module_class(own.get("arch", "repwalk")), {**shared, **own}
    if not issubclass(kind, AspectClassifier):
        return set(setting_names(kind))
    return set(setting_names(kind)) - set(kind._unused_settings(with_defaults(kind, given.get("preset"), given)))


def _contenders(archs: Archs, shared: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each architecture's keywords for `train`. A shared setting goes to those that have it."""
    if not isinstance(archs, Mapping):
        listed = [name.strip() for name in archs.split(",")] if isinstance(archs, str) else archs
        kinds = list(listed) if isinstance(listed, Sequence) else [listed]
        archs = dict(
            zip(
                _numbered([getattr(kind, "__name__", str(kind).rpartition(":")[2]) for kind in kinds]),
                kinds,
                strict=True,
            )
        )
    if not archs:
        raise InputError("No architecture was given. Name at least one, such as repwalk.")
    own = {str(name): dict(value) if isinstance(value, Mapping) else {"arch": value} for name, value in archs.items()}
    known = {name: _settings_of(shared, keywords) for name, keywords in own.items()}
    for name, keywords in own.items():
        others = [key for key in shared if key not in known[name] and any(key in names for names in known.values())]
        if others:
            notice(f"{name} has no `{others[0]}=`, so it runs without.")
        own[name] = {key: value for key, value in shared.items() if key not in others} | keywords
    return own


def _with_test(run: Run, data: DataSource, test: DataSource | None, loader: Loader) -> tuple[Run, list[Example]]:
    """The test examples, and the run without their sentences."""
    fit, val, sources = run.data.fit, run.data.val, sources_of(data if test is None else test)
    if test is None and not all(map(is_named, sources)):
        # Of the ten remainders, 0 validates.
        examples = [example for example in fit if sentence_hash(example.text) % 10 in (1, 2)]
    else:
        examples = [example for source in sources for example in loader.parsed(source, "test")]
    if test is not None or not all(map(is_named, sources)):
        held = {sentence_key(example.text) for example in examples}
        fit, val = ([example for example in part if sentence_key(example.text) not in held] for part in (fit, val))
    title = title_of(sources[0])
    if not all(map(has_grades, (fit, val, examples) if run.data.val else (fit, examples))):
        raise InputError(f"{title} leaves nothing to train, validate or test on. Add rows, or give another `test=`.")
    labels = labels_of(run.data)
    # A base model may know labels that the data lacks.
    known = run.base.vocabulary.label_names if run.base and set(labels) <= set(run.base.vocabulary.labels) else labels
    return replace(run, data=replace(run.data, fit=fit, val=val, labels=labels)), in_labels(examples, known, title)


def plan_trial(
    title: str, name: str, data: DataSource, test: DataSource | None = None, best_on_test: bool = False, **keywords: Any
) -> Trial:
    """The keywords are those of `train`."""
    run = plan_run(data, **keywords)
    ids = run.data.prebuilt.vocabulary if run.data.prebuilt else keywords.get("vocabulary")
    loader = Loader(run.parser, split_options(keywords)[0], run.config.release, ids)
    return Trial(title, name, *_with_test(run, data, test, loader), best_on_test)


def _record(trial: Trial, seed: int, device: torch.device, folder: Path) -> Record:
    return trial.perform(seed, device, folder)[0]


def _check_tables(folder: Path, ledger: Ledger, runs: Sequence[str]) -> None:
    """Refuse a folder whose tables show a run that this call's would lack. A call may repeat or extend the last."""
    listed = folder / _TABLED
    earlier = listed.read_text().split() if listed.exists() else ledger.rows()
    if any((folder / f"comparison.{suffix}").exists() for suffix in TABLES) and not set(earlier) <= set(runs):
        raise InputError(
            f"{folder} holds a comparison of other models, data, settings or seeds, whose tables would be lost. "
            "Give another `out=`, add to the earlier call, or pass `overwrite=True`."
        )


def compare(
    data: DataSource,
    archs: Archs,
    *,
    seeds: int = 5,
    out: str | PathLike[str] | None = None,
    test: DataSource | None = None,
    best_on_test: bool = False,
    seed: int = 0,
    device: str | torch.device = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> pandas.DataFrame:
    """Train each architecture on each dataset under several seeds, select on validation data, and score on test data.

    Args:
        data: What `train` takes, or a list of such. Each is a dataset of its own.
        archs: Names and your own classes; or a mapping from a row's name to one, or to keywords for `train`.
            The others are tested against the first.
        seeds: The number of runs of each.
        out: A folder for the runs' results and the tables. A repeated call does only what is missing there.
        test: The test data. The default is a named dataset's own, and a fifth of the sentences of any other.
        best_on_test: Also give the best test accuracy of any epoch, which is optimistic, as some papers do.
        seed: The first seed.
        device: As for `train`.
        overwrite: Do the runs that `out` holds again.
        **settings: Other keywords of `train`, such as `preset`, `validation`, `pre_transform` or `epochs`.

    Returns:
        A row for each dataset and architecture; `docs/compare.md` describes the columns.
    """
    if not isinstance(seeds, int) or seeds < 1:
        raise InputError(f"`seeds=` is {seeds!r}. Give a whole number, 1 or more.")
    checked_folder(None, seed, resume=False, overwrite=False)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()) if out is None else out).expanduser()
        ledger, place = Ledger(folder / "runs.jsonl", folder / RUN), own_device(device)
        check_output(ledger.path)
        for suffix in TABLES:  # The tables are ours only beside our table of runs.
            check_output(folder / f"comparison.{suffix}", overwrite=overwrite or ledger.path.exists())
        # All are planned first, so that a mistake shows before hours of training.
        contenders = _contenders(archs, settings).items()
        trials = [
            plan_trial(title, name, one, test, best_on_test, **keywords)
            for title, one in _datasets(data).items()
            for name, keywords in contenders
        ]
        numbers, keys = range(seed, seed + seeds), [trial.key() for trial in trials]
        # Seed by seed, so that a stopped call has treated all alike.
        jobs = [
            (f"{key}-{n}", f"{trial.arch} on {trial.data}, seed {n}", partial(_record, trial, n, place))
            for n in numbers
            for key, trial in zip(keys, trials, strict=True)
        ]
        runs = [key for key, _, _ in jobs]
        if overwrite:
            ledger.update(dict.fromkeys(runs))
        else:
            _check_tables(folder, ledger, runs)
        with atomic_file(folder / _TABLED) as temporary:
            temporary.write_text("\n".join(runs))
        ledger.complete(jobs)
        rows = ledger.rows()
        table = summary(
            rows[f"{key}-{n}"] | {"data": trial.data, "arch": trial.arch}
            for key, trial in zip(keys, trials, strict=True)
            for n in numbers
        )
        for suffix, render in TABLES.items():
            with atomic_file(folder / f"comparison.{suffix}") as temporary:
                temporary.write_text(render(table) + "\n", encoding="utf-8")
    return table
