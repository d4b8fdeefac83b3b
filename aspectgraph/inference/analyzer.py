"""A trained model, ready for raw text."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator
from itertools import count, starmap
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from aspectgraph.devices import choose_device
from aspectgraph.errors import InputError, ModelError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.graphs.parsers.language import other_language
from aspectgraph.graphs.parsers.parser import AnyParser, Parser, chosen_parser
from aspectgraph.graphs.pre_transforms import Transform
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.predictor import Predictor
from aspectgraph.inference.requests import (
    AskedAspects,
    Aspects,
    Query,
    Request,
    TopicSeeds,
    asked_aspects,
    in_lists,
    request_for,
)
from aspectgraph.inference.results import Result
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.kernels.matmul import has_int8
from aspectgraph.pipeline.folder import Maker, check_destination, load_pipeline, save_pipeline
from aspectgraph.pipeline.hub import locate
from aspectgraph.pipeline.multilingual import LANGUAGES, MULTILINGUAL
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.progress import notice

if TYPE_CHECKING:
    import pandas
    from spacy.language import Language


def _pairs(texts: Iterable[Any], shared: AskedAspects | None) -> Iterator[tuple[str, Aspects | AskedAspects]]:
    """Each text with its aspects. A value that pandas or NumPy takes as missing is an empty text."""
    if hasattr(texts, "isna"):
        texts = ("" if missing else text for text, missing in zip(texts, texts.isna(), strict=True))
    for item in texts:
        text, aspects = item if isinstance(item, tuple | list) and len(item) == 2 else (item, shared)
        yield "" if isinstance(text, float) and math.isnan(text) else text, aspects


class Analyzer:
    """A classifier with its parser and aspect tagger. `aspectgraph.load` and `aspectgraph.train` return one."""

    def __init__(
        self, pipeline: Pipeline, device: str | torch.device = "auto", parser: AnyParser | None = None
    ) -> None:
        self.pipeline, self.device = pipeline, choose_device(device)
        self.predictor = Predictor(pipeline, self.device, parser)

    @classmethod
    def from_module(
        cls,
        module: nn.Module,
        parser: str | PathLike[str] | Language | Parser | None = None,
        *,
        pre_transform: Transform | None = None,
    ) -> Analyzer:
        """Predict with a module from your own training loop, on its device, or save it.

        Args:
            module: Maps a batch of our graphs to logits, and has their `vocabulary` as an attribute.
            parser: The spaCy pipeline that made its graphs, if not the default.
            pre_transform: What changed its graphs, if anything did.
        """
        reader = chosen_parser(parser) or Parser()
        pipeline = Pipeline.of_module(module, reader)
        pipeline.pre_transform = pre_transform
        return cls(pipeline, pipeline.device, reader)

    @property
    def module(self) -> nn.Module:
        """The classifier, which takes batches of graphs."""
        return self.pipeline.module

    @property
    def vocabulary(self) -> Vocabulary:
        return self.pipeline.vocabulary

    @property
    def labels(self) -> list[str]:
        return self.vocabulary.label_names

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False, compact: bool = False) -> None:
        """Write a model folder. `compact` stores the large matrices as int8, a quarter of the size."""
        check_destination(Path(folder), overwrite=overwrite)
        save_pipeline(self.pipeline, Path(folder), compact=compact)

    def _language_warning(self, requests: list[Request]) -> str | None:
        """What to say of the first text that is in another language than the model's."""
        for text, *_ in requests:
            if language := other_language(text, self.predictor.languages):
                remedy = f'Use load("{MULTILINGUAL}")' if language in LANGUAGES else "Translate it first"
                return (
                    f"{excerpt(text)} seems to be in another language ({language}) than the model's "
                    f"({', '.join(self.predictor.languages)}), so its predictions mean little. {remedy}."
                )
        return None

    def predict(
        self,
        text: str,
        aspects: Aspects = None,
        *,
        inflections: bool | None = None,
        implicit: bool = False,
        targets: str = "both",
    ) -> list[Prediction]:
        """The sentiment of each aspect in `text`. It warns if the text is in another language than the model's.

        Args:
            text: A sentence or a whole review.
            aspects: Terms, which give a prediction per occurrence, and `(start, end)` pairs; or a mapping
                from a name to its synonyms. Without them, the model finds the aspects.
            inflections: By default a term matches its plural and singular. `True` adds its other forms, such as
                "priced" for "price", and `False` matches it only as it is written.
            implicit: Add the opinions that name no aspect, as NULL targets.
            targets: What to find: all ``mentions`` of a term, only the targets of ``opinions``, or ``both``.
        """
        query = Query(inflections, implicit, targets, pictures=True)
        requests = [request_for(text, aspects)]
        if warning := self._language_warning(requests):
            warnings.warn(warning, stacklevel=2)
        [result] = self.predictor.predict(requests, query)
        if isinstance(result, InputError):
            raise result
        return result

    def pipe(
        self,
        texts: Iterable[str | tuple[str, Aspects]],
        aspects: Aspects = None,
        *,
        inflections: bool | None = None,
        batch_size: int | None = None,
        workers: int | None = None,
        implicit: bool = False,
        targets: str = "both",
    ) -> Iterator[list[Prediction]]:
        """`predict` over a stream of any length: one list per text, in order, in constant memory.

        Args:
            texts: Texts, or `(text, aspects)` pairs; a pandas Series will do. A missing value gives an empty list.
            aspects: The aspects of the texts that come without their own.
            inflections: As for `predict`.
            batch_size: Sentences of a usual length per forward pass. The default suits the model and the device.
            workers: Processes to fork, on Linux. The default is one per core, up to 8; 0 forks none.
            implicit: As for `predict`.
            targets: As for `predict`.
        """
        if isinstance(texts, str):
            raise InputError("`pipe` takes many texts, but this is one string. Use `predict`, or put it in a list.")
        if hasattr(texts, "columns"):
            raise InputError(
                "`pipe` takes texts, but this is a table. Use `predict_frame`, or give one of its columns."
            )
        query = Query(inflections, implicit, targets, pictures=True)
        lists, warned = in_lists(starmap(request_for, _pairs(texts, asked_aspects(aspects)))), False

        def with_warning(_: object, requests: list[Request], results: list[Result]) -> tuple[str | None, list[Result]]:
            return None if warned else self._language_warning(requests), results

        def predictions() -> Iterator[list[Prediction]]:
            nonlocal warned
            numbers = count()
            for warning, results in self.predictor.stream(
                lists, query, list, with_warning, workers=workers, batch_size=batch_size
            ):
                if warning and not warned:
                    warnings.warn(warning, stacklevel=2)
                    warned = True
                for result, number in zip(results, numbers, strict=False):
                    if isinstance(result, InputError):
                        raise InputError(f"Text {number}: {result}")
                    yield result

        return predictions()

    def predict_frame(
        self,
        frame: pandas.DataFrame,
        text: str | None = None,
        *,
        aspect: str | None = None,
        aspects: Aspects = None,
        inflections: bool | None = None,
        workers: int | None = None,
        implicit: bool = False,
        targets: str = "both",
        topics: TopicSeeds | str | PathLike[str] | None = None,
    ) -> pandas.DataFrame:
        """The rows that `aspectgraph predict` writes, for a pandas frame.

        Args:
            frame: One text per row.
            text: The column of texts, if its name is not a usual one.
            aspect: The column of aspects, likewise; ``"none"`` to ignore one.
            aspects: Terms to look for in every row, in place of a column or the tagger.
            inflections: As for `predict`.
            workers: As for `pipe`.
            implicit: As for `predict`.
            targets: As for `predict`.
            topics: Names with a few seed words each, or a file of them. Each aspect gets the nearest, or ``other``,
                in the `group` column.
        """
        from aspectgraph.reviews.frames import predict_frame

        asked = {"inflections": inflections, "implicit": implicit, "targets": targets}
        return predict_frame(self.predictor, frame, text, aspect, topics, workers, aspects, **asked)

    def __repr__(self) -> str:
        return f"Analyzer({self.pipeline.arch}, labels={self.labels}, device={self.device})"


def load(
    source: str | PathLike[str] | None = None,
    *,
    device: str | torch.device = "auto",
    int8: bool = False,
    parser: str | PathLike[str] | Language | None = None,
    arch: Maker | str | None = None,
    pre_transform: Transform | None = None,
) -> Analyzer:
    """Open a model.

    Args:
        source: A model folder, ``bundled`` (the default), ``bundled-fast``, ``multilingual`` or ``hf://owner/name``.
        device: ``auto`` takes a CUDA GPU if there is one.
        int8: Multiply in int8, which is faster on an x86 CPU with AVX2, above all for a transformer.
        parser: A spaCy pipeline in place of the one that the model names, or of a bundled model's own trees.
        arch: For a folder that holds your own module: its class, ``file.py:Class``, or a function from the
            vocabulary to it.
        pre_transform: For a model that was trained with one: that same function.
    """
    analyzer = Analyzer(load_pipeline(locate(source), arch, pre_transform), device, chosen_parser(parser))
    if int8 and not isinstance(analyzer.module, AspectClassifier):
        raise ModelError("int8 works only with aspectgraph's own encoders. Leave it out.")
    if int8 and isinstance(analyzer.module, AspectClassifier):
        if has_int8(analyzer.device):
            analyzer.module.encoder.use_int8()
        else:
            notice("int8 needs an x86 CPU with AVX2, so the model runs in float32.")
    return analyzer
