"""From examples to graphs, by way of a cache of parses.

Parsing is the only slow step, so it is the only one cached. The key is the texts themselves and the
parser's files, which leaves nothing that could go stale.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from aspectgraph.cache import JSON, cached_json, entry_for
from aspectgraph.graphs.contexts import Context, contexts_of, with_placeholders
from aspectgraph.graphs.examples import Aspect, Example, Parse
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.progress import progress_bar

# Increment this when the same pipeline would give another Parse for the same text.
_CACHE_VERSION = 2
_KEPT = ("words", "heads", "relations", "tags", "starts", "ends")
_CHUNK = 500


def _parse_all(texts: list[str], parser: AnyParser) -> list[Parse]:
    parses: list[Parse] = []
    with progress_bar("Parsing", len(texts), "texts") as advance:
        for start in range(0, len(texts), _CHUNK):
            parses += (chunk := parser(texts[start : start + _CHUNK]))
            advance(len(chunk))
    return parses


def _unparsed(examples: Sequence[Example]) -> list[str]:
    return list(dict.fromkeys(example.text for example in examples if example.parse is None))


def parses_path(examples: Sequence[Example], parser: AnyParser, folder: Path) -> Path | None:
    """The file in which `with_parses` keeps these examples' parses, if it keeps any."""
    if not (texts := _unparsed(examples)) or parser.identity is None:
        return None
    return entry_for(folder, [_CACHE_VERSION, parser.identity, texts]) / JSON


def with_parses(examples: Sequence[Example], parser: AnyParser, folder: Path, *, force: bool = False) -> list[Example]:
    """The examples, each with a parse: its own, or one that equal texts share. `force` parses them anew."""
    texts = _unparsed(examples)

    def rows() -> list[dict[str, list[object]]]:
        return [{name: getattr(parse, name) for name in _KEPT} for parse in _parse_all(texts, parser)]

    def read(stored: list[dict[str, Any]]) -> list[Parse]:
        return [Parse(text=text, **row) for text, row in zip(texts, stored, strict=True)]

    path = parses_path(examples, parser, folder)
    found = cached_json(path.parent, rows, read, force=force) if path else _parse_all(texts, parser)
    parses = dict(zip(texts, found, strict=True))
    return [e if e.parse is not None else replace(e, parse=parses[e.text]) for e in examples]


def parse_of(example: Example) -> Parse:
    assert example.parse is not None, "with_parses comes first"
    return example.parse


def learnable_contexts(
    examples: Sequence[Example], whole_words: int, placeholder_parser: AnyParser | None = None
) -> tuple[list[Context], list[Aspect]]:
    """The context of every aspect that can be learned or scored, and those aspects.

    A text of up to `whole_words` words is its own context. A `placeholder_parser` parses each context again, with one
    word in place of the aspect.
    """
    contexts, aspects = [], []
    for example in examples:
        learnable = [aspect for aspect in example.aspects if aspect.is_learnable]
        contexts += contexts_of(parse_of(example), [aspect.span for aspect in learnable], whole_words)
        aspects += learnable
    return with_placeholders(contexts, placeholder_parser) if placeholder_parser else contexts, aspects


def store_of(contexts: Sequence[Context], aspects: Sequence[Aspect], vocabulary: Vocabulary) -> GraphStore:
    """Labelled graphs. If any aspect has a teacher's probabilities, all get a distribution as `target`."""
    targets = None
    if any(aspect.probabilities for aspect in aspects):
        one_hot = {label: [float(label == name) for name in vocabulary.labels] for label in vocabulary.labels}
        targets = torch.tensor([aspect.probabilities or one_hot[str(aspect.label)] for aspect in aspects])
    opinions = [[opinion.span for opinion in aspect.opinions if opinion.span] for aspect in aspects]
    return GraphStore(contexts, vocabulary, [a.label for a in aspects], targets, opinions if any(opinions) else None)
