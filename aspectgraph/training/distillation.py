"""`distill`: a RepWalk student that learns a teacher's probabilities."""

from os import PathLike
from pathlib import Path
from typing import Any

import torch

from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.datasets.labels import label_names
from aspectgraph.datasets.splits import all_keys, sentence_key
from aspectgraph.errors import InputError
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.pipeline.folder import fingerprint
from aspectgraph.pipeline.locating import locate
from aspectgraph.training.data import Data, Loader, TrainingData, sources_of, training_data
from aspectgraph.training.run import Run, check_run, split_options
from aspectgraph.training.settings import resolve
from aspectgraph.training.teaching import read_reviews, tagged_sentences, taught


def student_run(
    data: Data,
    teacher: str | PathLike[str],
    reviews: Data,
    gold_weight: float,
    seed: int,
    device: str | torch.device,
    validation: Data | None,
    settings: dict[str, Any],
) -> Run:
    """Every stage before the student's own training."""
    options, settings = split_options(settings)
    config, _ = resolve(RepWalk, None, settings)
    model = load(teacher, device=device)
    loader = Loader(model.predictor.parser, options, config.release)
    labelled = training_data(loader, data, validation, model.labels)
    if unknown := [name for name in label_names(labelled.fit + labelled.val) if name not in model.labels]:
        raise InputError(
            f"The data has the label {unknown[0]!r}, which the teacher lacks. Train a teacher on this data."
        )

    names = [name for name in {*sources_of(data), *model.pipeline.training.get("data", ())} if name in CATALOG]
    held = all_keys(loader.held_out(names) + labelled.val)
    held |= {sentence_key(example.text) for example in labelled.fit}
    files = [str(file) for file in ([reviews] if isinstance(reviews, str | PathLike) else reviews)]
    unlabelled = tagged_sentences(read_reviews(files, options), model, loader.parser, held)
    identity = fingerprint(locate(teacher))
    fit = labelled.fit if gold_weight == 1 else taught(model, identity, labelled.fit, gold_weight)
    fit = fit + taught(model, identity, unlabelled)

    credits = {f"the teacher's {name}": terms for name, terms in model.pipeline.training.get("data", {}).items()}
    credits |= {Path(file).name: "your own reviews, model-labelled by the tagger and the teacher" for file in files}
    lessons = TrainingData(fit, labelled.val, labelled.credits | credits, model.labels)
    config, student_settings = resolve(RepWalk, None, settings, lessons.size)
    return Run(RepWalk, student_settings, config, lessons, loader.parser, seed, tagger_data=labelled)


def distill(
    data: Data,
    teacher: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    reviews: Data = (),
    gold_weight: float = 0.5,
    seed: int = 0,
    device: str | torch.device = "auto",
    validation: Data | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Analyzer:
    """Train a RepWalk student on a teacher's probabilities, and return it.

    Args:
        data: Labelled data, as for `train`. Its validation part selects the student and calibrates it.
        teacher: The teacher's folder, or ``hf://owner/name``.
        out: The folder to save in.
        reviews: Files of unlabelled reviews. The teacher's tagger, or else the bundled one, finds their aspects.
        gold_weight: The true label's share of the target, where there is one.
        seed: As for `train`, like `device`, `validation`, `resume` and `overwrite`.
        **settings: The student's settings, and how to read the files.
    """
    folder = None if out is None else Path(out).expanduser()
    check_run(folder, seed, resume=resume, overwrite=overwrite)
    if not 0 <= gold_weight <= 1:
        raise InputError(f"The gold weight is {gold_weight}. Give a share from 0 to 1.")
    if folder is not None and folder.resolve() == Path(teacher).resolve():
        raise InputError(f"{folder} is the teacher's own folder. Give the student another.")
    run = student_run(data, teacher, reviews, gold_weight, seed, device, validation, settings)
    return run.finish(folder, device, resume=resume, overwrite=overwrite)
