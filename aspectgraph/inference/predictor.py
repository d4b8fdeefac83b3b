"""Prediction in three stages. `Analyzer`, the file jobs and the integrations all go through here.

requests ──prepare──▶ Chunk ──run──▶ Findings: trees, targets and logits ──finish──▶ predictions

A worker does all three for its share of the texts. Beside a GPU, it has the main process run the network for it.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Protocol, TypeVar

import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.language import identifier, other_language
from aspectgraph.graphs.parsers.parser import AnyParser, Parser
from aspectgraph.graphs.samplers import runs_of
from aspectgraph.inference.chunk import Chunk, Findings
from aspectgraph.inference.graph_engine import GraphEngine
from aspectgraph.inference.heading_verdicts import with_verdicts
from aspectgraph.inference.one_pass_engine import OnePassEngine
from aspectgraph.inference.requests import Query, Request, index_terms
from aspectgraph.inference.results import Result, results_of
from aspectgraph.inference.workers import GATE, automatic_workers, ordered_map, read_in_fork
from aspectgraph.models.execution import has_transformer
from aspectgraph.pipeline.folder import load_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.pipeline import OnePassPipeline, Pipeline, TargetFinder
from aspectgraph.progress import notice
from aspectgraph.text.headings import bare_items, may_have_heading
from aspectgraph.text.non_answers import is_non_answer

S = TypeVar("S")
T = TypeVar("T")
# A GPU takes this many parts of a job as one chunk, so that its batches are full and hold sentences of like length.
_PARTS_PER_GPU_CHUNK = 8


class Engine(Protocol):
    """Finds and classifies a chunk's targets. `OnePassEngine` and `GraphEngine` are the two."""

    def run(self, chunk: Chunk, batch_size: int | None = None) -> Findings: ...


def _is_readable(request: Request) -> bool:
    if request.error or not request.text.strip():
        return False
    return request.aspects is not None or not is_non_answer(request.text)


def own_parser(pipeline: Pipeline) -> AnyParser:
    """What makes a pipeline's trees, unless the user names a parser."""
    return OnePassEngine(pipeline) if isinstance(pipeline, OnePassPipeline) else Parser(pipeline.parser["name"])


class Predictor:
    """A pipeline on a device, with its parser. Threads may share one.

    Attributes:
        runs_in_main_process: Whether the network runs here, as a GPU requires, while workers do all the rest.
    """

    def __init__(self, pipeline: Pipeline, device: torch.device, parser: AnyParser | None = None) -> None:
        self.pipeline, self.device, self.runs_in_main_process = pipeline, device, device.type != "cpu"
        self.languages = pipeline.languages
        self.parser = parser or own_parser(pipeline)
        self._foreign_relations = [] if self.parser.was_chosen else pipeline.foreign_relations
        self._tagger = pipeline.finder
        self._said: set[str] = set()
        self.engine: Engine = GraphEngine(pipeline, self.parser, self._load_tagger)
        if isinstance(self.parser, OnePassEngine) and pipeline.pre_transform is None:
            self.engine = self.parser
        with GATE.in_use():
            pipeline.to(device).parts.eval()

    def tagger(self) -> TargetFinder:
        """What finds this model's targets, on its device: its own tagger, or else a bundled one."""
        return self._load_tagger().to(self.device)

    def _load_tagger(self) -> TargetFinder:
        """A bundled tagger is left on the CPU, since it may be a worker that first needs it."""
        if self._tagger is None:
            bundled = load_pipeline(BUNDLED_MODELS["bundled-fast"])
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
        """The first stage: leave out what can't be read, and locate the aspects that are asked for."""
        with GATE.in_use():
            self._set_up(requests, query)
            if any(request.parse is None for request in requests):
                self.check_parser()
            if query.implicit and not self.pipeline.finds_opinions:
                query = replace(query, implicit=False)
            texts = [request.text if _is_readable(request) else "" for request in requests]
            parses = [request.parse if text else None for request, text in zip(requests, texts, strict=True)]
            if self._uses_lemmas(query):
                unparsed = ["" if parse else text for text, parse in zip(texts, parses, strict=True)]
                parses = [given or new for given, new in zip(parses, self.parser(unparsed, lemmas=True), strict=True)]
            asked = []
            for number, request in enumerate(requests):
                if texts[number] and request.aspects is not None:
                    parse = parses[number] if query.inflections else None
                    # English endings would make "mois" the plural of "moi".
                    is_foreign = self.pipeline.is_multilingual and bool(other_language(request.text, ["en"]))
                    located = request.aspects.locate(request.text, parse, as_written=is_foreign and parse is None)
                    asked += [(number, span, group) for span, group in located.items()]
                    if not located and not query.implicit:
                        texts[number], parses[number] = "", None
        errors = {number: request.error for number, request in enumerate(requests) if request.error}
        languages, needs_targets = list(map(self.pipeline.language_of, texts)), [r.aspects is None for r in requests]
        items = {
            number: bare_items(text, request.verdict)
            for number, (text, request) in enumerate(zip(texts, requests, strict=True))
            if text and (request.verdict or may_have_heading(text))
        }
        return Chunk(texts, languages, parses, needs_targets, asked, errors, query, items)

    def run(self, chunk: Chunk, batch_size: int | None = None) -> Findings:
        """The second stage: parse, find and classify."""
        with GATE.in_use():
            return self.engine.run(chunk, batch_size)

    def finish(self, chunk: Chunk, findings: Findings) -> list[Result]:
        """The third stage: one result for each request."""
        with GATE.in_use():
            results = results_of(chunk, findings, self.pipeline)
        for number in chunk.items:
            if isinstance(found := results[number], list):
                results[number] = with_verdicts(found, chunk, number, self.pipeline.vocabulary.label_names)
        return results

    def predict(self, requests: Sequence[Request], query: Query, batch_size: int | None = None) -> list[Result]:
        """All three stages, in this process."""
        chunk = self.prepare(requests, query)
        return self.finish(chunk, self.run(chunk, batch_size))

    def _before_fork(self, requests: list[Request], query: Query) -> None:
        """Load what is needed and give the notices once, rather than in each worker."""
        with GATE.in_use():
            self.parser.warm_up()
            self._set_up(requests, query)
            if any(request.aspects is None and request.text for request in requests):
                self._load_tagger()
            identifier()

    def stream(
        self,
        parts: Iterable[S],
        query: Query,
        read: Callable[[S], list[Request]],
        convert: Callable[[S, list[Request], list[Result]], T],
        *,
        workers: int | None = None,
        batch_size: int | None = None,
        from_files: bool = False,
    ) -> Iterator[T]:
        """`convert` of each part of a job, with the requests that `read` finds in it and their results, in order.

        The workers read and convert too, so this process handles only the parts and what they come to. Beside
        a GPU, parts that come `from_files`, and so need nothing of this process, are made by a further one.
        """
        if workers is None:  # On a CPU, a transformer keeps every core busy by itself.
            workers = (
                0 if has_transformer(self.pipeline.module) and not self.runs_in_main_process else automatic_workers()
            )
        parts = iter(parts)
        ahead = list(islice(parts, 2 if workers else 0))
        if workers := workers if len(ahead) == 2 else 0:  # A short job isn't worth the fork.
            self._before_fork([request for part in ahead for request in read(part)], query)
        parts = chain(ahead, parts)

        def answer(*group: S) -> Iterator[T]:
            lists = list(map(read, group))
            results = iter(self.predict(list(chain(*lists)), query, batch_size))
            for part, requests in zip(group, lists, strict=True):
                yield convert(part, requests, list(islice(results, len(requests))))

        if not self.runs_in_main_process:
            return ordered_map(lambda part: next(answer(part)), parts, workers)
        groups = runs_of(parts, size=lambda _: 1, most=_PARTS_PER_GPU_CHUNK, full=_PARTS_PER_GPU_CHUNK)
        if not workers:
            return chain.from_iterable(ordered_map(lambda group: answer(*group), groups, 0))
        served = [self.engine, self.parser.batches] if isinstance(self.parser, OnePassEngine) else [self.engine]
        sent = read_in_fork(groups) if from_files and sys.platform == "linux" else map(pickle.dumps, groups)
        pickles = ordered_map(lambda group: [*map(pickle.dumps, answer(*pickle.loads(group)))], sent, workers, served)
        # Each part is unpickled only when it is wanted, so that its objects die young and cost the collector little.
        return map(pickle.loads, chain.from_iterable(pickles))
