"""`distill`: a RepWalk student that learns a teacher's probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectgraph.cache import cached_json, entry_for, private_cache
from aspectgraph.datasets.corpus import learnable_contexts, parse_of, with_parses
from aspectgraph.datasets.labels import label_names
from aspectgraph.datasets.readers import table_of
from aspectgraph.datasets.splits import all_keys, sentence_key
from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Aspect, Example
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.graph_engine import find_targets
from aspectgraph.models.execution import autocast, logits_of
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.pipeline.folder import Maker, fingerprint
from aspectgraph.pipeline.hub import locate
from aspectgraph.progress import notice, progress_bar
from aspectgraph.tables.folders import sources_named
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.readers import find_columns
from aspectgraph.training.data import DataSource, Loader, TrainingData, is_named, sources_of, training_data
from aspectgraph.training.distributed import own_device
from aspectgraph.training.prebuilt import is_dataset
from aspectgraph.training.run import Run
from aspectgraph.training.settings import resolve
from aspectgraph.training.train import checked_folder, split_options

_CHUNK = 1000


Files = str | PathLike[str] | Sequence[str | PathLike[str]]


def _read_reviews(files: Iterable[str], options: ReadOptions) -> list[str]:
    """The distinct texts."""
    options = replace(options, aspect_column="none", start_column=None, end_column=None)
    texts = []
    for file in files:
        bad = []
        with sources_named(file, options) as sources:
            for source, _ in sources:
                columns = find_columns(source, table := table_of(source), labelled=False)
                for row in table.rows():
                    try:
                        if row.problem:
                            raise InputError(row.problem)
                        texts.append(columns.text_of(row.cells))
                    except InputError as error:
                        bad.append(error)
        if bad:
            notice(f"{file}: skipped {len(bad)} bad rows. The first: {bad[0]}")
    return [text for text in dict.fromkeys(texts) if text.strip()]


def _tagged_sentences(texts: Sequence[str], teacher: Analyzer, parser: Parser, held: set[str]) -> list[Example]:
    """The distinct sentences of `texts` in which the tagger finds an aspect, less those whose key is `held`."""
    seen, examples = set(held), []
    folder = private_cache()
    with progress_bar("Finding aspects", len(texts), "reviews") as advance:
        for start in range(0, len(texts), _CHUNK):
            chunk, sentences = texts[start : start + _CHUNK], []
            reviews = with_parses([Example(text) for text in chunk if sentence_key(text) not in held], parser, folder)
            for parse in map(parse_of, reviews):
                for sentence in (parse.cut(*bounds) for bounds in passages_of(parse)):
                    if (key := sentence_key(sentence.text)) not in seen:
                        seen.add(key)
                        sentences.append(sentence)
            for sentence, spans in zip(sentences, find_targets(teacher.predictor.tagger(), sentences)[0], strict=True):
                if spans:
                    # The stand-in probabilities make an aspect count as learnable until the teacher is asked.
                    aspects = tuple(Aspect(span, probabilities=(1.0,)) for span in spans)
                    examples.append(Example(sentence.text, aspects, sentence))
            advance(len(chunk))
    return examples


def _probabilities(teacher: Analyzer, identity: object, examples: Sequence[Example]) -> list[list[float]]:
    """The teacher's answer to each learnable aspect. It is cached under `identity`, which changes with the teacher."""
    pipeline, parser = teacher.pipeline, teacher.predictor.parser
    asked = [(e.text, [a.span for a in e.aspects if a.is_learnable]) for e in examples]
    shape = sum(len(spans) for _, spans in asked), len(teacher.labels)

    def ask() -> list[list[float]]:
        contexts, _ = learnable_contexts(examples, pipeline.whole_words, parser if pipeline.placeholder else None)
        if not contexts:
            return []
        with autocast(pipeline.module, teacher.device, "auto"):
            logits = logits_of(pipeline.module, pipeline.graphs(GraphStore(contexts, pipeline.vocabulary)))
        return pipeline.calibrated(logits).double().round(decimals=5).tolist()

    entry = entry_for(private_cache(), [identity, asked])
    return cached_json(entry, ask, lambda rows: np.array(rows, float).reshape(shape).tolist())


def _taught(teacher: Analyzer, identity: object, examples: Sequence[Example], gold_weight: float) -> list[Example]:
    """The examples with the teacher's probabilities, into which a true label is mixed where there is one."""
    result, labels = [], teacher.labels

    def blended(aspect: Aspect, shares: list[float]) -> Aspect:
        weight = gold_weight * aspect.is_graded
        mixed = ((1 - weight) * p + weight * (name == aspect.label) for name, p in zip(labels, shares, strict=True))
        return replace(aspect, probabilities=tuple(mixed))

    with progress_bar("Asking the teacher", len(examples), "sentences") as advance:
        for start in range(0, len(examples), _CHUNK):
            chunk = examples[start : start + _CHUNK]
            answers = iter(_probabilities(teacher, identity, chunk))
            for example in chunk:
                aspects = tuple(blended(a, next(answers)) if a.is_learnable else a for a in example.aspects)
                result.append(replace(example, aspects=aspects))
            advance(len(chunk))
    return result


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
    folder = checked_folder(out, seed, resume=resume, overwrite=overwrite, model=teacher)
    device = own_device(device)
    if not 0 <= gold_weight <= 1:
        raise InputError(f"The gold weight is {gold_weight}. Give a share from 0 to 1.")
    model = load(teacher, device=device, arch=teacher_arch)
    model.predictor.check_parser()
    if is_dataset(data):
        raise InputError("The teacher reads texts. Give a dataset's name, a file or a DataFrame, not graphs.")
    options, settings = split_options(settings)
    # The student learns on the trees of the spaCy pipeline that it will use, even if its teacher parses by itself.
    parser, sources = Parser(model.pipeline.parser["name"]), model.pipeline.training.get("data", {})
    config = resolve(RepWalk, None, settings)[0]
    loader = Loader(parser, options, config.release, learner=model.labels)
    labelled = training_data(loader, data, validation, model.labels, config.fit_all)
    if unknown := [name for name in label_names(labelled.fit + labelled.val) if name not in model.labels]:
        raise InputError(
            f"The data has the label {unknown[0]!r}, which the teacher lacks. Train a teacher on this data."
        )

    held = all_keys(loader.held_out(set(filter(is_named, [*sources_of(data), *sources]))) + labelled.val)
    held |= {sentence_key(example.text) for example in labelled.fit}
    files = [str(file) for file in ([reviews] if isinstance(reviews, str | PathLike) else reviews)]
    unlabelled = _tagged_sentences(_read_reviews(files, options), model, parser, held)
    taught = partial(_taught, model, [fingerprint(locate(teacher)), model.predictor.parser.identity])
    fit = (labelled.fit if gold_weight == 1 else taught(labelled.fit, gold_weight)) + taught(unlabelled, 0)

    credits = {f"the teacher's {name}": terms for name, terms in sources.items()}
    credits |= {Path(file).name: "your own reviews, model-labelled by the tagger and the teacher" for file in files}
    taught_data = TrainingData(fit, labelled.val, labelled.credits | credits, model.labels)
    config, settings = resolve(RepWalk, None, settings, taught_data.size)
    run = Run(RepWalk, settings, config, taught_data, parser, seed, tagger_data=labelled)
    return Analyzer(run.train_and_save(folder, device, resume=resume, overwrite=overwrite), device, parser)
