"""Fine-tuning a one-pass model. Its heads share the encoder, so they are held to what they said before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.models.one_pass.heads import CONVENTIONS
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.training.loop import Task
from aspectgraph.training.one_pass_loss import heads_loss, loss_of
from aspectgraph.training.sentence_labels import SentenceLabels, self_labels, sentence_labels
from aspectgraph.training.tasks import by_text, span_f1


def _labelled_sentences(model: OnePass, examples: Sequence[Example]) -> list[SentenceLabels]:
    labels = model.walker.vocabulary.label_names
    bounded = ((example, passages_of(parse_of(example))) for example in by_text(examples))
    return [
        x for example, bounds in bounded for x in sentence_labels(example, bounds, labels, CONVENTIONS, implicit=False)
    ]


def with_self_distillation(task: Task, model: OnePass, examples: Sequence[Example], parser: Parser) -> Task:
    """The classifier's task, in which each step also repeats the model's first answers to as many sentences."""
    if any(example.parse is None for example in examples):  # Ready graphs give their texts alone.
        examples = [Example(parse.text, (), parse) for parse in parser([example.text for example in examples])]
    sentences = sorted(
        self_labels(model, _labelled_sentences(model, examples)), key=lambda sentence: len(sentence.parse)
    )
    rank = np.argsort(np.argsort(task.lengths, kind="stable"))

    def batches(plan: Sequence[np.ndarray]) -> Iterator[tuple[object, list[SentenceLabels]]]:
        for items, batch in zip(plan, task.batches(plan), strict=True):
            # Sentences of about the batch's length, chosen so that an epoch meets each.
            yield batch, [sentences[number] for number in np.unique(rank[items] * len(sentences) // len(rank))]

    def loss(both: tuple[object, list[SentenceLabels]]) -> Tensor:
        return task.loss(both[0]) + loss_of(model, both[1], labels=0)

    return replace(task, module=model, loss=loss, batches=batches, graphs=None)


def terms_task(model: OnePass, fit: Sequence[Example], val: Sequence[Example]) -> Task:
    """Teaches both conventions the examples' terms. Only the heads learn, so no label changes."""
    true = _labelled_sentences(model, fit)
    sentences = [
        said._replace(marks=sentence.marks) for said, sentence in zip(self_labels(model, true), true, strict=True)
    ]

    def loss(items: np.ndarray) -> Tensor:
        batch = [sentences[item] for item in items]
        ids = model.encoder.tokenize([sentence.parse.words for sentence in batch])
        with torch.no_grad():
            x = model.eval().encoder.encode(ids)
        return heads_loss(model, model.heads(x, ids.lengths), batch)

    def validate() -> dict[str, float]:
        return {"val_span_f1": span_f1(model, val)}

    lengths = np.array([len(sentence.parse) for sentence in sentences])
    return Task("tagger", model.heads, lengths, np.arange(len(sentences)), loss, validate, "val_span_f1")
