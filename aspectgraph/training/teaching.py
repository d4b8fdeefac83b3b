"""A teacher's probabilities for labelled and unlabelled text, kept on disk chunk by chunk."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from aspectgraph.datasets.corpus import graded_contexts, parse_of, with_parses
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.splits import sentence_key
from aspectgraph.environment import cache_root
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Aspect, Example, Span
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.inference.judging import find_aspects
from aspectgraph.inference.rows import Query
from aspectgraph.jobs.inputs import opened
from aspectgraph.models.running import autocast, logits_of
from aspectgraph.progress import notice, progress_bar
from aspectgraph.storage import atomic_file

_CHUNK = 1000


def unlabelled(span: Span) -> Aspect:
    """An aspect that awaits the teacher. Its stand-in probabilities make it count as learnable."""
    return Aspect(span, probabilities=(1.0,))


def read_reviews(files: Iterable[str], options: ReadOptions) -> list[str]:
    texts: dict[str, None] = {}
    for file in files:
        with opened(file, replace(options, aspect_column="none", start_column=None, end_column=None)) as data:
            requests = [request for chunk in data.chunks(Query()) for request in chunk]
        if bad := [request.error for request in requests if request.error]:
            notice(f"{file}: skipped {len(bad)} bad rows. The first: {bad[0]}")
        texts |= dict.fromkeys(request.text for request in requests if request.text.strip())
    return list(texts)


def tagged_sentences(texts: Sequence[str], teacher: Analyzer, parser: Parser, held: set[str]) -> list[Example]:
    """The distinct sentences of `texts` in which the tagger finds an aspect, less those whose key is `held`."""
    seen, examples = set(held), []
    folder = cache_root() / "datasets" / "files" / "processed"
    with progress_bar("Finding aspects", len(texts), "reviews") as advance:
        for start in range(0, len(texts), _CHUNK):
            chunk, sentences = texts[start : start + _CHUNK], []
            reviews = with_parses([Example(text) for text in chunk if sentence_key(text) not in held], parser, folder)
            for parse in map(parse_of, reviews):
                for sentence in (parse.cut(*bounds) for bounds in passages_of(parse)):
                    if (key := sentence_key(sentence.text)) not in seen:
                        seen.add(key)
                        sentences.append(sentence)
            for sentence, spans in zip(sentences, find_aspects(teacher.predictor.tagger, sentences), strict=True):
                if spans:
                    examples.append(Example(sentence.text, tuple(map(unlabelled, spans)), sentence))
            advance(len(chunk))
    return examples


def _probabilities(teacher: Analyzer, examples: Sequence[Example]) -> list[list[float]]:
    parts = teacher.pipeline
    contexts, _ = graded_contexts(examples, parts.whole_words, teacher.predictor.parser if parts.placeholder else None)
    if not contexts:
        return []
    with autocast(parts.module, teacher.device, "auto"):
        logits = logits_of(parts.module, GraphStore(contexts, parts.vocabulary).to(teacher.device))
    return (logits / parts.temperature).softmax(dim=1).double().round(decimals=5).tolist()


def _kept_or_asked(teacher: Analyzer, identity: str, examples: Sequence[Example], folder: Path) -> list[list[float]]:
    asked = [(e.text, [a.span for a in e.aspects if a.is_learnable]) for e in examples]
    key = hashlib.sha256(json.dumps([identity, teacher.predictor.parser.identity, asked]).encode()).hexdigest()
    path = folder / f"{key[:24]}.json"
    try:
        if len(found := json.loads(path.read_bytes())) == sum(len(spans) for _, spans in asked):
            return found
    except (OSError, ValueError, TypeError):
        pass
    found = _probabilities(teacher, examples)
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(found))
    return found


def taught(teacher: Analyzer, identity: str, examples: Sequence[Example], gold_weight: float = 0) -> list[Example]:
    """The examples with the teacher's probabilities, into which a true label is mixed where there is one."""
    result, labels = [], teacher.labels

    def blended(aspect: Aspect, shares: list[float]) -> Aspect:
        weight = gold_weight * aspect.is_graded
        mixed = ((1 - weight) * p + weight * (name == aspect.label) for name, p in zip(labels, shares, strict=True))
        return replace(aspect, probabilities=tuple(mixed))

    with progress_bar("Asking the teacher", len(examples), "sentences") as advance:
        for start in range(0, len(examples), _CHUNK):
            chunk = examples[start : start + _CHUNK]
            answers = iter(_kept_or_asked(teacher, identity, chunk, cache_root() / "teachers"))
            for example in chunk:
                aspects = tuple(blended(a, next(answers)) if a.is_learnable else a for a in example.aspects)
                result.append(replace(example, aspects=aspects))
            advance(len(chunk))
    return result
