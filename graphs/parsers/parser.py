"""From raw text, or a spaCy `Doc`, to a `Parse`."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Sequence
from itertools import dropwhile
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs.examples import Parse, check_text
from aspectgraph.graphs.parsers.pipelines import DEFAULT_PARSER, find_pipeline, import_own_code
from aspectgraph.text.preparation import RULES_VERSION, Prepared, prepare

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

_FOR_PARSES = ("tok2vec", "transformer", "tagger", "morphologizer", "parser")
_FOR_LEMMAS = ("attribute_ruler", "lemmatizer", "trainable_lemmatizer")
# spaCy keeps every string that it has seen; past this many new ones the pipeline is loaded afresh.
_MAX_NEW_STRINGS = 100_000
_BATCH_CHARACTERS = 16_000
_PIECE = re.compile(r".{1,10000}\Z|.{5000,10000}[.!?\n]\s|.{5000,10000}\s|.{1,10000}", re.DOTALL)


class _Names(dict[int, str]):
    """spaCy's hashes as strings. Its own lookup decodes the string anew each time."""

    def __init__(self, strings: Any) -> None:
        self.strings = strings

    def __missing__(self, key: int) -> str:
        self[key] = self.strings[key]
        return self[key]


def _convert(doc: Doc, text: str, prepared: Prepared, names: _Names) -> Parse:
    table = doc.to_array(["ORTH", "TAG", "POS", "DEP", "LEMMA", "HEAD", "IDX", "LENGTH", "IS_SPACE"])
    steps, starts, lengths, is_space = table[:, 5:].astype(np.int64).T
    heads = np.where(steps == 0, -1, steps + np.arange(len(doc)))
    ends = starts + lengths
    if is_space.any():
        # Whitespace is no word: its dependents move up to the nearest ancestor that is one.
        for _ in range(int(is_space.sum())):
            if not (hanging := (heads >= 0) & (is_space[heads] == 1)).any():
                break
            heads[hanging] = heads[heads[hanging]]
        kept = is_space == 0
        heads = np.where(heads < 0, -1, (np.cumsum(kept) - 1)[heads])
        table, heads, starts, ends = table[kept], heads[kept], starts[kept], ends[kept]
    starts, ends = prepared.given(starts, ends)
    words, tags, coarse, relations, lemmas = table[:, :5].T.tolist()
    return Parse(
        [names[word] for word in words],
        heads.tolist(),
        [names[relation] for relation in relations],
        [names[tag] for tag in (tags if any(tags) else coarse)],
        text,
        starts.tolist(),
        ends.tolist(),
        [names[lemma or word] for lemma, word in zip(lemmas, words, strict=True)] if any(lemmas) else None,
    )


def _tokenised(nlp: Language, prepared: Prepared) -> Doc:
    doc = nlp.make_doc(prepared.text)
    if breaks := set(prepared.breaks):
        # One array, since setting a token's own flag looks through the whole Doc each time.
        doc.from_array(["SENT_START"], np.array([word.i == 0 or word.idx in breaks for word in doc], np.uint64))
    return doc


def parse_of_doc(doc: Doc) -> Parse:
    if len(doc) and not doc.has_annotation("DEP"):
        raise InputError("This Doc has no dependency parse. Run a pipeline with a parser, or pass its text.")
    return _convert(doc, doc.text, Prepared(doc.text), _Names(doc.vocab.strings))


class AnyParser(Protocol):
    """What makes trees of texts: a spaCy pipeline, or a one-pass model.

    Attributes:
        has_lemmas: Whether it can give lemmas.
        was_chosen: Whether the user named it for this model. Its trees are then not checked against the model's.
    """

    has_lemmas: bool
    was_chosen: bool

    @property
    def description(self) -> dict[str, Any]:
        """The `name`, `version`, `language` and `relations` of the spaCy pipeline whose kind of tree it makes."""

    @property
    def identity(self) -> str | None:
        """What a cache of its output is keyed on; `None` if the output may change."""

    def warm_up(self) -> None:
        """Load now what the first text would, so that forked workers share it."""

    def __call__(self, texts: Sequence[str], *, lemmas: bool = False) -> list[Parse]:
        """Parse each text; equal texts are parsed once and share the result."""


class Parser:
    """A spaCy pipeline, given by name, by folder or as an object. It is loaded on first use."""

    has_lemmas, was_chosen = True, False

    def __init__(self, pipeline: str | PathLike[str] | Language = DEFAULT_PARSER) -> None:
        self._given = None if isinstance(pipeline, str | PathLike) else pipeline
        self.name = str(pipeline) if self._given is None else "{lang}_{name}".format(**self._given.meta)
        self._loaded: Language | None = None
        self._string_limit = 0
        self._meta = None if self._given is None else self._given.meta

    @property
    def meta(self) -> dict[str, Any]:
        if self._meta is None:
            self._meta = json.loads((find_pipeline(self.name) / "meta.json").read_bytes())
        return self._meta

    @property
    def description(self) -> dict[str, Any]:
        relations = sorted(self.meta.get("labels", {}).get("parser", []))
        return {
            "name": self.name,
            "version": self.meta["version"],
            "language": self.meta["lang"],
            "relations": relations,
        }

    @property
    def identity(self) -> str | None:
        if self._given is not None:
            return None
        folder = find_pipeline(self.name)
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return repr([RULES_VERSION, *((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)])

    @property
    def nlp(self) -> Language:
        if self._given is not None:
            return self._given
        if (nlp := self._loaded) is None or len(nlp.vocab.strings) > self._string_limit:
            nlp = self._loaded = None  # Freed before its successor is loaded.
            nlp = self._load()
            self._string_limit, self._loaded = len(nlp.vocab.strings) + _MAX_NEW_STRINGS, nlp
        return nlp

    def warm_up(self) -> None:
        _ = self.nlp

    def _load(self) -> Language:
        try:
            import spacy
        except ImportError as error:
            raise ResourceError("Parsing needs spaCy. Install it, or pass ready parses.") from error
        from aspectgraph.graphs.parsers.spacy_ops import accelerate

        folder = find_pipeline(self.name)
        try:
            import_own_code(self.name)
            nlp = spacy.load(folder, exclude=["ner", "senter"])
        except (OSError, ValueError, ImportError) as error:
            raise ResourceError(
                f"The spaCy pipeline in {folder} doesn't load ({error}). Delete or reinstall it."
            ) from error
        accelerate(nlp)
        return nlp

    def __call__(self, texts: Sequence[str], *, lemmas: bool = False) -> list[Parse]:
        for text in texts:
            check_text(text)
        parses = {text: Parse([], [], [], text=text) for text in texts if not text.strip()}
        parses |= {t: self._in_pieces(t, lemmas) for t in texts if len(t) > _BATCH_CHARACTERS and t not in parses}
        batch: list[str] = []
        size = 0
        for text in dict.fromkeys(texts):
            if text not in parses:
                batch.append(text)
                size += len(text)
            if size >= _BATCH_CHARACTERS:
                parses.update(self._parse(batch, lemmas))
                batch, size = [], 0
        if batch:
            parses.update(self._parse(batch, lemmas))
        return [parses[text] for text in texts]

    def _in_pieces(self, text: str, lemmas: bool) -> Parse:
        """spaCy's cost grows faster than a text's length, so a long one is cut, between sentences if possible."""
        pieces = list(_PIECE.finditer(text))
        fields: dict[str, list[Any]] = {name: [] for name in Parse.__slots__ if name != "text"}
        for piece, parse in zip(pieces, self([piece[0] for piece in pieces], lemmas=lemmas), strict=True):
            fields["heads"] += [head if head < 0 else head + len(fields["words"]) for head in parse.heads]
            for name in ("starts", "ends"):
                fields[name] += [offset + piece.start() for offset in getattr(parse, name)]
            for name in ("words", "relations", "tags", "lemmas"):
                fields[name] += getattr(parse, name) or parse.words
        found = fields.pop("lemmas")
        return Parse(text=text, lemmas=found if lemmas else None, **fields)

    def _parse(self, texts: list[str], lemmas: bool) -> dict[str, Parse]:
        nlp = self.nlp
        prepared = [prepare(text, nlp.lang) for text in texts]
        # Our own component, under any name, would call back here; and those after it may need its spans.
        ours = dropwhile(lambda name: nlp.get_pipe_meta(name).factory != "aspectgraph", nlp.pipe_names)
        unused = [*(name for name in ours if name not in _FOR_PARSES), *(() if lemmas else _FOR_LEMMAS)]
        docs = list(nlp.pipe([_tokenised(nlp, one) for one in prepared], batch_size=len(texts), disable=unused))
        if not all(doc.has_annotation("DEP") for doc in docs):
            raise InputError(f"The pipeline {self.name} has no parser. Use one such as {DEFAULT_PARSER}.")
        names = _Names(nlp.vocab.strings)
        return {text: _convert(doc, text, one, names) for text, doc, one in zip(texts, docs, prepared, strict=True)}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaded": None}


def chosen_parser(given: str | PathLike[str] | Language | Parser | None) -> Parser | None:
    """The parser that a user passed as `parser=`, if any."""
    if given is None:
        return None
    parser = copy.copy(given) if isinstance(given, Parser) else Parser(given)
    parser.was_chosen = True
    return parser
