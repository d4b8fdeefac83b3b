"""`train`: from its arguments to a run. What can be refused is refused before any data is read."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parser import Parser, chosen_parser
from aspectgraph.graphs.pre_transforms import Transform, missing
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.inference.predictor import own_parser
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.registry import ARCHITECTURES, module_class
from aspectgraph.pipeline.folder import check_destination, load_pipeline
from aspectgraph.pipeline.hub import locate
from aspectgraph.progress import notice
from aspectgraph.storage import check_writable
from aspectgraph.tables.options import ReadOptions
from aspectgraph.training.data import DataSource, Loader, TrainingData, training_data
from aspectgraph.training.distributed import own_device
from aspectgraph.training.prebuilt import GraphExample, attribute_of, is_dataset
from aspectgraph.training.run import Run
from aspectgraph.training.settings import resolve
from aspectgraph.training.start import inherited_settings
from aspectgraph.training.trainer import OnEpoch


def split_options(keywords: Mapping[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """The keywords that say how to read a file, and the rest."""
    names = {field.name for field in fields(ReadOptions)}
    options = ReadOptions.of({key: value for key, value in keywords.items() if key in names})
    return options, {key: value for key, value in keywords.items() if key not in names}


def checked_folder(
    out: str | PathLike[str] | None,
    seed: int,
    *,
    resume: bool,
    overwrite: bool,
    model: str | PathLike[str] | None = None,
) -> Path | None:
    """The folder that a run may write. `model` is one that the run reads."""
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    if out is None:
        if resume:
            raise InputError("There is nothing to resume without a folder. Give the same `out=` as before.")
        return None
    folder = Path(out).expanduser()
    if model is not None and folder.exists() and (read := locate(model)).exists() and folder.samefile(read):
        raise InputError(f"{folder} holds the model that this run reads, which is never replaced. Give another `out=`.")
    check_destination(folder, overwrite=overwrite or resume)
    check_writable(folder)
    return folder


def parser_of(data: DataSource) -> Parser | None:
    """The parser that made a dataset's graphs, if the data is one and says so."""
    parser = attribute_of(data, "parser") if is_dataset(data) else None
    return parser if parser is None or isinstance(parser, Parser) else Parser(parser)


def _feature_size(data: TrainingData) -> int:
    """The width of `x`, which the training and the validation graphs must both have."""
    firsts = data.fit[:1] + data.val[:1]
    sizes = [one.dataset[one.position].num_node_features if isinstance(one, GraphExample) else 0 for one in firsts]
    if not sizes[0] or sizes[0] != sizes[-1]:
        raise InputError(
            '`encoder="features"` reads data.x, so it needs PyG datasets with x of one width, for training and for '
            "validation. Make them in Python, as in AspectSentiment(root, name, vectors=...)."
        )
    return sizes[0]


def plan_run(
    data: DataSource,
    arch: str | type[nn.Module] | None = None,
    *,
    seed: int = 0,
    preset: str | None = None,
    parser: Any = None,
    validation: DataSource | None = None,
    from_: str | PathLike[str] | None = None,
    transform: Transform | None = None,
    pre_transform: Transform | None = None,
    vocabulary: Vocabulary | None = None,
    **keywords: Any,
) -> Run:
    """The arguments are those of `aspectgraph.train`."""
    options, given = split_options(keywords)
    for name, function in {"transform": transform, "pre_transform": pre_transform}.items():
        if function is not None and not callable(function):
            raise InputError(f"`{name}=` takes one function of a graph. Join several with PyG's Compose.")
    pre_transform = pre_transform or attribute_of(data, "pre_transform")
    base = None
    if from_ is None:
        kind = module_class(arch or "repwalk")
        # The data gives the features' width later.
        config, settings = resolve(kind, preset, {"in_channels": 1} | given if _reads_x(given) else given)
        if issubclass(kind, AspectClassifier):
            kind._refuse_unused_settings(settings)
    else:
        base = load_pipeline(locate(from_), None if arch in (None, *ARCHITECTURES) else arch, pre_transform)
        kind = type(base.module)
        if module_class(arch or kind) is not kind:
            raise InputError("A fine-tuned model keeps its arch. Leave that out, or `from_=`.")
        config, settings = inherited_settings(base, preset, given)
    if config.tagger and (is_dataset(data) or is_dataset(validation)):
        raise InputError("`tagger=True` learns from whole texts. Give it a dataset's name, a file or a DataFrame.")

    reader = chosen_parser(parser) or parser_of(data) or (own_parser(base) if base else Parser())
    ids = vocabulary or attribute_of(data, "vocabulary") if is_dataset(data) else vocabulary
    labels = base.vocabulary.label_names if base else ids.label_names if ids else []
    loader = Loader(reader, options, config.release, ids or (base.vocabulary if base else None), labels)
    examples = training_data(loader, data, validation, labels, config.fit_all)
    if base is None:
        given = {"in_channels": _feature_size(examples)} | given if _reads_x(given) else given
        config, settings = resolve(kind, preset, given, examples.size)
    elif not config.tagger:
        notice("Fine-tuning teaches labels. To find new kinds of aspect terms too, pass `tagger=True`.")
    if pre_transform is None and examples.prebuilt and (applied := examples.prebuilt.pre_transformed_by):
        pre_transform = missing(applied)  # A plain list of graphs doesn't bring the function along.
    return Run(kind, settings, config, examples, reader, seed, base, transform=transform, pre_transform=pre_transform)


def _reads_x(settings: Mapping[str, object]) -> bool:
    return settings.get("encoder") == "features"


def train(
    data: DataSource,
    arch: str | type[nn.Module] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    preset: str | None = None,
    parser: Any = None,
    device: str | torch.device = "auto",
    validation: DataSource | None = None,
    from_: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    transform: Transform | None = None,
    pre_transform: Transform | None = None,
    on_epoch: OnEpoch | None = None,
    vocabulary: Vocabulary | None = None,
    **settings: Any,
) -> Analyzer:
    """Train a model, keep the epoch that validates best, and return it.

    Args:
        data: A dataset's name, a file or a DataFrame, or a list of them; or a PyG dataset of our graphs.
        arch: An architecture's name (``repwalk`` by default), or your own module class, or ``file.py:Class``.
        out: The folder to save in. Without one, nothing is written.
        seed: On a CPU, the same seed and thread count give the same weights.
        preset: ``small`` uses a transformer that trains in minutes without a GPU.
        parser: A spaCy pipeline, by name or by folder. The default for a PyG dataset is its own.
        device: ``auto`` takes a CUDA GPU if there is one.
        validation: Data to select on, in place of a tenth of the training sentences.
        from_: A model to fine-tune: its folder, or ``bundled``.
        resume: Go on from the last finished epoch in `out`.
        overwrite: Replace a model that `out` already holds.
        transform: Applied to each training graph, anew in each epoch.
        pre_transform: Applied once to every graph: of every split, and of raw text afterwards. The default for a PyG
            dataset is its own. `load` needs it too.
        on_epoch: Called after each epoch with its line of `metrics.jsonl`, as a dict.
        vocabulary: The ids of graphs that come without them, as a plain list does.
        **settings: `epochs`, `encoder`, `vectors`, `tagger` and the other keys of `docs/training.md`, and
            the options of `docs/formats.md`.
    """
    folder = checked_folder(out, seed, resume=resume, overwrite=overwrite, model=from_)
    device = own_device(device)
    run = plan_run(
        data,
        arch,
        seed=seed,
        preset=preset,
        parser=parser,
        validation=validation,
        from_=from_,
        transform=transform,
        pre_transform=pre_transform,
        vocabulary=vocabulary,
        **settings,
    )
    pipeline = run.train_and_save(folder, device, resume=resume, overwrite=overwrite, on_epoch=on_epoch)
    return Analyzer(pipeline, device, run.parser)
