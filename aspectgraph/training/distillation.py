"""`distill`: a RepWalk student that learns a teacher's probabilities."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectgraph.cache import cached_json, entry_for
from aspectgraph.datasets.corpus import learnable_contexts, parse_of, with_parses
from aspectgraph.datasets.labels import label_names
from aspectgraph.datasets.splits import all_keys, sentence_key
from aspectgraph.environment import cache_root
from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Aspect, Example, Parse, Span
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.graph_engine import find_targets
from aspectgraph.inference.requests import Query
from aspectgraph.models.execution import autocast, logits_of
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.pipeline.folder import Maker, fingerprint
from aspectgraph.pipeline.hub import locate
from aspectgraph.progress import notice, progress_bar
from aspectgraph.reviews.inputs import opened
from aspectgraph.tables.options import ReadOptions
from aspectgraph.training.data import DataSource, Loader, TrainingData, is_named, sources_of, training_data
from aspectgraph.training.distributed import own_device
from aspectgraph.training.prebuilt import is_dataset
from aspectgraph.training.run import Run
from aspectgraph.training.settings import resolve
from aspectgraph.training.train import checked_folder, split_options

_CHUNK = 1000


@dataclass(frozen=True)
class Teacher:
    """All that distillation needs of a teacher.

    Attributes:
        labels: Its labels, in the order of its probabilities.
        identity: Changes whenever its answers would.
        ask: The probabilities of each learnable aspect of these parsed examples.
        find: The spans of the aspects in each sentence.
    """

    labels: list[str]
    identity: object
    ask: Callable[[Sequence[Example]], list[list[float]]]
    find: Callable[[Sequence[Parse]], list[list[Span]]]


def unlabelled(span: Span) -> Aspect:
    """An aspect that awaits the teacher. Its stand-in probabilities make it count as learnable."""
    return Aspect(span, probabilities=(1.0,))


def tagged_sentences(texts: Sequence[str], teacher: Teacher, parser: Parser, held: set[str]) -> list[Example]:
    """The distinct sentences of `texts` in which the tagger finds an aspect, less those whose key is `held`."""
    seen, examples = set(held), []
    folder = cache_root() / "datasets" / "files" / "processed"
    with progress_bar("Finding aspects", len(texts), "reviews") as advance:
        for start in range(0, len(texts), _CHUNK):
            chunk, sentences = texts[start : start + _CHUNK], []
            reviews = with_parses([Example(text) for text in chunk if sentence_key(text) not in held], parser, folder)
            for parse in map(parse_of, reviews):
                for sentence in (parse.cut(*bounds) for bounds in passages_of(parse)):
                    if (key := sentence_key(sentence.text)) not in seen:
                        seen.add(key)
                        sentences.append(sentence)
            for sentence, spans in zip(sentences, teacher.find(sentences), strict=True):
                if spans:
                    examples.append(Example(sentence.text, tuple(map(unlabelled, spans)), sentence))
            advance(len(chunk))
    return examples


def _kept_or_asked(teacher: Teacher, examples: Sequence[Example]) -> list[list[float]]:
    asked = [(e.text, [a.span for a in e.aspects if a.is_learnable]) for e in examples]
    shape = sum(len(spans) for _, spans in asked), len(teacher.labels)
    entry = entry_for(cache_root() / "teachers", [teacher.identity, asked])
    return cached_json(
        entry, partial(teacher.ask, examples), lambda rows: np.array(rows, float).reshape(shape).tolist()
    )


def taught(teacher: Teacher, examples: Sequence[Example], gold_weight: float = 0) -> list[Example]:
    """The examples with the teacher's probabilities, into which a true label is mixed where there is one."""
    result, labels = [], teacher.labels

    def blended(aspect: Aspect, shares: list[float]) -> Aspect:
        weight = gold_weight * aspect.is_graded
        mixed = ((1 - weight) * p + weight * (name == aspect.label) for name, p in zip(labels, shares, strict=True))
        return replace(aspect, probabilities=tuple(mixed))

    with progress_bar("Asking the teacher", len(examples), "sentences") as advance:
        for start in range(0, len(examples), _CHUNK):
            chunk = examples[start : start + _CHUNK]
            answers = iter(_kept_or_asked(teacher, chunk))
            for example in chunk:
                aspects = tuple(blended(a, next(answers)) if a.is_learnable else a for a in example.aspects)
                result.append(replace(example, aspects=aspects))
            advance(len(chunk))
    return result


Files = str | PathLike[str] | Sequence[str | PathLike[str]]


def read_reviews(files: Iterable[str], options: ReadOptions) -> list[str]:
    texts: dict[str, None] = {}
    for file in files:
        with opened(file, replace(options, aspect_column="none", start_column=None, end_column=None)) as data:
            requests = [request for chunk in data.chunks(Query()) for request in chunk]
        if bad := [request.error for request in requests if request.error]:
            notice(f"{file}: skipped {len(bad)} bad rows. The first: {bad[0]}")
        texts |= dict.fromkeys(request.text for request in requests if request.text.strip())
    return list(texts)


def teacher_of(model: Analyzer, folder: Path) -> Teacher:
    """The model that was loaded from `folder`, as functions."""
    pipeline, parser = model.pipeline, model.predictor.parser

    def ask(examples: Sequence[Example]) -> list[list[float]]:
        contexts, _ = learnable_contexts(examples, pipeline.whole_words, parser if pipeline.placeholder else None)
        if not contexts:
            return []
        with autocast(pipeline.module, model.device, "auto"):
            logits = logits_of(pipeline.module, pipeline.graphs(GraphStore(contexts, pipeline.vocabulary)))
        return pipeline.calibrated(logits).double().round(decimals=5).tolist()

    identity = [fingerprint(folder), parser.identity]
    return Teacher(model.labels, identity, ask, lambda parses: find_targets(model.predictor.tagger(), parses)[0])


def student_run(
    data: DataSource,
    model: Analyzer,
    teacher: str | PathLike[str],
    reviews: Files,
    gold_weight: float,
    seed: int,
    validation: DataSource | None,
    settings: dict[str, Any],
) -> Run:
    """Every stage before the student's own training."""
    if is_dataset(data):
        raise InputError("The teacher reads texts. Give a dataset's name, a file or a DataFrame, not graphs.")
    options, settings = split_options(settings)
    config, _ = resolve(RepWalk, None, settings)
    # The student has no heads to parse with, so it learns on the trees of the parser that it will use.
    loader = Loader(
        Parser(model.pipeline.parser["name"]) if model.pipeline.heads else model.predictor.parser,
        options,
        config.release,
    )
    labelled = training_data(loader, data, validation, model.labels)
    if unknown := [name for name in label_names(labelled.fit + labelled.val) if name not in model.labels]:
        raise InputError(
            f"The data has the label {unknown[0]!r}, which the teacher lacks. Train a teacher on this data."
        )

    names = set(filter(is_named, [*sources_of(data), *model.pipeline.training.get("data", ())]))
    held = all_keys(loader.held_out(names) + labelled.val)
    held |= {sentence_key(example.text) for example in labelled.fit}
    files = [str(file) for file in ([reviews] if isinstance(reviews, str | PathLike) else reviews)]
    asked = teacher_of(model, locate(teacher))
    unlabelled = tagged_sentences(read_reviews(files, options), asked, loader.parser, held)
    fit = (labelled.fit if gold_weight == 1 else taught(asked, labelled.fit, gold_weight)) + taught(asked, unlabelled)

    credits = {f"the teacher's {name}": terms for name, terms in model.pipeline.training.get("data", {}).items()}
    credits |= {Path(file).name: "your own reviews, model-labelled by the tagger and the teacher" for file in files}
    taught_data = TrainingData(fit, labelled.val, labelled.credits | credits, model.labels)
    config, student_settings = resolve(RepWalk, None, settings, taught_data.size)
    return Run(RepWalk, student_settings, config, taught_data, loader.parser, seed, tagger_data=labelled)


def distill(
    data: DataSource,
    teacher: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    reviews: Files = (),
    teacher_arch: Maker | str | None = None,
    gold_weight: float = 0.5,
    seed: int = 0,
    device: str | torch.device = "auto",
    validation: DataSource | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Analyzer:
    """Train a RepWalk student on a teacher's probabilities, and return it.

    Args:
        data: Labelled data, as for `train` but not as graphs. Its validation part selects and calibrates.
        teacher: The teacher's folder, ``bundled``, ``bundled-fast`` or ``hf://owner/name``.
        out: The folder to save in.
        reviews: Files of unlabelled reviews. The teacher's tagger, or else the bundled one, finds their aspects.
        teacher_arch: The teacher's class, if it is your own, as for `load`.
        gold_weight: The true label's share of the target, where there is one.
        seed: As for `train`, like `device`, `validation`, `resume` and `overwrite`.
        **settings: The student's settings, and how to read the files.
    """
    folder, device = checked_folder(out, seed, resume=resume, overwrite=overwrite), own_device(device)
    if not 0 <= gold_weight <= 1:
        raise InputError(f"The gold weight is {gold_weight}. Give a share from 0 to 1.")
    if folder is not None and folder.resolve() == locate(teacher).resolve():
        raise InputError(f"{folder} is the teacher's own folder. Give the student another.")
    model = load(teacher, device=device, arch=teacher_arch)
    model.predictor.check_parser()
    run = student_run(data, model, teacher, reviews, gold_weight, seed, validation, settings)
    return Analyzer(run.finish(folder, device, resume=resume, overwrite=overwrite), device, run.parser)
