"""Pre-trained word vectors, from a spaCy package or from a text file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from aspectgraph.cache import cached, entry_for
from aspectgraph.environment import cache_root
from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.pipelines import find_pipeline
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.progress import notice

DEFAULT_VECTORS = "en_core_web_lg"
Entries = Iterator[tuple[str, np.ndarray]]


def _from_spacy(folder: Path) -> Entries:
    import spacy

    vocab = spacy.vocab.Vocab().from_disk(folder / "vocab")
    if not vocab.vectors.key2row:
        raise InputError(f"The pipeline in {folder} has no word vectors. Use one such as {DEFAULT_VECTORS}.")
    # In en_core_web_lg it is the keys that are in order of frequency, not the rows.
    for key, row in vocab.vectors.key2row.items():
        if key in vocab.strings:
            yield vocab.strings[key], vocab.vectors.data[row]


def _from_text(path: Path) -> Entries:
    """GloVe's format, or word2vec's and fastText's, which add a first line with the two sizes."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as stream:
        lines = ((number, line.strip("\r\n").rstrip(" \t")) for number, line in enumerate(stream, 1))
        lines = (entry for entry in lines if entry[1])
        head = list(islice(lines, 10))
        if head and len(sizes := head[0][1].split()) == 2 and all(map(str.isdecimal, sizes)):
            head, size = head[1:], int(sizes[1])
        else:
            # A key may hold spaces, so the size is that of the commonest line.
            counts = [line.count(" ") + line.count("\t") for _, line in head]
            size = max(sorted(set(counts)), key=counts.count, default=0)
        for number, line in chain(head, lines):
            word, *values = line.replace("\t", " ").rsplit(" ", size)
            try:
                vector = np.array(values, np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if not size or len(vector) != size or not np.isfinite(vector).all():
                raise InputError(
                    f"{path}, line {number}: this is not a word followed by {size or 'some'} numbers. Give "
                    "an unzipped text file in GloVe's, word2vec's or fastText's format."
                )
            yield word, vector


def _convert(entries: Entries, source: Path, folder: Path) -> None:
    rows: dict[str, int] = {}
    exact: set[str] = set()
    count = size = 0
    with (folder / "vectors.f32").open("wb") as out:
        for word, vector in entries:
            # A word takes its place from its commonest spelling, and its vector from the lower-case one.
            key = word.lower()
            if key not in rows or (word == key and key not in exact):
                out.write(vector.astype("<f4").tobytes())
                rows[key], count, size = count, count + 1, len(vector)
                if word == key:
                    exact.add(key)
    if not count:
        raise InputError(f"{source} holds no vectors. Give a file with a word and its numbers on each line.")
    (folder / "words.json").write_text(json.dumps({"shape": [count, size], "rows": rows}))


def _read(folder: Path) -> tuple[dict[str, int], np.ndarray]:
    index = json.loads((folder / "words.json").read_bytes())
    return index["rows"], np.memmap(folder / "vectors.f32", "<f4", "r", shape=tuple(index["shape"]))


class WordVectors:
    """Vectors by lower-case word, the commonest first. The source is converted once, into the cache."""

    def __init__(self, source: str | PathLike[str] = DEFAULT_VECTORS) -> None:
        is_file = Path(source).is_file()
        if not is_file and not Path(source).exists() and not str(source).isidentifier():
            raise InputError(f"There is no vectors file {source}. Give a file, or a name like {DEFAULT_VECTORS}.")
        path = Path(source) if is_file else find_pipeline(str(source))
        stat = (path if is_file else path / "vocab" / "vectors").stat()

        def write(folder: Path) -> None:
            notice(f"Indexing the word vectors of {source}, once")
            _convert(_from_text(path) if is_file else _from_spacy(path), path, folder)

        key = [str(path.resolve()), stat.st_size, stat.st_mtime_ns]
        self._rows, self._matrix = cached(entry_for(cache_root() / "vectors", key), write, _read)

    def commonest(self, count: int) -> list[str]:
        return list(islice(self._rows, count))

    def __contains__(self, word: str) -> bool:
        return word in self._rows

    def table(self, vocabulary: Vocabulary) -> Tensor:
        """`[words, size]`, in the vocabulary's order; zeros for a word that has no vector."""
        rows = np.array([-1] + [self._rows.get(word, -1) for word in vocabulary.words.names[1:]])
        return torch.from_numpy(np.where(rows[:, None] < 0, np.float32(0), self._matrix[rows]))
