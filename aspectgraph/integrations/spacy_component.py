"""The component behind `nlp.add_pipe("aspectgraph")`."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parsing import parse_of_doc
from aspectgraph.graphs.parsers.preparing import prepare
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Request, check_targets, query_of, request_for
from aspectgraph.pipeline.folder import is_model
from aspectgraph.pipeline.hub import locate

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
        check_targets(targets)
        self.nlp, self.source, self.asks, self.spans_key = nlp, model, query_of(aspects), spans_key
        self.device, self.implicit, self.targets = device, implicit, targets
        self._model: Analyzer | None = None
        for name in _EXTENSIONS:
            if not Span.has_extension(name):
                Span.set_extension(name, default=None)
        # While a saved pipeline is being loaded, the model's own folder may be long gone.
        if model is None or model.startswith("hf://") or locate(model).exists():
            _ = self.model

    @property
    def model(self) -> Analyzer:
        if self._model is None:
            self._model = load(self.source, device=self.device, parser=self.nlp)
            self._warn_of_other_parses(self._model)
        return self._model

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
        request = request_for(doc.text, self.asks, implicit=self.implicit, targets=self.targets)
        request.parse = parse_of_doc(doc)
        # HTML, a curly "wasn’t" and the like misled the pipeline, so such a text is parsed again, prepared.
        if self.nlp.has_pipe("parser") and prepare(request.text, self.nlp.lang).text.split() != request.text.split():
            request.parse = None
        return request

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        predictor = self.model.predictor
        for batch in minibatch(docs, batch_size):
            requests = predictor.read([self._request(doc) for doc in batch])
            for doc, result in zip(batch, predictor.judge(requests, pictures=False), strict=True):
                if isinstance(result, InputError):
                    raise result
                doc.spans[self.spans_key] = [_span(doc, found) for found in result if found.start is not None]
                if self.implicit:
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
