"""The bundled models against BERT, both from token ids. They need no spaCy, so a bare GPU machine runs them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from aspectgraph.benchmarks.baselines import PairBaseline
from aspectgraph.benchmarks.cases import Case, in_form
from aspectgraph.benchmarks.timing import Pass, spread
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.datasets.corpus import parse_of
from aspectgraph.graphs.examples import Span
from aspectgraph.graphs.layout import to_device
from aspectgraph.graphs.samplers import plan_bounded_batches
from aspectgraph.models.execution import evaluating, inference_batch_size, inference_precision
from aspectgraph.models.one_pass import OnePass
from aspectgraph.pipeline.folder import load_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS

# In MiniLM's and BERT's vocabulary, whole English words start about here.
_FIRST_WORD = 2000
# A sentence's words, and the word ranges of its aspects.
Sentence = tuple[list[str], list[Span]]


def _sentences(work: Workload, model: OnePass) -> list[Sentence]:
    """Rest14's test sentences with their aspects. A synthetic word becomes a real one, so that it is one piece."""

    def real(word: str) -> str:
        return word if work.real else str(model.encoder.tokenizer.id_to_token(_FIRST_WORD + int(word[1:]))).strip("#")

    sentences = []
    for example in work.examples["rest14", "test"]:
        parse = parse_of(example)
        targets: list[Span] = [parse.cover(aspect.span) for aspect in example.aspects if aspect.span]
        sentences += [(list(map(real, parse.words)), targets)] * work.scale * bool(targets)
    return sentences


def _baseline(work: Workload, sentences: list[Sentence], size: int) -> Pass:
    bert = PairBaseline(work.bert, work.device)
    pairs = [(" ".join(words), " ".join(words[slice(*target)])) for words, targets in sentences for target in targets]
    batches = list(map(bert.encode, bert.sample(pairs, size, 4 * work.scale)))
    return lambda: sum(len(bert(inputs)) for inputs in batches)


def from_ids(work: Workload, name: str) -> Case:
    """Each sentence is encoded, parsed and searched for targets. As with BERT, the given targets are classified."""
    model, device = load_pipeline(BUNDLED_MODELS[name]).to(work.device).finder, work.device
    assert isinstance(model, OnePass), "the bundled models have heads"
    sentences, batches = _sentences(work, model), []
    lengths = np.array([len(words) for words, _ in sentences])
    for batch in plan_bounded_batches(lengths, inference_batch_size(model.repwalk, device)):
        rows = np.array([(row, *target) for row, number in enumerate(batch) for target in sentences[number][1]])
        batches.append((model.encoder.tokenize([sentences[number][0] for number in batch]), rows))
    batches = spread(batches, 5 * work.scale)

    def run(form: str) -> int:
        with evaluating(model), in_form(model.repwalk, form, device):
            for ids, rows in batches:
                model.targets(outputs := model.encode(ids))
                model.walk(outputs, model.trees(outputs), to_device(rows, device))
        return sum(len(rows) for _, rows in batches)

    baseline = {16 * work.scale: _baseline(work, sentences, 16 * work.scale)}
    return Case(lambda form: partial(run, form), baseline, inference_precision(model.repwalk, device), slow=True)


ONE_PASS_CASES: dict[str, Callable[[Workload], Case]] = {
    f"{name}-from-ids": partial(from_ids, name=name) for name in BUNDLED_MODELS
}
