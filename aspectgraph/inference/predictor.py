"""Runs requests through a pipeline, chunk by chunk. `Analyzer`, the file jobs and the integrations share it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import TypeVar

import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.inference.judging import Result, find_aspects, judge
from aspectgraph.inference.requests import Request, prepare
from aspectgraph.inference.workers import automatic_workers, ordered_map
from aspectgraph.models.running import has_transformer
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline.folder import Pipeline, load_pipeline
from aspectgraph.pipeline.locating import BUNDLED
from aspectgraph.progress import notice

T = TypeVar("T")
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


class Predictor:
    """A pipeline on a device, with the parser that reads for it."""

    def __init__(self, pipeline: Pipeline, device: torch.device, parser: Parser | None = None) -> None:
        self.pipeline, self.device = pipeline, device
        self._parser = parser or Parser(pipeline.parser["name"])
        pipeline.module.to(device).eval()
        if pipeline.tagger is not None:
            pipeline.tagger.to(device).eval()

    @cached_property
    def parser(self) -> Parser:
        trained = self.pipeline.parser
        if self._parser.name == trained["name"] and (version := self._parser.meta["version"]) != trained["version"]:
            notice(f"The model was trained with {trained['name']} {trained['version']}, but this is {version}.")
        return self._parser

    @cached_property
    def tagger(self) -> AspectTagger:
        if self.pipeline.tagger is not None:
            return self.pipeline.tagger
        bundled = load_pipeline(BUNDLED)
        if bundled.tagger is None or bundled.parser["language"] != self.pipeline.parser["language"]:
            raise InputError("This model can't find aspects. Name them with --aspects, or train it with --tagger.")
        notice("This model has no aspect tagger, so the bundled one finds the aspects. `train --tagger` fits one.")
        return bundled.tagger.to(self.device)

    def judge(self, requests: list[Request], batch_size: int | None = None, pictures: bool = True) -> list[Result]:
        open_ended = [(request, request.parse) for request in requests if request.asks is None and request.parse]
        if open_ended:
            found = find_aspects(self.tagger, [parse for _, parse in open_ended])
            for (request, _), spans in zip(open_ended, found, strict=True):
                request.found = dict.fromkeys(spans)
        return judge(requests, self.pipeline, self._parser, self.device, batch_size, pictures)

    def stream(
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
        parser = self.parser

        def parsed(chunk: list[Request]) -> list[Request]:
            return prepare(chunk, parser, inflections=inflections, lemmas=lemmas)

        def judged(chunk: list[Request]) -> T:
            return finish(chunk, self.judge(chunk, batch_size, pictures))

        # A transformer keeps every core busy by itself. A short job isn't worth the fork.
        on_cpu, chunks = self.device.type == "cpu", iter(chunks)
        if workers is None:
            workers = 0 if on_cpu and has_transformer(self.pipeline.module) else automatic_workers()
        ahead = list(islice(chunks, 2 if workers else 0))
        workers = workers if len(ahead) == 2 else 0
        if workers:
            # Loaded before the fork, so that the workers share them.
            _ = parser.nlp, any(request.asks is None for request in chain(*ahead)) and self.tagger
        if on_cpu:
            return ordered_map(lambda chunk: judged(parsed(chunk)), chain(ahead, chunks), workers)
        return map(judged, ordered_map(parsed, chain(ahead, chunks), workers))
