"""The PyG datasets."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset, InMemoryDataset
from torch_geometric.data.dataset import IndexType

from aspectgraph.datasets.catalog import CATALOG, load_split
from aspectgraph.datasets.corpus import parse_of, parses_path, store_of, with_parses
from aspectgraph.datasets.labels import label_names, unify_labels
from aspectgraph.datasets.readers import read_examples
from aspectgraph.datasets.splits import sentence_key
from aspectgraph.devices import choose_device
from aspectgraph.errors import InputError
from aspectgraph.graphs.batch import PER_NODE
from aspectgraph.graphs.contexts import contexts_of
from aspectgraph.graphs.examples import CONFLICT, MAX_TEXT, Example
from aspectgraph.graphs.layout import all_to_device
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.parsers.pipelines import DEFAULT_PARSER
from aspectgraph.graphs.pre_transforms import Transform, pre_transformed
from aspectgraph.graphs.pretrained import features_in_context, names_transformer
from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.graphs.vocabulary import CONTACT, SENTIMENTS, Vocabulary
from aspectgraph.progress import notice

if TYPE_CHECKING:
    from spacy.language import Language


def _stackable(graph: Data) -> Data:
    """`ToDense` pads `x` alone, and `DenseDataLoader` stacks every field. So pad ours too, and drop `edge_type`."""
    if isinstance(graph, Data) and "edge_index" not in graph and "adj" in graph and "mask" in graph:
        for name in PER_NODE:
            if name in graph:
                values = graph[name]
                graph[name] = torch.cat([values, values.new_zeros(len(graph.mask) - len(values), *values.shape[1:])])
        del graph.edge_type, graph.num_nodes
    return graph


class _GraphDataset(InMemoryDataset):
    """One graph per aspect. `pre_transform` runs each time a dataset is made, so it can't go stale.

    Attributes:
        vocabulary: The ids that the graphs use.
        parser: What parsed the texts that came without a parse.
    """

    def __init__(
        self,
        root: Path,
        parser: str | PathLike[str] | Language,
        transform: Transform | None,
        pre_transform: Transform | None,
        pre_filter: Callable[[Data], bool] | None,
        force_reload: bool,
    ) -> None:
        super().__init__(str(root), transform, pre_transform, pre_filter, log=False, force_reload=force_reload)
        self.parser = Parser(parser)
        self._raw: list[Path] = []
        self._processed: list[Path] = []

    @property
    def raw_file_names(self) -> list[str]:
        return [str(path.absolute()) for path in self._raw]

    @property
    def processed_file_names(self) -> list[str]:
        """The cached parses and features. The graphs are made from those each time."""
        return [str(path.relative_to(self.processed_dir)) for path in self._processed]

    def _parsed(self, examples: Sequence[Example]) -> list[Example]:
        folder = Path(self.processed_dir)
        self._processed += filter(None, [parses_path(examples, self.parser, folder)])
        return with_parses(examples, self.parser, folder, force=self.force_reload)

    def _fill(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        vectors: str | PathLike[str] | None,
        device: str | torch.device,
    ) -> None:
        self.vocabulary = vocabulary
        contexts, aspects = [], []
        for example in examples:
            own = [aspect for aspect in example.aspects if aspect.label != CONFLICT]
            contexts += contexts_of(parse_of(example), [aspect.span for aspect in own], MAX_TEXT)
            aspects += own
        store = store_of(contexts, aspects, vocabulary)
        if vectors is not None and not names_transformer(vectors):
            own_words = Vocabulary().add(store.parses)  # A given vocabulary may lack some that have vectors.
            rows = own_words.words.ids(word.lower() for parse in store.parses for word in parse.words)
            store.add_features(WordVectors(vectors).table(own_words), np.array(rows, int))
        elif vectors is not None and contexts:
            table, path = features_in_context(
                vectors, store.parses, Path(self.processed_dir), choose_device(device), force=self.force_reload
            )
            store.add_features(table)
            self._processed.append(path)
        self._hold(store)
        if (self.pre_transform or self.pre_filter) and contexts:
            graphs = list(filter(self.pre_filter or (lambda _: True), map(self.get, range(self.len()))))
            graphs = (
                [_stackable(pre_transformed(graph, self.pre_transform)) for graph in graphs]
                if self.pre_transform
                else graphs
            )
            self._hold(GraphStore([], vocabulary))
            if graphs:
                self.data, self.slices = self.collate(graphs)

    def _hold(self, store: GraphStore) -> None:
        self.data, self.slices = store.collated()
        self._store, self._stored = store, self._data

    def _unchanged_store(self) -> GraphStore | None:
        """The store, unless the dataset's data or any field of it has been replaced since."""
        data, tensors = self._data, self._store.tensors
        if data is not self._stored or set(data.keys()) != {*tensors, "text", "vocabulary_stamp", "num_nodes"}:
            return None
        texts = [data.text] if isinstance(data.text, str) else data.text
        same = texts == self._store.texts and all(data[key] is tensor for key, tensor in tensors.items())
        return self._store if same else None

    def get(self, idx: int) -> Data:
        graph = super().get(idx)
        if self._data is self._stored and "x" not in graph:
            graph.x = self._store.features(idx)
        return graph

    def __getitem__(self, idx: int | np.integer | IndexType) -> Dataset | Data:
        found = super().__getitem__(idx)
        return found if self.transform is None else _stackable(found)

    @property
    def label_names(self) -> list[str]:
        return self.vocabulary.label_names

    @property
    def num_classes(self) -> int:
        return len(self.vocabulary.labels)

    @property
    def num_relations(self) -> int:
        return self.vocabulary.num_relations

    def to(self, device: int | str | torch.device) -> _GraphDataset:
        """The dataset on a device, where `batches` then cuts its batches."""
        if (store := self._unchanged_store()) is not None:
            moved = copy.copy(self)
            moved._hold(store.to(torch.device(device)))
        else:
            moved = self.copy() if len(self) else copy.copy(self)
            moved.data = copy.copy(moved._data).to(device)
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
        graphs, store = np.asarray(self.indices(), np.int64), self._unchanged_store()
        rng = np.random.default_rng(int(torch.randint(2**62, ()))) if shuffle else None
        if by_length and store is not None:
            plan = plan_batches(store.lengths[graphs], store.sentence[graphs], batch_size, rng)
        else:
            plan = plan_batches(np.ones(len(graphs)), np.arange(len(graphs)), batch_size, rng)
        if store is not None and self.transform is None:
            batches = store.batches([graphs[positions] for positions in plan])
        else:
            batches = (Batch.from_data_list([self[position] for position in part.tolist()]) for part in plan)
        ids: list[Tensor] = []
        for number, batch in enumerate(batches):
            ids = ids or all_to_device(plan, batch.ptr.device)
            batch.graph_id = ids[number]
            yield batch


def store_under(dataset: object) -> GraphStore | None:
    """The store whose graphs a dataset of ours gives, unless it transforms them or has been edited."""
    return dataset._unchanged_store() if isinstance(dataset, _GraphDataset) and dataset.transform is None else None


class AspectSentiment(_GraphDataset):
    """A public benchmark, downloaded from a pinned commit and checked by SHA-256.

    Args:
        root: Where the raw files and the parses are kept.
        name: Such as ``rest14``, ``laptop14``, ``twitter`` or ``mams``; `docs/datasets.md` lists them all, with their
            sizes and credits. ``laptop14+rest14`` joins several, less the training sentences that validate or test one.
        split: ``train``, ``test``, ``val``, or ``fit`` (``train`` less ``val``).
        transform: Applied to a graph each time it is read.
        pre_transform: Applied to each graph once, when the dataset is made.
        pre_filter: Says which graphs to keep.
        release: ``v1`` or ``v2`` (the default) of SemEval-2014.
        vocabulary: The ids to use. The default covers all splits, and is the same for each.
        parser: A spaCy pipeline, by name, by folder or as an object. The default is the small one of its language.
        vectors: A spaCy package or a text file whose word vectors go into ``x``; or a Hugging Face
            encoder, by name or folder, whose features of each word in its sentence do.
        force_reload: Parse the texts, and encode them, anew rather than take them from ``processed_paths``.
        device: Where a Hugging Face encoder makes `vectors`. The graphs are on the CPU in any case.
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
        parser: str | PathLike[str] | Language | None = None,
        vectors: str | PathLike[str] | None = None,
        force_reload: bool = False,
        device: str | torch.device = "auto",
    ) -> None:
        self.name, self.split = name.lower(), split
        base, names = Path(root).expanduser(), self.name.split("+")
        # In a joint dataset, a release is that of the parts that have releases.
        releases = {
            one: release if len(names) == 1 or one not in CATALOG or CATALOG[one].releases else None for one in names
        }
        parts = [load_split(base, one, split, releases[one]) for one in releases]
        if parser is None:
            parser, *more = {CATALOG[one].parser for one in names}
            if parser is None or more:
                raise InputError(f"spaCy has no one pipeline for {self.name}. Give one that suits it as `parser=`.")
        super().__init__(base / self.name, parser, transform, pre_transform, pre_filter, force_reload)
        grown, examples = Vocabulary(), []
        for one, own in zip(releases, parts, strict=True):
            entry, chosen = CATALOG[one], releases[one]
            self._raw += [base / one / "raw" / Path(file).name for file in entry.files_of(split, chosen)]
            examples += (own := self._parsed(own))
            for part in entry.files if vocabulary is None else ():
                grown.add(map(parse_of, own if part == split else self._parsed(load_split(base, one, part, chosen))))
        if len(releases) > 1 and split in ("train", "fit"):
            kept_apart = ("val", "test") if split == "fit" else ("test",)
            others = [(one, part) for one in releases for part in kept_apart if part in CATALOG[one].splits]
            held = {sentence_key(e.text) for one, part in others for e in load_split(base, one, part, releases[one])}
            examples = [example for example in examples if sentence_key(example.text) not in held]
        self._fill(examples, vocabulary or grown, vectors, device)

    def __repr__(self) -> str:
        return f"AspectSentiment({self.name!r}, split={self.split!r}, graphs={len(self)})"


class AspectFileDataset(_GraphDataset):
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
        parser: str | PathLike[str] | Language = DEFAULT_PARSER,
        vectors: str | PathLike[str] | None = None,
        force_reload: bool = False,
        device: str | torch.device = "auto",
        **options: Any,
    ) -> None:
        super().__init__(Path(root).expanduser(), parser, transform, pre_transform, pre_filter, force_reload)
        self._raw = [Path(path)]
        examples = unify_labels(read_examples(path, **options), () if vocabulary is None else vocabulary.labels)
        examples = self._parsed([e for e in examples if e.aspects])
        if not examples:
            notice(f"{path} names no aspects, so it gives no graphs. Add an aspect column, or name it.")
        if vocabulary is None:
            # A model saves its vocabulary, which must hold no contacts, and not spell out the first sentences.
            seen = Vocabulary().add(map(parse_of, examples))
            words = sorted(word for word in seen.words if not CONTACT.search(word))
            vocabulary = Vocabulary(words, seen.tags, seen.relations, label_names(examples) or SENTIMENTS)
        self._fill(examples, vocabulary, vectors, device)
