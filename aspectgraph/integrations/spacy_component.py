"""The component behind `nlp.add_pipe("aspectgraph")`."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spacy.tokens import Span
from spacy.util import minibatch

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parsing import Parser, parse_of_doc
from aspectgraph.inference.analyzer import load
from aspectgraph.inference.requests import prepare, request_for
from aspectgraph.pipeline.folder import is_model

# Values must be plain, so that a Doc can still be serialised.
_EXTENSIONS = ("confidence", "probabilities", "evidence")
_MOST_UNKNOWN_LABELS = 0.2


class AspectComponent:
    """Fills `doc.spans[spans_key]` from the pipeline's own parse. A span's label is its sentiment."""

    def __init__(self, nlp: Any, model: str | None, aspects: list[str] | None, spans_key: str, device: str) -> None:
        self.nlp, self.source, self.aspects, self.spans_key, self.device = (
            nlp,
            model,
            aspects,
            spans_key,
            device,
        )
        self._model: Any = None
        for name in _EXTENSIONS:
            if not Span.has_extension(name):
                Span.set_extension(name, default=None)
        # While a saved pipeline is being loaded, the model's own folder may be long gone.
        if model is None or model.startswith("hf://") or Path(model).exists():
            _ = self.model

    @property
    def model(self) -> Any:
        if self._model is None:
            self._model = load(self.source, device=self.device, parser=self.nlp)
            self._warn_of_other_parses(self._model.pipeline.parser)
        return self._model

    def _warn_of_other_parses(self, trained: dict[str, Any]) -> None:
        remedy = "so its predictions will be poor. Use that pipeline, or train a model with this one."
        if self.nlp.lang != trained["language"]:
            cause = f"This pipeline's language is {self.nlp.lang!r}, but the model's is {trained['language']!r}"
            warnings.warn(f"{cause} ({trained['name']}), {remedy}", stacklevel=2)
        labels = set(self.nlp.pipe_labels.get("parser", ()))
        unknown = labels - {*trained["relations"], *self._model.vocabulary.relations}
        if len(unknown) > _MOST_UNKNOWN_LABELS * len(labels):
            cause = f"The model, trained on {trained['name']}, lacks {len(unknown)} of this parser's dependency labels"
            warnings.warn(f"{cause}, {remedy}", stacklevel=2)

    def __call__(self, doc: Any) -> Any:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Any], *, batch_size: int = 256) -> Iterator[Any]:
        for batch in minibatch(docs, batch_size):
            requests = [request_for(doc.text, self.aspects) for doc in batch]
            for request, doc in zip(requests, batch, strict=True):
                request.parse = parse_of_doc(doc)
            prepare(requests, Parser(self.nlp), inflections=False, lemmas=False)
            for doc, result in zip(batch, self.model.predictor.judge(requests, pictures=False), strict=True):
                if isinstance(result, InputError):
                    raise result
                doc.spans[self.spans_key] = []
                for found in result:
                    span = doc.char_span(found.start, found.end, found.label, alignment_mode="expand")
                    span._.confidence, span._.probabilities = found.confidence, found.probabilities
                    span._.evidence = [tuple(word) for word in found.evidence]
                    doc.spans[self.spans_key].append(span)
                yield doc

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        """A saved pipeline holds a copy of the model, so that it gives the same answers wherever it goes."""
        self.model.save(path, overwrite=True)

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> "AspectComponent":
        if is_model(Path(path)):
            self.source, self._model = str(path), None
        return self
