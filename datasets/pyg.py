"""The PyG datasets."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, InMemoryDataset

from aspectgraph.datasets.catalog import CATALOG, load_split
from aspectgraph.datasets.corpus import parse_of, with_parses
from aspectgraph.datasets.labels import label_names, unify_labels
from aspectgraph.datasets.reading import read_examples
from aspectgraph.graphs.contexts import contexts_of
from aspectgraph.graphs.examples import CONFLICT, MAX_TEXT, Example
from aspectgraph.graphs.layout import to_device
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.parsers.pipelines import DEFAULT_PARSER
from aspectgraph.graphs.sampling import plan_batches
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.graphs.vocabulary import SENTIMENTS, Vocabulary
from aspectgraph.progress import notice

Transform = Callable[[Data], Data]


class _SyntaxGraphs(InMemoryDataset):
    """One graph per aspect. `pre_transform` runs each time a dataset is made, so it can't go stale."""

    def __init__(
        self,
        root: Path,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        vectors: str | PathLike[str] | None,
        transform: Transform | None,
        pre_transform: Transform | None,
        pre_filter: Callable[[Data], bool] | None,
    ) -> None:
        super().__init__(str(root), transform, pre_transform, pre_filter, log=False)
        self.vocabulary = vocabulary
        self._vectors: Tensor | None = None if vectors is None else WordVectors(vectors).table(vocabulary)
        contexts, labels = [], []
        for example in examples:
            aspects = [aspect for aspect in example.aspects if aspect.label != CONFLICT]
            contexts += contexts_of(parse_of(example), [aspect.span for aspect in aspects], MAX_TEXT)
            labels += [aspect.label for aspect in aspects]
        self._store: GraphStore | None = GraphStore(contexts, vocabulary, labels)
        self._data, self.slices = self._store.collated()
        if (pre_transform or pre_filter) and contexts:
            graphs = [graph for graph in map(self.get, range(self.len())) if not pre_filter or pre_filter(graph)]
            graphs = [pre_transform(graph) for graph in graphs] if pre_transform else graphs
            self._data, self.slices = self.collate(graphs) if graphs else GraphStore([], vocabulary).collated()
            self._store = self._vectors = self._data_list = None

    def get(self, idx: int) -> Data:
        graph = super().get(idx)
        if self._vectors is not None:
            graph.x = self._vectors[graph.word]
        return graph

    @property
    def label_names(self) -> list[str]:
        return self.vocabulary.label_names

    @property
    def num_classes(self) -> int:
        return len(self.vocabulary.labels)

    @property
    def num_relations(self) -> int:
        return self.vocabulary.num_relations

    def to(self, device: int | str | torch.device) -> _SyntaxGraphs:
        """The dataset on a device, where `batches` then cuts its batches."""
        moved = copy.copy(self)
        moved._data_list = None
        moved._vectors = None if self._vectors is None else self._vectors.to(device)
        if self._store is None:
            moved._data = copy.copy(self._data).to(device)
        else:
            moved._store = self._store.to(torch.device(device))
            moved._data, _ = moved._store.collated()
        return moved

    def batches(self, batch_size: int = 32, *, shuffle: bool = False, by_length: bool = True) -> Iterator[Batch]:
        """One epoch of batches, cut from the flat tensors. With a transform they are collated as usual.

        Each batch's `graph_id` holds the positions of its graphs in this dataset.

        Args:
            batch_size: Graphs per batch.
            shuffle: Draw a new order from torch's random state.
            by_length: Put graphs of similar length together, which is faster. Without it and without
                `shuffle`, the order is the dataset's own.
        """
        graphs = np.asarray(self.indices(), np.int64)
        store = self._store if self.transform is None else None
        rng = np.random.default_rng(int(torch.randint(2**62, ()))) if shuffle else None
        if by_length and self._store is not None:
            plan = plan_batches(self._store.lengths[graphs], self._store.sentence[graphs], batch_size, rng)
        else:
            plan = plan_batches(np.ones(len(graphs)), np.arange(len(graphs)), batch_size, rng)
        for positions in plan:
            if store is None:
                batch = Batch.from_data_list([self[position] for position in positions.tolist()])
            else:
                batch = store.batch(graphs[positions], self._vectors)
            batch.graph_id = to_device(positions, batch.edge_index.device)
            yield batch


class AspectSentiment(_SyntaxGraphs):
    """A public benchmark, downloaded from a pinned commit and checked by SHA-256.

    ===================  ======  =====  ====================
    name                 train   test   labelled by
    ===================  ======  =====  ====================
    rest14               3,602   1,120  Pontiki et al. 2014
    laptop14             2,313   638    Pontiki et al. 2014
    twitter              6,248   692    Dong et al. 2014
    rest16               2,417   825    Pontiki et al. 2016
    mams                 11,186  1,336  Jiang et al. 2019
    arts-rest                    3,530  Xing et al. 2020
    arts-laptop                  1,877  Xing et al. 2020
    ===================  ======  =====  ====================

    Args:
        root: Where the raw files and the parses are kept.
        name: One of the above; `docs/datasets.md` lists a few more.
        split: ``train``, ``test``, ``val``, or ``fit`` (``train`` less ``val``).
        transform: Applied to a graph each time it is read.
        pre_transform: Applied to each graph once, when the dataset is made.
        pre_filter: Says which graphs to keep.
        release: ``v1`` or ``v2`` (the default) of SemEval-2014.
        vocabulary: The ids to use. The default covers all splits, and is the same for each.
        parser: A spaCy pipeline, by name, by folder or as an object.
        vectors: A spaCy package or a text file whose word vectors go into ``x``.
    """

    def __init__(
        self,
        root: str | PathLike[str],
        name: str,
        split: str = "train",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Callable[[Data], bool] | None = None,
        *,
        release: str | None = None,
        vocabulary: Vocabulary | None = None,
        parser: Any = DEFAULT_PARSER,
        vectors: str | PathLike[str] | None = None,
    ) -> None:
        self.name, self.split = name.lower(), split
        base, pipeline = Path(root).expanduser(), Parser(parser)

        def parsed(part: str) -> list[Example]:
            examples = load_split(base, self.name, part, release)
            return with_parses(examples, pipeline, base / self.name / "processed")

        examples = parsed(split)
        if vocabulary is None:
            vocabulary = Vocabulary()
            for part in CATALOG[self.name].files:
                vocabulary.add(map(parse_of, examples if part == split else parsed(part)))
        super().__init__(base / self.name, examples, vocabulary, vectors, transform, pre_transform, pre_filter)

    def __repr__(self) -> str:
        return f"AspectSentiment({self.name!r}, split={self.split!r}, graphs={len(self)})"


class AspectFileDataset(_SyntaxGraphs):
    """The aspects in a file of your own, in any format of `docs/formats.md`.

    The arguments are those of `AspectSentiment`, with `path` for the name. Other keywords, such as
    `text_column` or `skip_bad_rows`, say how to read the file. An aspect without a label has ``y = -1``.
    """

    def __init__(
        self,
        root: str | PathLike[str],
        path: str | PathLike[str],
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Callable[[Data], bool] | None = None,
        *,
        vocabulary: Vocabulary | None = None,
        parser: Any = DEFAULT_PARSER,
        vectors: str | PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        base = Path(root).expanduser()
        examples = unify_labels(read_examples(path, **options), () if vocabulary is None else vocabulary.labels)
        examples = with_parses([e for e in examples if e.aspects], Parser(parser), base / "processed")
        if not examples:
            notice(f"{path} names no aspects, so it gives no graphs. Add an aspect column, or name it.")
        if vocabulary is None:
            vocabulary = Vocabulary(labels=label_names(examples) or SENTIMENTS).add(map(parse_of, examples))
        super().__init__(base, examples, vocabulary, vectors, transform, pre_transform, pre_filter)
