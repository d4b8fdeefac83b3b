"""A trained model, ready for raw text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import nn

from aspectgraph.environment import offline
from aspectgraph.errors import InputError, ModelError, ResourceError
from aspectgraph.graphs.parsing import Parser
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.inference.folder import Parts, check_destination, load_parts, save_parts
from aspectgraph.inference.judging import Result, find_aspects, judge
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Aspects, Request, prepare, request_for
from aspectgraph.inference.workers import automatic_workers, ordered_map
from aspectgraph.matmul import has_int8
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.running import choose_device, has_transformer
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.progress import notice

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")
BUNDLED = Path(__file__).parent.parent / "bundled"
CHUNK_TEXTS = 500
CHUNK_CHARACTERS = 60_000


def chunks_of(items: Iterable[T], size: Callable[[T], int], most: int = CHUNK_TEXTS) -> Iterator[list[T]]:
    """Runs of items that are about a second's work, whether the texts are short or long."""
    chunk: list[T] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += size(item)
        if len(chunk) >= most or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


class Analyzer:
    """A classifier with its parser and aspect tagger. `aspectgraph.load` and `aspectgraph.train` return one."""

    def __init__(self, parts: Parts, device: str | torch.device = "auto", parser: Parser | None = None) -> None:
        self._parts, self.device = parts, choose_device(device)
        self._parser = parser or Parser(parts.parser["name"])
        parts.module.to(self.device).eval()
        if parts.tagger is not None:
            parts.tagger.to(self.device).eval()

    @property
    def module(self) -> nn.Module:
        """The classifier, which takes batches of graphs."""
        return self._parts.module

    @property
    def vocabulary(self) -> Vocabulary:
        return self._parts.vocabulary

    @property
    def labels(self) -> list[str]:
        return self.vocabulary.label_names

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False, compact: bool = False) -> None:
        """Write a model folder. `compact` stores the large matrices as int8, a quarter of the size."""
        check_destination(Path(folder), overwrite=overwrite)
        save_parts(self._parts, Path(folder), compact=compact)

    @cached_property
    def _checked_parser(self) -> Parser:
        trained = self._parts.parser
        if self._parser.name == trained["name"] and (version := self._parser.meta["version"]) != trained["version"]:
            notice(f"The model was trained with {trained['name']} {trained['version']}, but this is {version}.")
        return self._parser

    @cached_property
    def _tagger(self) -> AspectTagger:
        if self._parts.tagger is not None:
            return self._parts.tagger
        bundled = load_parts(BUNDLED)
        if bundled.tagger is None or bundled.parser["language"] != self._parts.parser["language"]:
            raise InputError("This model can't find aspects. Name them with --aspects, or train it with --tagger.")
        notice("This model has no aspect tagger, so the bundled one finds the aspects. `train --tagger` fits one.")
        return bundled.tagger.to(self.device)

    def _judge(self, requests: list[Request], batch_size: int | None = None, pictures: bool = True) -> list[Result]:
        open_ended = [(request, request.parse) for request in requests if request.asks is None and request.parse]
        if open_ended:
            found = find_aspects(self._tagger, [parse for _, parse in open_ended])
            for (request, _), spans in zip(open_ended, found, strict=True):
                request.found = dict.fromkeys(spans)
        return judge(requests, self._parts, self._parser, self.device, batch_size, pictures)

    def _stream(
        self,
        chunks: Iterable[list[Request]],
        finish: Callable[[list[Request], list[Result]], T],
        *,
        workers: int | None = None,
        batch_size: int | None = None,
        inflections: bool = False,
        lemmas: bool = False,
        pictures: bool = False,
    ) -> Iterator[T]:
        """`finish` of each chunk and its results, in order."""
        parser = self._checked_parser

        def parsed(chunk: list[Request]) -> list[Request]:
            return prepare(chunk, parser, inflections=inflections, lemmas=lemmas)

        def judged(chunk: list[Request]) -> T:
            return finish(chunk, self._judge(chunk, batch_size, pictures))

        # A transformer keeps every core busy by itself. A short job isn't worth the fork.
        on_cpu, chunks = self.device.type == "cpu", iter(chunks)
        if workers is None:
            workers = 0 if on_cpu and has_transformer(self.module) else automatic_workers()
        ahead = list(islice(chunks, 2 if workers else 0))
        workers = workers if len(ahead) == 2 else 0
        if workers:
            # Loaded before the fork, so that the workers share them.
            _ = parser.nlp, any(request.asks is None for request in chain(*ahead)) and self._tagger
        if on_cpu:
            return ordered_map(lambda chunk: judged(parsed(chunk)), chain(ahead, chunks), workers)
        return map(judged, ordered_map(parsed, chain(ahead, chunks), workers))

    def predict(self, text: str, aspects: Aspects = None, *, inflections: bool = False) -> list[Prediction]:
        """The sentiment of each aspect in `text`.

        Args:
            text: A sentence or a whole review.
            aspects: Terms, which give a prediction per occurrence, and `(start, end)` pairs; or a mapping
                from a name to its synonyms. Without them, the model finds the aspects.
            inflections: Let a term match its other forms too, as "price" does "prices".
        """
        requests = prepare([request_for(text, aspects)], self._checked_parser, inflections=inflections, lemmas=False)
        if isinstance(result := self._judge(requests)[0], InputError):
            raise result
        return result

    def pipe(
        self,
        texts: Iterable[str | tuple[str, Aspects]],
        aspects: Aspects = None,
        *,
        inflections: bool = False,
        batch_size: int | None = None,
        workers: int | None = None,
    ) -> Iterator[list[Prediction]]:
        """`predict` over a stream of any length: one list per text, in order, in constant memory.

        Args:
            texts: Texts, or `(text, aspects)` pairs.
            aspects: The aspects of the texts that come without their own.
            inflections: As for `predict`.
            batch_size: Graphs per forward pass. The default suits the model and the device.
            workers: Processes to fork, on Linux. The default is one per core, up to 8; 0 forks none.
        """
        if isinstance(texts, str):
            raise InputError("`pipe` takes many texts, but this is one string. Use `predict`, or put it in a list.")
        shared = list(aspects) if isinstance(aspects, Iterator) else aspects
        pairs: Iterator[Any] = (
            item if isinstance(item, tuple | list) and len(item) == 2 else (item, shared) for item in texts
        )
        chunks = chunks_of((request_for(*pair) for pair in pairs), lambda request: len(request.text))
        options: dict[str, Any] = {"workers": workers, "batch_size": batch_size, "inflections": inflections}
        stream = self._stream(chunks, lambda _, results: results, pictures=True, **options)
        for number, result in enumerate(chain.from_iterable(stream)):
            if isinstance(result, InputError):
                raise InputError(f"Text {number}: {result}")
            yield result

    def predict_frame(
        self,
        frame: pandas.DataFrame,
        text: str | None = None,
        *,
        aspect: str | None = None,
        aspects: Aspects = None,
        inflections: bool = False,
        workers: int | None = None,
    ) -> pandas.DataFrame:
        """The rows that `aspectgraph predict` writes, for a pandas frame.

        Args:
            frame: One text per row.
            text: The column of texts, if its name is not a usual one.
            aspect: The column of aspects, likewise; ``"none"`` to ignore one.
            aspects: Terms to look for in every row, in place of a column or the tagger.
            inflections: As for `predict`.
            workers: As for `pipe`.
        """
        from aspectgraph.inference.frames import predict_frame

        return predict_frame(self, frame, text, aspect, aspects, inflections, workers)

    def __repr__(self) -> str:
        return f"Analyzer({self._parts.arch}, labels={self.labels}, device={self.device})"


def locate(source: str | PathLike[str] | None) -> Path:
    """The folder of the bundled model, of a local one, or of one on the Hugging Face Hub."""
    if source is None:
        return BUNDLED
    if not str(source).startswith("hf://"):
        return Path(source).expanduser()
    from huggingface_hub import snapshot_download

    repository, _, revision = str(source).removeprefix("hf://").partition("@")
    wanted = ["*.json", "*.jsonl", "*.safetensors", "README.md"]
    try:
        return Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=wanted, local_files_only=offline())
        )
    except Exception as error:  # The client's errors depend on its HTTP library.
        cause = "ASPECTGRAPH_OFFLINE forbids a download" if offline() else str(error).splitlines()[0]
        raise ResourceError(f"{source} could not be fetched ({cause}). Check the name, or give a folder.") from error


def load(
    source: str | PathLike[str] | None = None,
    *,
    device: str | torch.device = "auto",
    int8: bool = False,
    parser: Any = None,
    arch: type[nn.Module] | None = None,
) -> Analyzer:
    """Open a model.

    Args:
        source: A model folder, or ``hf://owner/name``. The default is the bundled model.
        device: ``auto`` takes a CUDA GPU if there is one.
        int8: Multiply in int8, which is faster on a CPU with AVX-512 VNNI.
        parser: A spaCy pipeline in place of the one that the model names.
        arch: Your own module class, for a folder that holds one.
    """
    analyzer = Analyzer(load_parts(locate(source), arch), device, None if parser is None else Parser(parser))
    if int8 and not isinstance(analyzer.module, AspectClassifier):
        raise ModelError("int8 works only with aspectgraph's own encoders. Leave it out.")
    if int8 and isinstance(analyzer.module, AspectClassifier):
        if has_int8(analyzer.device):
            analyzer.module.encoder.use_int8()
        else:
            notice("int8 needs a CPU with AVX-512 VNNI, so the model runs in float32.")
    return analyzer
