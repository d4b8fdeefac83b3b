"""From the DATA of a command to parsed examples."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from aspectgraph.datasets.catalog import CATALOG, load_split
from aspectgraph.datasets.corpus import with_parses
from aspectgraph.datasets.labels import unify_labels
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.reading import examples_of
from aspectgraph.datasets.source import Source
from aspectgraph.datasets.splits import hold_out, sentence_hash, sentence_key
from aspectgraph.environment import cache_root
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.progress import notice

Data = str | PathLike[str] | Sequence[str | PathLike[str]]


def sources_of(data: Data) -> list[str]:
    """Names and files. Names may also be joined by commas or plus signs."""
    sources = []
    for item in map(str, [data] if isinstance(data, str | PathLike) else data):
        parts = [item] if Path(item).is_file() else item.replace("+", ",").split(",")
        for part in parts:
            if part.lower() not in CATALOG and not Path(part).is_file():
                raise InputError(f"{part} is neither a file nor a dataset. The datasets are: {', '.join(CATALOG)}.")
            sources.append(part if Path(part).is_file() else part.lower())
    if not sources:
        raise InputError("No data was given. Name a dataset or a file.")
    return list(dict.fromkeys(sources))


def has_grades(examples: Iterable[Example]) -> bool:
    return any(aspect.is_graded for example in examples for aspect in example.aspects)


@dataclass
class Loader:
    """Reads and parses splits, with the command line's cache as the root."""

    parser: Parser
    options: ReadOptions = field(default_factory=ReadOptions)
    release: str | None = None

    def read(self, source: str, split: str) -> list[Example]:
        """A split of a named dataset, or the whole of a file."""
        if source in CATALOG:
            release = self.release if CATALOG[source].releases else None
            return load_split(cache_root() / "datasets", source, split, release)
        examples = examples_of(Source(Path(source), self.options))
        if not has_grades(examples):
            raise InputError(
                f"{source} has no labelled aspects. It needs a text, an aspect and a label column; "
                "name them with --text-column, --aspect-column and --label-column."
            )
        return examples

    def parsed(self, source: str, split: str) -> list[Example]:
        folder = cache_root() / "datasets" / (source if source in CATALOG else "files") / "processed"
        return with_parses(self.read(source, split), self.parser, folder)

    def held_out(self, names: Iterable[str]) -> list[Example]:
        """These datasets' validation and test splits."""
        splits = [(name, split) for name in names for split in ("val", "test") if split in CATALOG[name].splits]
        return [example for name, split in splits for example in self.read(name, split)]


@dataclass
class TrainingData:
    """Parsed examples, and each source's credit. `labels` fixes the classes, as a teacher's probabilities need."""

    fit: list[Example]
    val: list[Example]
    credits: dict[str, str]
    labels: list[str] | None = None

    @property
    def size(self) -> int:
        return sum(aspect.is_learnable for example in self.fit for aspect in example.aspects)

    @property
    def digest(self) -> str:
        return digest_of(self.fit + self.val)


def digest_of(examples: Iterable[Example]) -> str:
    rows = [(e.text, [(a.span, a.label, a.probabilities) for a in e.aspects]) for e in examples]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


def _split_file(source: str, examples: list[Example]) -> tuple[list[Example], list[Example]]:
    fit, val = hold_out(examples)
    if has_grades(fit) and has_grades(val):
        return fit, val
    # So few sentences that the hash left one side empty: the one with the lowest hash validates.
    hashes = {sentence_hash(example.text) for example in examples if has_grades([example])}
    if len(hashes) < 2:
        raise InputError(f"{source} has only one labelled sentence. Training needs two at the very least.")
    lowest = min(hashes)
    return [e for e in examples if sentence_hash(e.text) != lowest], [
        e for e in examples if sentence_hash(e.text) == lowest
    ]


def training_data(
    loader: Loader, data: Data, validation: Data | None = None, labels: Iterable[str] = ()
) -> TrainingData:
    """With several sources, a sentence that validates or tests any of them is not fitted in any."""
    sources = sources_of(data)
    fit: list[Example] = []
    val = [
        example for source in (sources_of(validation) if validation else []) for example in loader.parsed(source, "val")
    ]
    for source in sources:
        if source not in CATALOG:
            examples = loader.parsed(source, "train")
            own_fit, own_val = (examples, []) if validation else _split_file(source, examples)
        elif "fit" not in CATALOG[source].splits:
            raise InputError(f"{source} has no training split. Train on another set, and evaluate on this one.")
        else:
            own_fit, own_val = (
                loader.parsed(source, "fit"),
                [] if validation else loader.parsed(source, "val"),
            )
        fit, val = fit + own_fit, val + own_val
    if len(sources) > 1 or validation:
        named = [source for source in sources if source in CATALOG]
        held = {sentence_key(example.text) for example in loader.held_out(named) + val}
        kept = [example for example in fit if sentence_key(example.text) not in held]
        if len(kept) < len(fit):
            notice(f"Left out {len(fit) - len(kept)} training sentences that are in a validation or test split.")
        fit = kept
    if not has_grades(fit):
        raise InputError("Every training sentence is also in the validation data. Give other validation data.")
    both = unify_labels(fit + val, labels)
    credits = {
        (s if s in CATALOG else Path(s).name): CATALOG[s].credit if s in CATALOG else "your own file" for s in sources
    }
    return TrainingData(both[: len(fit)], both[len(fit) :], credits)
