"""Ids for words, tags, relations and labels."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse
from aspectgraph.graphs.trees import JOIN, REVERSED, reverse
from aspectgraph.storage import atomic_file

SENTIMENTS = ("negative", "neutral", "positive")
UNKNOWN = "<unk>"
EXT, EXT_ID = "ext", 2  # The relation from a word to its stop node.
FORMAT = 1
# Words that a saved vocabulary must not take from a private file.
# An e-mail address, a handle or a domain; or three digits or more, as in a postcode or part of a telephone number.
CONTACT = re.compile(r"\w[@＠]|[@＠]\w|\w\.[a-z]{2}|\d\D*+\d\D*+\d")


class Index:
    """A list of names that only ever grows, so that an id keeps its meaning. `index[name]` is the id."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names: list[str] = []
        self._ids: dict[str, int] = {}
        self._checksums = [0]
        self.extend(names)

    def extend(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._ids:
                self._ids[name] = len(self.names)
                self.names.append(name)
                entry = name.encode(errors="surrogatepass") + b"\0"
                self._checksums.append(zlib.crc32(entry, self._checksums[-1]))

    def ids(self, names: Iterable[str]) -> list[int]:
        """Each name's id; 0, the unknown, for a name that is not here."""
        find = self._ids.get
        return [find(name, 0) for name in names]

    def stamp(self, size: int) -> str:
        """The count and the checksum of the first `size` names."""
        return f"{size}:{self._checksums[size]:x}" if size <= len(self) else ""

    def __getitem__(self, name: str) -> int:
        return self._ids.get(name, 0)

    def __contains__(self, name: object) -> bool:
        return name in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Vocabulary:
    """Gives words, tags, relations and labels their ids.

    Id 0 of `words`, `tags` and `relations` is the unknown. Words are held in lower case. Each relation
    comes with its reversed twin. Labels have no unknown: a label that is not here is an error.
    """

    def __init__(
        self,
        words: Iterable[str] = (),
        tags: Iterable[str] = (),
        relations: Iterable[str] = (),
        labels: Iterable[str] = SENTIMENTS,
    ) -> None:
        self.words = Index([UNKNOWN, *map(str.lower, words)])
        self.tags = Index([UNKNOWN, *tags])
        self.relations = Index([UNKNOWN, REVERSED + UNKNOWN, EXT, REVERSED + EXT])
        self._add_relations([JOIN, *relations])
        self.labels = Index(labels)

    def _add_relations(self, names: Iterable[str]) -> None:
        # Twins differ in the last bit of their ids, so `id ^ 1` turns an edge round.
        for name in dict.fromkeys(names):
            forward = name.removeprefix(REVERSED)
            while forward.startswith(REVERSED):
                forward = reverse(forward)
            self.relations.extend([forward, reverse(forward)])

    def add(self, parses: Iterable[Parse]) -> Vocabulary:
        """Give ids to whatever is new in `parses`. Existing ids stay as they are."""
        for parse in parses:
            self.words.extend(map(str.lower, parse.words))
            self.tags.extend(parse.tags)
            self._add_relations(r for r, head in zip(parse.relations, parse.heads, strict=True) if head >= 0)
        return self

    @property
    def label_names(self) -> list[str]:
        return list(self.labels)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    def label_id(self, label: str) -> int:
        if label not in self.labels:
            raise InputError(
                f"The label {label!r} is not one of {', '.join(self.labels)}. "
                "Rename it, or use a model or vocabulary that has it."
            )
        return self.labels[label]

    def _indexes(self) -> dict[str, Index]:
        return {"words": self.words, "tags": self.tags, "relations": self.relations, "labels": self.labels}

    @property
    def stamp(self) -> str:
        """A short string that each graph carries, to show which ids it uses."""
        return " ".join(index.stamp(len(index)) for index in self._indexes().values())

    def check(self, stamps: Sequence[str] | str) -> None:
        """Raise unless graphs with these stamps use our ids. They may have fewer names than we do.

        A vocabulary without words is that of a model with a tokenizer of its own, so word ids aren't checked.
        """
        for stamp in {stamps} if isinstance(stamps, str) else set(stamps):
            for (kind, index), part in zip(self._indexes().items(), stamp.split(), strict=True):
                if (index is not self.words or len(index) > 1) and index.stamp(int(part.partition(":")[0])) != part:
                    raise InputError(
                        f"These graphs number their {kind} differently from the model. Pass "
                        "vocabulary=model.vocabulary to the dataset or builder that makes them."
                    )

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT} | {kind: list(index) for kind, index in self._indexes().items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Vocabulary:
        if stored["format"] > FORMAT:
            raise InputError("This vocabulary was saved by a newer aspectgraph. Upgrade to open it.")
        return cls(stored["words"], stored["tags"], stored["relations"], stored["labels"])

    def copy(self) -> Vocabulary:
        return self.from_dict(self.to_dict())

    def save(self, path: str | PathLike[str]) -> None:
        with atomic_file(Path(path)) as temporary:
            temporary.write_text(json.dumps(self.to_dict(), separators=(",", ":")))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Vocabulary:
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a saved vocabulary ({error}). Save it again.") from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.stamp == other.stamp

    def __repr__(self) -> str:
        sizes = ", ".join(f"{kind}={len(index)}" for kind, index in self._indexes().items())
        return f"Vocabulary({sizes})"
