"""Prediction in three stages. `Analyzer`, the file jobs and the integrations all go through here.

requests ──prepare──▶ chunk of words ──run──▶ with trees, targets and logits ──finish──▶ predictions
           on the host                 on the device                           on the host
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Protocol, TypeVar

import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.language import identifier
from aspectgraph.graphs.parsers.parser import AnyParser, Parser
from aspectgraph.graphs.samplers import runs_of
from aspectgraph.inference.chunk import Chunk
from aspectgraph.inference.graph_engine import GraphEngine
from aspectgraph.inference.one_pass_engine import OnePassEngine
from aspectgraph.inference.requests import Query, Request, index_terms
from aspectgraph.inference.results import Result, results_of
from aspectgraph.inference.workers import GATE, automatic_workers, ordered_map
from aspectgraph.models.execution import has_transformer
from aspectgraph.pipeline.folder import load_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.pipeline import OnePassPipeline, Pipeline, TargetFinder
from aspectgraph.progress import notice
from aspectgraph.text.asides import is_non_answer

T = TypeVar("T")
# A GPU takes this many lists of requests as one chunk, so that its batches are full and hold sentences of like length.
_LISTS_PER_GPU_CHUNK = 8


class Engine(Protocol):
    """Fills in a chunk's trees and targets. `OnePassEngine` and `GraphEngine` are the two."""

    def prepare(self, chunk: Chunk) -> None:
        """The work that needs no weights on a device, and so can be done by a forked worker beside a GPU."""

    def run(self, chunk: Chunk, batch_size: int | None = None) -> None:
        """The work of the model."""


def own_parser(pipeline: Pipeline) -> AnyParser:
    """What makes a pipeline's trees, unless the user names a parser."""
    return OnePassEngine(pipeline) if isinstance(pipeline, OnePassPipeline) else Parser(pipeline.parser["name"])


class Predictor:
    """A pipeline on a device, with its parser. Threads may share one.

    Attributes:
        runs_in_main_process: Whether the model runs here, as a GPU requires, and workers only prepare and finish.
    """

    def __init__(self, pipeline: Pipeline, device: torch.device, parser: AnyParser | None = None) -> None:
        self.pipeline, self.device, self.runs_in_main_process = pipeline, device, device.type != "cpu"
        self.languages: list[str] = pipeline.training.get("languages") or [pipeline.parser["language"]]
        self.parser = parser or own_parser(pipeline)
        self._foreign_relations = [] if self.parser.was_chosen else pipeline.foreign_relations
        self._tagger = pipeline.finder
        self._said: set[str] = set()
        self.engine: Engine = GraphEngine(pipeline, self.parser, self.tagger)
        if isinstance(self.parser, OnePassEngine) and pipeline.pre_transform is None:
            self.engine = self.parser
        with GATE.in_use():
            pipeline.to(device).parts.eval()

    def tagger(self) -> TargetFinder:
        """What finds this model's targets: its own tagger, or else a bundled one."""
        if self._tagger is None:
            bundled = load_pipeline(BUNDLED_MODELS["bundled-fast"]).to(self.device)
            if bundled.finder is None or bundled.parser["language"] != self.pipeline.parser["language"]:
                raise InputError(
                    "This model can't find aspects. Name them with `aspects=`, or train it with `tagger=True`."
                )
            notice("This model has no aspect tagger, so a bundled one finds the aspects. `tagger=True` trains one.")
            self._tagger = bundled.finder
        return self._tagger

    def check_parser(self) -> None:
        """Refuse to parse for a model that learned from ready trees of another kind, such as CoreNLP's."""
        if self._foreign_relations:
            raise InputError(
                f"This model learned from another parser's trees: {self.parser.description['name']} has no "
                f"{', '.join(self._foreign_relations[:3])}. Give it files with such parses, or load it with a spaCy "
                "pipeline that makes them as `parser=`; or train it on texts without parses."
            )

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            notice(message)

    def _set_up(self, requests: Sequence[Request], query: Query) -> None:
        """Warn of options that the model lacks and of another parser version, and index the asked terms."""
        pipeline, trained, now = self.pipeline, self.pipeline.parser, self.parser.description
        if now["name"] == trained["name"] and now["version"] != trained["version"]:
            self._say_once(
                f"The model was trained with {now['name']} {trained['version']}, but this is {now['version']}."
            )
        if query.implicit and not pipeline.finds_opinions:
            self._say_once("This model can't find opinions that name no aspect, so it goes on without them.")
        if query.targets != "both" and pipeline.tagger and any(request.aspects is None for request in requests):
            self._say_once(
                "This model finds one kind of target, the kind that it learned, so `targets=` has no effect."
            )
        index_terms(
            requests, query.inflections, "en" in self.languages, self.parser if self._uses_lemmas(query) else None
        )

    def _uses_lemmas(self, query: Query) -> bool:
        return bool(query.inflections) and self.parser.has_lemmas

    def prepare(self, requests: Sequence[Request], query: Query) -> Chunk:
        """The first stage: leave out what can't be read, locate the aspects that are asked for, and split the words."""
        with GATE.in_use():
            self._set_up(requests, query)
            if any(request.parse is None for request in requests):
                self.check_parser()
            texts, parses = [""] * len(requests), [request.parse for request in requests]
            chunk = Chunk(texts, parses, [], [request.aspects is None for request in requests], query.targets)
            chunk.implicit, chunk.pictures = query.implicit and self.pipeline.finds_opinions, query.pictures
            for number, request in enumerate(requests):
                if request.error:
                    chunk.errors[number] = request.error
                if (
                    request.error
                    or not request.text.strip()
                    or (request.aspects is None and is_non_answer(request.text))
                ):
                    parses[number] = None
                else:
                    texts[number] = request.text
            if self._uses_lemmas(query):
                lemmatised = self.parser(
                    ["" if parse else text for text, parse in zip(texts, parses, strict=True)], lemmas=True
                )
                parses[:] = [given or parse for given, parse in zip(parses, lemmatised, strict=True)]
            for number, request in enumerate(requests):
                if texts[number] and request.aspects is not None:
                    located = request.aspects.locate(request.text, parses[number] if query.inflections else None)
                    chunk.asked += [(number, span, group) for span, group in located.items()]
                    if not located and not chunk.implicit:
                        texts[number], parses[number] = "", None
            self.engine.prepare(chunk)
        return chunk

    def run(self, chunk: Chunk, batch_size: int | None = None) -> Chunk:
        """The second stage: parse, find and classify."""
        with GATE.in_use():
            self.engine.run(chunk, batch_size)
        return chunk

    def finish(self, chunk: Chunk) -> list[Result]:
        """The third stage: one result for each request."""
        with GATE.in_use():
            return results_of(chunk, self.pipeline)

    def predict(self, requests: Sequence[Request], query: Query, batch_size: int | None = None) -> list[Result]:
        """All three stages, in this process."""
        return self.finish(self.run(self.prepare(requests, query), batch_size))

    def _before_fork(self, requests: list[Request], query: Query) -> None:
        """Load what is needed and give the notices once, rather than in each worker."""
        with GATE.in_use():
            self.parser.warm_up()
            self._set_up(requests, query)
            if any(request.aspects is None and request.text for request in requests):
                self.tagger()
            identifier()

    def stream(
        self,
        lists: Iterable[list[Request]],
        query: Query,
        convert: Callable[[list[Request], list[Result]], T],
        *,
        screen: Callable[[Request], Request] = lambda request: request,
        workers: int | None = None,
        batch_size: int | None = None,
    ) -> Iterator[T]:
        """`convert` of each list of requests and its results, in order.

        `screen` gives what the model is to get in place of each request. The workers screen and convert too.
        """
        if workers is None:  # On a CPU, a transformer keeps every core busy by itself.
            workers = (
                0 if has_transformer(self.pipeline.module) and not self.runs_in_main_process else automatic_workers()
            )
        lists = iter(lists)
        ahead = list(islice(lists, 2 if workers else 0))
        if workers := workers if len(ahead) == 2 else 0:  # A short job isn't worth the fork.
            self._before_fork(list(chain(*ahead)), query)
        lists = chain(ahead, lists)
        if not self.runs_in_main_process:
            return ordered_map(
                lambda own: convert(own, self.predict([*map(screen, own)], query, batch_size)), lists, workers
            )

        def prepare(group: list[list[Request]]) -> tuple[bytes, Chunk]:
            return pickle.dumps(group), self.prepare([*map(screen, chain(*group))], query)

        def finish(ran: tuple[bytes, Chunk]) -> list[bytes]:
            results = iter(self.finish(ran[1]))
            return [pickle.dumps(convert(own, list(islice(results, len(own))))) for own in pickle.loads(ran[0])]

        groups = runs_of(lists, size=lambda _: 1, most=_LISTS_PER_GPU_CHUNK, full=_LISTS_PER_GPU_CHUNK)
        each = (workers + 1) // 2  # One pool prepares, and another finishes.
        # The requests pass through this process as bytes, since it doesn't need them to run the model.
        ran = ((requests, self.run(chunk, batch_size)) for requests, chunk in ordered_map(prepare, groups, each))
        # Each list is unpickled only when it is wanted, so that its objects die young and cost the collector little.
        return map(pickle.loads, chain.from_iterable(ordered_map(finish, ran, each)))
