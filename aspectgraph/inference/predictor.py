"""Runs requests through a pipeline, chunk by chunk. `Analyzer`, the file jobs and the integrations share it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import chain, islice
from typing import TypeVar

import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.language import identifier, other_language
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.inference.judging import Target, judge
from aspectgraph.inference.one_pass import walked_targets
from aspectgraph.inference.requests import Request, Result, TopicSeeds, index_terms, parse_requests
from aspectgraph.inference.topics import Topics
from aspectgraph.inference.workers import GATE, automatic_workers, ordered_map
from aspectgraph.models.inference import has_transformer, inference_batch_size
from aspectgraph.pipeline.folder import load_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.pipeline.reading import OwnParser
from aspectgraph.pipeline.tagging import Finder, find_targets
from aspectgraph.progress import notice

T = TypeVar("T")
CHUNK_TEXTS = 500
CHUNK_CHARACTERS = 60_000
# On a GPU, this many batches are judged at once, so that most are full and hold texts of like length.
_GATHERED_BATCHES = 2
_MOST_GATHERED_CHUNKS = 64


def chunks_of(
    items: Iterable[T], size: Callable[[T], int], most: int = CHUNK_TEXTS, full: int = CHUNK_CHARACTERS
) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to `full`: by default about a second's work, on short texts or long."""
    chunk: list[T] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) >= most or total >= full:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def _graphs_in(chunk: list[Request]) -> int:
    """About how many aspects there will be to judge. Before the tagger has looked, say one in twenty words."""
    return sum(len(r.found) if r.found is not None else len(r.text) // 100 + 1 for r in chunk)


class Predictor:
    """A pipeline on a device, with the parser that reads for it. Threads may share one."""

    def __init__(self, pipeline: Pipeline, device: torch.device, parser: Parser | None = None) -> None:
        self.pipeline, self.device = pipeline, device
        self.languages: list[str] = pipeline.training.get("languages") or [pipeline.parser["language"]]
        self._parser = parser or pipeline.default_parser()
        self._tagger = pipeline.finder
        self._topics: tuple[TopicSeeds, Topics] | None = None
        self._said: set[str] = set()
        with GATE.in_use():
            pipeline.to(device).module.eval()
            if self._tagger is not None:
                self._tagger.eval()

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            notice(message)

    @property
    def parser(self) -> Parser:
        trained = self.pipeline.parser
        if self._parser.name == trained["name"] and (version := self._parser.meta["version"]) != trained["version"]:
            self._say_once(f"The model was trained with {trained['name']} {trained['version']}, but this is {version}.")
        return self._parser

    @property
    def tagger(self) -> Finder:
        if self._tagger is None:
            bundled = load_pipeline(BUNDLED_MODELS["bundled-fast"]).to(self.device)
            if bundled.finder is None or bundled.parser["language"] != self.pipeline.parser["language"]:
                raise InputError(
                    "This model can't find aspects. Name them with `aspects=`, or train it with `tagger=True`."
                )
            notice("This model has no aspect tagger, so a bundled one finds the aspects. `tagger=True` trains one.")
            self._tagger = bundled.finder
        return self._tagger

    def topics(self, seeds: TopicSeeds) -> Topics:
        """The last topics are kept, since they take half a second to build."""
        if (kept := self._topics) is None or kept[0] != seeds:
            topics = Topics(self.pipeline.module, seeds)
            kept = self._topics = deepcopy(seeds), topics
        return kept[1]

    def _tell_of_missing_heads(self, requests: Sequence[Request]) -> None:
        if self.pipeline.heads is None and any(request.implicit for request in requests):
            self._say_once("This model can't find opinions that name no aspect, so it goes on without them.")
        if self.pipeline.tagger and any(request.targets != "both" and request.asks is None for request in requests):
            self._say_once(
                "This model finds one kind of target, the kind that it learned, so `targets=` has no effect."
            )

    def _index_terms(self, requests: Sequence[Request], inflections: bool) -> None:
        lemmatiser = self.parser if inflections and not isinstance(self._parser, OwnParser) else None
        index_terms(requests, english_endings=inflections and "en" in self.languages, lemmatiser=lemmatiser)

    def read(self, requests: list[Request], *, inflections: bool = False, lemmas: bool = False) -> list[Request]:
        """Check the requests' language, parse them, and locate what they ask for."""
        with GATE.in_use():
            self._tell_of_missing_heads(requests)
            for request in requests:
                request.implicit &= self.pipeline.heads is not None
                if request.checks_language:
                    request.other_language = other_language(request.text, self.languages)
            self._index_terms(requests, inflections)
            parse_requests(requests, self.parser, inflections=inflections, lemmas=lemmas)
        return requests

    def _targets_in_parses(self, requests: Sequence[Request]) -> list[list[Target]]:
        targets = [[Target(*asked) for asked in r.found.items()] if r.parse and r.found else [] for r in requests]
        open_ended = {
            number: (request.parse, request.targets if request.asks is None else None, request.implicit)
            for number, request in enumerate(requests)
            if request.parse and (request.asks is None or request.implicit)
        }
        found = find_targets(self.tagger, list(open_ended.values())) if open_ended else []
        for number, (spans, sentences) in zip(open_ended, found, strict=True):
            targets[number] += [*map(Target, spans), *(Target(None, None, sentence) for sentence in sentences)]
        return targets

    def judge(self, requests: list[Request], batch_size: int | None = None, pictures: bool = True) -> list[Result]:
        """One result for each request that has been read."""
        with GATE.in_use():
            if isinstance(self._parser, OwnParser):
                targets = walked_targets(self._parser.model, requests, batch_size)
            else:
                targets = self._targets_in_parses(requests)
            results = judge(requests, targets, self.pipeline, self._parser, batch_size, pictures)
            for request, result in zip(requests, results, strict=True):
                if request.topics is not None and isinstance(result, list):
                    self.topics(request.topics).place(request.text, result)
        return results

    def _before_fork(self, requests: list[Request], inflections: bool) -> None:
        """Load and say now what each worker otherwise would."""
        with GATE.in_use():
            self.parser.warm_up()
            self._tell_of_missing_heads(requests)
            self._index_terms(requests, inflections)
            if any(request.asks is None and request.text for request in requests):
                _ = self.tagger
            if any(request.checks_language for request in requests):
                identifier()
            if seeds := next((request.topics for request in requests if request.topics is not None), None):
                self.topics(seeds)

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

        def read(chunk: list[Request]) -> list[Request]:
            return self.read(chunk, inflections=inflections, lemmas=lemmas)

        def judged(some: list[list[Request]]) -> list[T]:
            results = iter(self.judge(list(chain(*some)), batch_size, pictures))
            return [finish(chunk, list(islice(results, len(chunk)))) for chunk in some]

        # A transformer keeps every core busy by itself. A short job isn't worth the fork.
        on_cpu, chunks = self.device.type == "cpu", iter(chunks)
        if workers is None:
            workers = 0 if on_cpu and has_transformer(self.pipeline.module) else automatic_workers()
        ahead = list(islice(chunks, 2 if workers else 0))
        workers = workers if len(ahead) == 2 else 0
        if workers:
            self._before_fork(list(chain(*ahead)), inflections)
        if on_cpu:
            return ordered_map(lambda chunk: judged([read(chunk)])[0], chain(ahead, chunks), workers)
        full = _GATHERED_BATCHES * (batch_size or inference_batch_size(self.pipeline.module, self.device))
        ready = ordered_map(read, chain(ahead, chunks), workers)
        return chain.from_iterable(map(judged, chunks_of(ready, _graphs_in, _MOST_GATHERED_CHUNKS, full)))
