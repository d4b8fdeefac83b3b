"""The component behind `nlp.add_pipe("aspectgraph")`."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import srsly
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

from aspectgraph.errors import InputError, ModelError
from aspectgraph.graphs.parsers.parser import chosen_parser, parse_of_doc
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Query, Request, asked_aspects, request_for
from aspectgraph.pipeline.folder import is_model
from aspectgraph.pipeline.hub import locate
from aspectgraph.pipeline.multilingual import MULTILINGUAL
from aspectgraph.text.preparation import prepare

# Values must be plain, so that a Doc can still be serialised.
_EXTENSIONS = ("confidence", "probabilities", "evidence", "opinion")
_MOST_UNKNOWN_LABELS = 0.2


def _span(doc: Doc, found: Prediction) -> Span:
    """An opinion that names no aspect spans its own words, or else its sentence."""
    whole = found.opinion[1:3] if found.opinion else found.context
    start, end = whole if found.start is None or found.end is None else (found.start, found.end)
    span = doc.char_span(start, end, found.label, alignment_mode="expand")
    span._.confidence, span._.probabilities = found.confidence, found.probabilities
    span._.evidence = [tuple(word) for word in found.evidence]
    span._.opinion = tuple(found.opinion) if found.opinion else None
    return span


class AspectComponent:
    """Fills `doc.spans[spans_key]` from the pipeline's own parse. A span's label is its sentiment."""

    def __init__(
        self,
        nlp: Language,
        model: str | None,
        aspects: list[str] | None,
        spans_key: str,
        device: str,
        implicit: bool = False,
        targets: str = "both",
    ) -> None:
        self.nlp, self.source, self.aspects, self.spans_key = nlp, model, asked_aspects(aspects), spans_key
        self.device, self.query = device, Query(implicit=implicit, targets=targets)
        self._model: Analyzer | None = None
        for name in _EXTENSIONS:
            if not Span.has_extension(name):
                Span.set_extension(name, default=None)
        # While a saved pipeline is being loaded, the model's own folder may be long gone, and nothing need be fetched.
        if model is None or model.startswith("hf://") or (model != MULTILINGUAL and locate(model).exists()):
            _ = self.model

    @property
    def model(self) -> Analyzer:
        if self._model is None:
            self._model = self._loaded(self.source)
            if not self._model.pipeline.is_multilingual:
                self._warn_of_other_parses(self._model)
        return self._model

    def _loaded(self, source: str | None) -> Analyzer:
        """A multilingual model keeps to its own trees, since each language's parser makes another kind."""
        model = load(source, device=self.device)
        if model.pipeline.is_multilingual:
            return model
        return Analyzer(model.pipeline, self.device, chosen_parser(self.nlp))

    def _warn_of_other_parses(self, model: Analyzer) -> None:
        trained = model.pipeline.parser
        remedy = "so its predictions will be poor. Use that pipeline, or train a model with this one."
        if self.nlp.lang != trained["language"]:
            cause = f"This pipeline's language is {self.nlp.lang!r}, but the model's is {trained['language']!r}"
            warnings.warn(f"{cause} ({trained['name']}), {remedy}", stacklevel=2)
        labels = set(self.nlp.pipe_labels.get("parser", ()))
        unknown = labels - {*trained["relations"], *model.vocabulary.relations}
        if len(unknown) > _MOST_UNKNOWN_LABELS * len(labels):
            cause = f"The model, trained on {trained['name']}, lacks {len(unknown)} of this parser's dependency labels"
            warnings.warn(f"{cause}, {remedy}", stacklevel=2)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def _request(self, doc: Doc) -> Request:
        request = request_for(doc.text, self.aspects)
        if self.model.pipeline.is_multilingual:
            return request
        parse = parse_of_doc(doc)
        # HTML, a curly "wasn’t" and the like misled the pipeline, so such a text is parsed again, prepared.
        if self.nlp.has_pipe("parser") and prepare(request.text, self.nlp.lang).text.split() != request.text.split():
            return request
        return request._replace(parse=parse)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        predictor = self.model.predictor
        for batch in minibatch(docs, batch_size):
            results = predictor.predict([self._request(doc) for doc in batch], self.query)
            for doc, result in zip(batch, results, strict=True):
                if isinstance(result, InputError):
                    raise result
                doc.spans[self.spans_key] = [_span(doc, found) for found in result if found.start is not None]
                if self.query.implicit:
                    unnamed = [_span(doc, found) for found in result if found.start is None]
                    doc.spans[f"{self.spans_key}_implicit"] = unnamed
                yield doc

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        """A saved pipeline holds a copy of the model, so that it gives the same answers wherever it goes."""
        self.model.save(path, overwrite=True)

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> "AspectComponent":
        if is_model(Path(path)):
            self.source, self._model = str(path), None
        return self

    def to_bytes(self, exclude: Iterable[str] = ()) -> bytes:
        """The files that `to_disk` writes."""
        with TemporaryDirectory() as scratch:
            self.to_disk(folder := Path(scratch, "model"))
            files = (path for path in folder.rglob("*") if path.is_file())
            return srsly.msgpack_dumps({path.relative_to(folder).as_posix(): path.read_bytes() for path in files})

    def from_bytes(self, data: bytes, exclude: Iterable[str] = ()) -> "AspectComponent":
        with TemporaryDirectory() as scratch:
            for name, content in srsly.msgpack_loads(data).items():
                if not (path := Path(scratch, name).resolve()).is_relative_to(Path(scratch).resolve()):
                    raise ModelError(f"These bytes hold a file outside the model's folder: {name!r}. Save them anew.")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            self._model = self._loaded(scratch)
        return self
