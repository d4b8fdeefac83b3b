"""One text and one span to one graph."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
from torch_geometric.data import Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import Context
from aspectgraph.graphs.examples import Parse, Span, check_span
from aspectgraph.graphs.parsers.parser import Parser, parse_of_doc
from aspectgraph.graphs.parsers.pipelines import DEFAULT_PARSER
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vocabulary import Vocabulary

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc


class SyntaxGraphBuilder:
    """Builds RepWalk's syntax graph: the dependency tree, re-rooted at the aspect.

    Each word gets a stop node, a leaf at which the walk can end. So a text of n words gives a plain `Data` with 2n
    nodes (the words, then their stop nodes) and 2n - 1 edges that point away from the aspect. `docs/graphs.md` lists
    the fields.

    Args:
        vocabulary: Gives the ids, and is left as it is. Without one, the builder keeps its own, which
            grows with each new word.
        parser: A spaCy pipeline, by name, by folder or as an object. It is loaded only for raw text.
    """

    def __init__(
        self, vocabulary: Vocabulary | None = None, parser: str | PathLike[str] | Language = DEFAULT_PARSER
    ) -> None:
        self._grows = vocabulary is None
        self.vocabulary = Vocabulary() if vocabulary is None else vocabulary
        self._parser = Parser(parser)

    def __call__(self, text: str | Doc | Parse, span: Span | None = None, label: str | None = None) -> Data:
        """The graph for the characters `span` of `text`; `None` is an opinion that names no aspect."""
        if isinstance(text, str):
            parse = self._parser([text])[0]
        elif isinstance(text, Parse):
            parse = text
        elif hasattr(text, "has_annotation"):
            parse = parse_of_doc(text)
        else:
            raise InputError(f"Can't build a graph from {type(text).__name__}. Give a string, Doc or Parse.")
        word_range = (0, 0) if span is None else parse.cover(check_span(parse.text, span))
        if self._grows:
            self.vocabulary.add([parse])
        store = GraphStore([Context(parse, word_range)], self.vocabulary, [label])
        return store.batch(np.array([0])).get_example(0)
