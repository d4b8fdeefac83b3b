"""Fine-tuning a one-pass model. Its heads share the encoder, so they are held to what they said before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.layout import to_device
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.models.one_pass import CONVENTIONS, HeadOutputs, OnePass
from aspectgraph.models.repwalk import opinion_loss
from aspectgraph.training.sentence_labels import SentenceLabels, rows_of, self_labels, sentence_labels
from aspectgraph.training.tasks import by_text, span_f1
from aspectgraph.training.trainer import Task

# The weight of each head's loss, where the classifier's is 1.
# Few words are in a term, so the taggers' mean over words needs more.
_WEIGHTS = {"marks": 4.0, "implicit": 0.5, "arcs": 0.5, "relations": 0.2, "tags": 0.1}


def mean_where(losses: Tensor, known: Tensor) -> Tensor:
    return (losses * known).sum() / known.sum().clamp_min(1)


def _is_parsed(outputs: HeadOutputs, sentences: Sequence[SentenceLabels]) -> Tensor:
    """For each word, whether its sentence comes with a tree."""
    return to_device(np.array([sentence.has_tree for sentence in sentences]), outputs.x.device)[outputs.sentence].bool()


def _syntax_loss(model: OnePass, outputs: HeadOutputs, sentences: Sequence[SentenceLabels], trees: Tensor) -> Tensor:
    is_root, is_parsed = trees[0] < 0, _is_parsed(outputs, sentences)
    heads = torch.where(is_root, outputs.place, trees[0])
    relations = functional.cross_entropy(model.heads.relations(outputs, heads), trees[1] // 2, reduction="none")
    true_tags = model.repwalk.vocabulary.tags.ids(tag for sentence in sentences for tag in sentence.parse.tags)
    tags = functional.cross_entropy(outputs.tags, to_device(np.array(true_tags), heads.device), reduction="none")
    return (
        _WEIGHTS["arcs"] * mean_where(-outputs.arcs[outputs.sentence, outputs.place, heads], is_parsed)
        + _WEIGHTS["relations"] * mean_where(relations, is_parsed & ~is_root)
        + _WEIGHTS["tags"] * mean_where(tags, is_parsed)
    )


def _finding_loss(outputs: HeadOutputs, sentences: Sequence[SentenceLabels]) -> Tensor:
    marks = to_device(np.concatenate([sentence.marks for sentence in sentences]), outputs.x.device)
    implicit = to_device(np.array([sentence.implicit for sentence in sentences], np.float32), outputs.x.device)
    missed = functional.binary_cross_entropy_with_logits(outputs.implicit, implicit.nan_to_num(), reduction="none")
    marking = mean_where(-(marks * outputs.marks.log_softmax(2)).sum(2), marks.sum(2) > 0)
    return _WEIGHTS["marks"] * marking + _WEIGHTS["implicit"] * mean_where(missed, ~implicit.isnan())


def _walk_loss(
    model: OnePass, outputs: HeadOutputs, sentences: Sequence[SentenceLabels], trees: Tensor, weight: float
) -> Tensor:
    device, opinions = outputs.x.device, []
    for sentence in sentences:
        for target in sentence.targets:
            opinions.append(np.full(len(sentence.parse), np.nan) if target.opinion is None else target.opinion.copy())
            opinions[-1][slice(*target.words)] = np.nan  # The walk can't stop on the aspect.
    if not opinions:
        return outputs.x.new_zeros(())
    trace = model.walk(outputs, trees, rows_of(sentences, device))
    assert trace.weights is not None, "a one-pass model walks"
    labels = to_device(np.stack([target.label for sentence in sentences for target in sentence.targets]), device)
    wanted = to_device(np.concatenate(opinions, dtype=np.float32), device)
    quoting = model.repwalk.config.opinion_weight * opinion_loss(
        trace.weights.float(), wanted.nan_to_num(), ~wanted.isnan()
    )
    return weight * functional.cross_entropy(trace.logits.float(), labels) + quoting


def heads_loss(model: OnePass, outputs: HeadOutputs, sentences: Sequence[SentenceLabels]) -> Tensor:
    """The loss of the parser and the taggers alone."""
    trees = model.given_trees([sentence.parse for sentence in sentences])
    return _syntax_loss(model, outputs, sentences, trees) + _finding_loss(outputs, sentences)


def outputs_of(model: OnePass, sentences: Sequence[SentenceLabels]) -> HeadOutputs:
    return model.encode(model.encoder.tokenize([sentence.parse.words for sentence in sentences]))


def loss_of(
    model: OnePass,
    outputs: HeadOutputs,
    sentences: Sequence[SentenceLabels],
    *,
    syntax: float = 1.0,
    labels: float = 1.0,
) -> Tensor:
    """The whole loss. The keywords scale the parser's share and the classifier's.

    The walk runs on the given trees, and on the model's own where a sentence has none.
    """
    trees = model.given_trees([sentence.parse for sentence in sentences])
    if not all(sentence.has_tree for sentence in sentences):
        with torch.no_grad():
            trees = torch.where(_is_parsed(outputs, sentences), trees, model.trees(outputs))
    parsing = _syntax_loss(model, outputs, sentences, trees)
    return syntax * parsing + _finding_loss(outputs, sentences) + _walk_loss(model, outputs, sentences, trees, labels)


def _labelled_sentences(model: OnePass, examples: Sequence[Example]) -> list[SentenceLabels]:
    labels = model.repwalk.vocabulary.label_names
    bounded = ((example, passages_of(parse_of(example))) for example in by_text(examples))
    return [
        x for example, bounds in bounded for x in sentence_labels(example, bounds, labels, CONVENTIONS, implicit=False)
    ]


def with_self_distillation(task: Task, model: OnePass, examples: Sequence[Example], parser: AnyParser) -> Task:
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
        return task.loss(both[0]) + loss_of(model, outputs_of(model, both[1]), both[1], labels=0)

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
