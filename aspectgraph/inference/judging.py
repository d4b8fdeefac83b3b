"""From a text's targets to predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from aspectgraph.drawing.picture import Picture
from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import Context, contexts_of, with_placeholders
from aspectgraph.graphs.examples import Span
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.inference.phrases import evidence_of, opinion_of
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Request, Result
from aspectgraph.models.inference import traces
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.pipeline.reading import Walk, parts_of

# A term that is merely mentioned has no opinion, so a neutral one is given a phrase only where that weighs much.
_LEAST_IF_NEUTRAL = 0.5


@dataclass(slots=True)
class Target:
    """A span to judge, or `None` for a NULL target. It gains a context, and then the model's result there."""

    span: Span | None
    group: str | None = None
    context: Context | None = None
    walk: Walk | None = None


def _place(requests: Sequence[Request], targets: Sequence[list[Target]], pipeline: Pipeline, parser: Parser) -> None:
    """Give a context to each target that has none. A request that has a bad span loses its targets."""
    pending = [(r, own) for r, own in zip(requests, targets, strict=True) if any(t.context is None for t in own)]
    unparsed = [request for request, _ in pending if request.parse is None]
    for request, parse in zip(unparsed, parser([request.text for request in unparsed]), strict=True):
        request.parse = parse
    for request, own in pending:
        placeless = [target for target in own if target.context is None]
        try:
            assert request.parse is not None, "it was parsed above"
            contexts = contexts_of(request.parse, [target.span for target in placeless], pipeline.whole_words)
            for target, context in zip(placeless, contexts, strict=True):
                target.context = context
        except InputError as error:
            request.error = error
            own.clear()


def _walk(targets: Sequence[Target], pipeline: Pipeline, parser: Parser, batch_size: int | None) -> None:
    """Run the model on a graph of each target's context."""
    contexts = [target.context for target in targets if target.context]
    contexts = with_placeholders(contexts, parser) if pipeline.placeholder else contexts
    store = GraphStore(contexts, pipeline.vocabulary).to(pipeline.device)
    for graphs, trace in traces(pipeline.module, store, batch_size):
        lengths, logits = store.lengths[graphs], trace.logits.float().cpu().numpy()
        weights, edges = parts_of(trace.weights, lengths), parts_of(trace.edge_probabilities, 2 * lengths - 1)
        for row, graph in enumerate(graphs.tolist()):
            is_cut = trace.windowed is not None and trace.windowed[row]
            targets[graph].context = contexts[graph]._replace(windowed=True) if is_cut else contexts[graph]
            targets[graph].walk = Walk(logits[row], weights[row], edges[row])


def _counted_once(predictions: list[Prediction], asked: int) -> list[Prediction]:
    """Without the implicit opinions that answer a fragment: in "The pizza? Burnt." the aspect has been named."""
    named = {(p.opinion.start, p.opinion.end): p.context for p in predictions if p.opinion and p.start is not None}

    def answers_a_fragment(p: Prediction) -> bool:
        if p.start is not None or p.opinion is None:
            return False
        context = named.get((p.opinion.start, p.opinion.end))
        return context is not None and context != p.context

    return predictions[:asked] + [p for p in predictions[asked:] if not answers_a_fragment(p)]


def judge(
    requests: Sequence[Request],
    targets: Sequence[list[Target]],
    pipeline: Pipeline,
    parser: Parser,
    batch_size: int | None,
    pictures: bool,
) -> list[Result]:
    """One result per request, with a prediction for each of its targets, in order."""
    _place(requests, targets, pipeline, parser)
    if unwalked := [target for own in targets for target in own if target.walk is None]:
        _walk(unwalked, pipeline, parser, batch_size)
    labels, cited = pipeline.vocabulary.label_names, getattr(pipeline.module, "evidence_words", None)
    logits = np.array([target.walk.logits for own in targets for target in own if target.walk], np.float32)
    shares = iter(pipeline.calibrated(torch.from_numpy(logits).view(-1, len(labels))).tolist())
    quotes = pipeline.quotes_opinions

    def prediction(text: str, target: Target) -> Prediction:
        context, walk, probabilities = target.context, target.walk, next(shares)
        assert context is not None and walk is not None, "every target was walked"
        weights, confidence = [] if walk.weights is None else walk.weights.tolist(), max(probabilities)
        label, (start, end) = labels[probabilities.index(confidence)], target.span or (None, None)
        return Prediction(
            text[start:end] if target.span else "NULL",
            start,
            end,
            label,
            confidence,
            dict(zip(labels, probabilities, strict=True)),
            evidence_of(context, weights, cited),
            (context.shift + context.parse.starts[0], context.shift + context.parse.ends[-1]),
            context.windowed,
            target.group,
            opinion_of(context, weights, _LEAST_IF_NEUTRAL * (label == "neutral")) if quotes and weights else None,
            Picture(context.parse, context.words, walk.weights, walk.edges) if pictures else None,
        )

    def result(request: Request, own: list[Target]) -> Result:
        predictions = [prediction(request.text, target) for target in own]
        return _counted_once(predictions, len(request.found or ())) if request.implicit else predictions

    return [request.error or result(request, own) for request, own in zip(requests, targets, strict=True)]
