"""From the data of a call (names, files, frames or a PyG dataset) to parsed examples."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from torch.utils.data import Dataset

from aspectgraph.cache import private_cache
from aspectgraph.datasets.catalog import CATALOG, load_split
from aspectgraph.datasets.corpus import with_parses
from aspectgraph.datasets.labels import unify_labels
from aspectgraph.datasets.readers import examples_of, examples_of_frame
from aspectgraph.datasets.splits import hold_out, sentence_hash, sentence_key
from aspectgraph.environment import cache_root
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parser import AnyParser, Parser
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.progress import notice
from aspectgraph.tables.answers import AnswerExample, is_correction
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source
from aspectgraph.training.prebuilt import GraphExample, examples_from_graphs, is_dataset

if TYPE_CHECKING:
    from pandas import DataFrame

Given = Union[str, PathLike[str], "DataFrame", Dataset]
DataSource = Given | Sequence[Given]


def _is_frame(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_named(source: object) -> bool:
    return isinstance(source, str) and source in CATALOG


def title_of(source: Given) -> str:
    """What a message or a model card calls a source."""
    if isinstance(source, str):
        return source if is_named(source) else Path(source).name
    return "DataFrame" if _is_frame(source) else type(source).__name__


def sources_of(data: DataSource) -> list[Any]:
    """Names, files and frames, or one dataset. Names may also be joined by commas or plus signs."""
    if is_dataset(data):
        return [data]
    names, frames = [], []
    for item in data if isinstance(data, list | tuple | set) else [data]:
        if _is_frame(item):
            frames.append(item)
        elif not isinstance(item, str | PathLike):
            raise InputError(
                f"A {type(item).__name__} can't be used here. Give names, files and DataFrames, or one PyG dataset."
            )
        else:
            for part in [str(item)] if Path(item).is_file() else str(item).replace("+", ",").split(","):
                if part.lower() not in CATALOG and not Path(part).is_file():
                    raise InputError(f"{part} is neither a file nor a dataset. The datasets are: {', '.join(CATALOG)}.")
                names.append(part if Path(part).is_file() else part.lower())
    if not names + frames:
        raise InputError("No data was given. Name a dataset or a file.")
    return [*dict.fromkeys(names), *frames]


def has_grades(examples: Iterable[Example]) -> bool:
    return any(aspect.is_graded for example in examples for aspect in example.aspects)


@dataclass
class Loader:
    """Reads and parses splits, with the command line's cache as the root."""

    parser: AnyParser
    options: ReadOptions = field(default_factory=ReadOptions)
    release: str | None = None
    # The ids of prebuilt graphs that don't carry their own.
    vocabulary: Vocabulary | None = None
    # If a model is to learn the data, the labels that it has. A mistyped label is then refused.
    learner: Sequence[str] | None = None

    def read(self, source: Any, split: str) -> list[Example]:
        """A split of a named dataset, or the whole of anything else."""
        if is_named(source):
            release = self.release if CATALOG[source].releases else None
            return load_split(cache_root() / "datasets", source, split, release)
        if is_dataset(source):
            return examples_from_graphs(source, self.vocabulary)
        is_file = isinstance(source, str)
        if is_file:
            examples = examples_of(Source(Path(source), self.options), self.learner)
        else:
            examples = examples_of_frame(source, self.options, self.learner)
        if not has_grades(examples):
            raise InputError(
                f"{source if is_file else 'The DataFrame'} has no labelled aspects. It needs a text, an aspect and a "
                "label column; name them with `text_column=`, `aspect_column=` and `label_column=`."
            )
        return examples

    def _check_language(self, name: str) -> None:
        entry, parser = CATALOG[name], self.parser
        if entry.language != "en" and isinstance(parser, Parser) and parser.description["language"] == "en":
            raise InputError(
                f"{name} is not in English, but the parser is. Give {entry.parser or 'one for its language'} as "
                "`parser=`, or use the model multilingual."
            )

    def parsed(self, source: Any, split: str) -> list[Example]:
        if is_named(source):
            self._check_language(source)
        folder = cache_root() / "datasets" / source / "processed" if is_named(source) else private_cache()
        examples = self.read(source, split)
        return examples if is_dataset(source) else with_parses(examples, self.parser, folder)

    def held_out(self, names: Iterable[str], splits: Sequence[str] = ("val", "test")) -> list[Example]:
        """These datasets' validation and test splits."""
        found = [(name, split) for name in names for split in splits if split in CATALOG[name].splits]
        return [example for name, split in found for example in self.read(name, split)]


@dataclass
class TrainingData:
    """Parsed examples, and each source's credit.

    `labels` fixes the classes, as a teacher's probabilities need. `is_public` says that no text is the user's own.
    """

    fit: list[Example]
    val: list[Example]
    credits: dict[str, str]
    labels: list[str] | None = None
    is_public: bool = False

    @property
    def size(self) -> int:
        return sum(aspect.is_learnable for example in self.fit for aspect in example.aspects)

    @property
    def prebuilt(self) -> GraphExample | None:
        """The first example to fit, if the data is a dataset of prebuilt graphs."""
        return next((example for example in self.fit[:1] if isinstance(example, GraphExample)), None)

    @property
    def digest(self) -> str:
        return digest_of(self.fit + self.val)


def digest_of(examples: Sequence[Example]) -> str:
    rows: list[object] = [(e.text, [(a.span, a.label, a.probabilities) for a in e.aspects]) for e in examples]
    rows += [example.checksum for example in examples if isinstance(example, GraphExample)]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


def _split(source: Given, examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """A tenth of the sentences validates: the usual one, or else the tenth with the lowest hashes.

    The usual one is too small in a few sentences, and in a named dataset's ``fit`` split, which has lost it already.
    """
    fit, val = hold_out(examples)
    hashes = sorted({sentence_hash(example.text) for example in examples if has_grades([example])})
    if has_grades(fit) and has_grades(val) and 30 * len({example.text for example in val}) >= len(hashes):
        return fit, val
    if len(hashes) < 2:
        raise InputError(f"{title_of(source)} has only one labelled sentence. Training needs two at the very least.")
    held = set(hashes[: max(len(hashes) // 10, 1)])
    val = [example for example in examples if sentence_hash(example.text) in held]
    return [example for example in examples if sentence_hash(example.text) not in held], val


def training_data(
    loader: Loader,
    data: DataSource,
    validation: DataSource | None = None,
    labels: Sequence[str] = (),
    fit_all: bool = False,
) -> TrainingData:
    """With several sources, a sentence that validates or tests any of them is not fitted in any.

    With `fit_all`, the sources' own validation rows are fitted too, so only `validation` validates.
    """
    sources = sources_of(data)
    given = (
        []
        if validation is None or (isinstance(validation, list | tuple) and not validation)
        else sources_of(validation)
    )
    fit: list[Example] = []
    val = [example for source in given for example in loader.parsed(source, "val")]
    for source in sources:
        if not is_named(source):
            examples = loader.parsed(source, "train")
            own_fit, own_val = (examples, []) if given or fit_all else _split(source, examples)
        elif "fit" not in CATALOG[source].splits:
            raise InputError(f"{source} has no training split. Train on another set, and evaluate on this one.")
        elif fit_all:
            own_fit, own_val = loader.parsed(source, "fit") + loader.parsed(source, "val"), []
        else:
            own_fit, own_val = loader.parsed(source, "fit"), [] if given else loader.parsed(source, "val")
        fit, val = fit + own_fit, val + own_val
    if len(sources) > 1 or given:
        held_out = loader.held_out(filter(is_named, sources), ("test",) if fit_all else ("val", "test"))
        held = {sentence_key(example.text) for example in held_out + val}
        kept = [example for example in fit if sentence_key(example.text) not in held]
        if len(kept) < len(fit):
            notice(f"Left out {len(fit) - len(kept)} training sentences that are in a validation or test split.")
        fit = kept
    if not has_grades(fit):
        raise InputError("Every training sentence is also in the validation data. Give other validation data.")
    both = unify_labels(fit + val, labels)
    credits = {title_of(s): CATALOG[s].credit if is_named(s) else "your own data" for s in sources}
    fit, val = both[: len(fit)], both[len(fit) :]
    if not (given or fit_all) and any(is_correction(example, labels) for example in both):
        # Held-out answers would be free to drift. So all are fitted, and those that were left check that they stay.
        fit += [example for example in val if isinstance(example, AnswerExample)]
        val = [example for example in val if not isinstance(example, AnswerExample)]
        val += [e for e in fit if isinstance(e, AnswerExample) and has_grades([e]) and not is_correction(e, labels)]
    return TrainingData(fit, val, credits, is_public=all(map(is_named, sources)))
