"""From examples to graphs, by way of a cache of parses.

Parsing is the only slow step, so it is the only one cached. The key is the texts themselves and the
parser's files, which leaves nothing that could go stale.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from aspectgraph.graphs.contexts import Context, contexts_of, with_placeholders
from aspectgraph.graphs.examples import Aspect, Example, Parse
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.progress import progress_bar
from aspectgraph.storage import atomic_file

# Raise this when the same pipeline would give another Parse for the same text.
_CACHE_VERSION = 1
_CHUNK = 500


def _parse_all(texts: list[str], parser: Parser) -> list[Parse]:
    parses: list[Parse] = []
    with progress_bar("Parsing", len(texts), "texts") as advance:
        for start in range(0, len(texts), _CHUNK):
            parses += (chunk := parser(texts[start : start + _CHUNK]))
            advance(len(chunk))
    return parses


def _parse_cached(texts: list[str], parser: Parser, folder: Path) -> list[Parse]:
    if not texts or parser.identity is None:
        return _parse_all(texts, parser)
    key = hashlib.sha256(json.dumps([_CACHE_VERSION, parser.identity, texts]).encode()).hexdigest()
    path = folder / f"parses-{key[:24]}.json"
    try:
        return [Parse(text=text, **row) for text, row in zip(texts, json.loads(path.read_bytes()), strict=True)]
    except (OSError, ValueError, TypeError):
        parses = _parse_all(texts, parser)
    rows = [
        {name: getattr(parse, name) for name in ("words", "heads", "relations", "tags", "starts")} for parse in parses
    ]
    # Two processes may both get here; each writes the same content, and the rename is atomic.
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(rows, separators=(",", ":")))
    return parses


def with_parses(examples: Sequence[Example], parser: Parser, folder: Path) -> list[Example]:
    """The examples, each with a parse: its own, or one that equal texts share."""
    texts = list(dict.fromkeys(example.text for example in examples if example.parse is None))
    parses = dict(zip(texts, _parse_cached(texts, parser, folder), strict=True))
    return [e if e.parse is not None else replace(e, parse=parses[e.text]) for e in examples]


def parse_of(example: Example) -> Parse:
    assert example.parse is not None, "with_parses comes first"
    return example.parse


def graded_contexts(
    examples: Sequence[Example], whole_words: int, placeholder_parser: Parser | None = None
) -> tuple[list[Context], list[Aspect]]:
    """The context of every aspect that can be learned or scored, and those aspects."""
    contexts, aspects = [], []
    for example in examples:
        graded = [aspect for aspect in example.aspects if aspect.is_learnable]
        contexts += contexts_of(parse_of(example), [aspect.span for aspect in graded], whole_words)
        aspects += graded
    return with_placeholders(contexts, placeholder_parser) if placeholder_parser else contexts, aspects


def store_of(contexts: Sequence[Context], aspects: Sequence[Aspect], vocabulary: Vocabulary) -> GraphStore:
    """Labelled graphs. If any aspect has a teacher's probabilities, all get a distribution as `target`."""
    targets = None
    if any(aspect.probabilities for aspect in aspects):
        certain = {label: [float(label == name) for name in vocabulary.labels] for label in vocabulary.labels}
        targets = torch.tensor([aspect.probabilities or certain[str(aspect.label)] for aspect in aspects])
    return GraphStore(contexts, vocabulary, [aspect.label for aspect in aspects], targets)
