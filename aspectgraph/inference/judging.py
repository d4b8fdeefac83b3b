"""From parsed requests to predictions."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from aspectgraph.drawing.picture import Picture
from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import Context, contexts_of, with_placeholders
from aspectgraph.graphs.examples import Span
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.inference.requests import Request
from aspectgraph.models.running import traces
from aspectgraph.pipeline.pipeline import Pipeline

Result = list[Prediction] | InputError
# Evidence leaves out a word that has less than this share of the heaviest one's weight.
_NEGLIGIBLE = 0.05


def _evidence(context: Context, weights: np.ndarray | None, count: int | None) -> list[Evidence]:
    if weights is None:
        return []
    parse, shift, values = context.parse, context.shift, weights.tolist()
    typed = (word for word in range(len(values)) if values[word] > 0 and not parse.is_added(word))
    heaviest = sorted(typed, key=values.__getitem__, reverse=True)[:count]
    places = ((parse.starts[w], parse.ends[w], values[w]) for w in heaviest)
    return [
        Evidence(parse.text[start:end], start + shift, end + shift, weight)
        for start, end, weight in places
        if weight >= _NEGLIGIBLE * values[heaviest[0]]
    ]


def _split(values: Tensor | None, sizes: np.ndarray) -> list[np.ndarray] | list[None]:
    if values is None:
        return [None] * len(sizes)
    flat, ends = values.float().cpu().numpy(), np.cumsum(sizes).tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def judge(
    requests: Sequence[Request],
    parts: Pipeline,
    parser: Parser,
    device: object,
    batch_size: int | None,
    pictures: bool,
) -> list[Result]:
    """One result per request, with its predictions in the order of its spans."""
    results: list[Result] = [request.error or [] for request in requests]
    contexts: list[Context] = []
    owners: list[tuple[int, Span | None, str | None]] = []
    for number, request in enumerate(requests):
        if request.parse and request.found:
            try:
                contexts += contexts_of(request.parse, list(request.found), parts.whole_words)
                owners += [(number, span, group) for span, group in request.found.items()]
            except InputError as error:
                results[number] = error
    if not contexts:
        return results
    if parts.placeholder:
        contexts = with_placeholders(contexts, parser)

    store = GraphStore(contexts, parts.vocabulary).to(str(device))
    labels, cited = parts.vocabulary.label_names, getattr(parts.module, "evidence_words", None)
    made: dict[int, Prediction] = {}
    for graphs, trace in traces(parts.module, store, batch_size):
        lengths = store.lengths[graphs]
        weights = _split(trace.weights, lengths)
        edges = _split(trace.edge_probabilities if pictures else None, 2 * lengths - 1)
        probabilities = (trace.logits.float() / parts.temperature).softmax(dim=1).tolist()
        for row, graph in enumerate(graphs.tolist()):
            context, (number, span, group) = contexts[graph], owners[graph]
            confidence = max(probabilities[row])
            start, end = span or (None, None)
            made[graph] = Prediction(
                requests[number].text[start:end] if span else "NULL",
                start,
                end,
                labels[probabilities[row].index(confidence)],
                confidence,
                dict(zip(labels, probabilities[row], strict=True)),
                _evidence(context, weights[row], cited),
                (context.shift + context.parse.starts[0], context.shift + context.parse.ends[-1]),
                context.windowed or (trace.windowed is not None and bool(trace.windowed[row])),
                group,
                None,
                Picture(context.parse, context.words, weights[row], edges[row]) if pictures else None,
            )
    for graph, (number, _, _) in enumerate(owners):
        if isinstance(result := results[number], list):
            result.append(made[graph])
    return results
