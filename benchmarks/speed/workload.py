"""What is timed on: real graphs and BERT where they can be had, and stand-ins of the same size where not."""

import importlib.util
import tempfile
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Batch

from aspectgraph.datasets.corpus import learnable_contexts, parse_of, store_of
from aspectgraph.environment import offline
from aspectgraph.errors import AspectGraphError
from aspectgraph.graphs import Aspect, Example, Parse, Vocabulary
from aspectgraph.graphs.examples import MAX_TEXT, Span
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.store import GraphStore
from aspectgraph.models import RepWalk
from aspectgraph.models.config import BERT
from aspectgraph.progress import notice
from aspectgraph.training.data import Loader

# Sentences, mean words per sentence, and mean aspects per sentence.
_SHAPES = {
    ("rest14", "train"): (1978, 17, 1.82),
    ("rest14", "test"): (600, 16, 1.87),
    ("twitter", "test"): (692, 22, 1),
}
_WORDS, _FEW = 5000, 20
Examples = dict[tuple[str, str], list[Example]]


def synthetic(count: int, mean_length: float, aspects: float, seed: int = 0, *, vary: bool = True) -> list[Example]:
    """Random trees over words with Zipf's frequencies. Longer sentences have more aspects, as real ones do."""
    rng, examples = np.random.default_rng(seed), []
    odds = 1 / np.arange(1, _WORDS + 1)
    for _ in range(count):
        n = int(np.clip(rng.gamma(3.8, mean_length / 3.8), 2, 79)) if vary else int(mean_length)
        heads = [-1] + [max(word - int(rng.geometric(0.25)), 0) for word in range(1, n)]
        words = [f"w{i}" for i in rng.choice(_WORDS, n, p=odds / odds.sum())]
        tags = [f"t{int(word[1:]) % 45}" for word in words]
        parse = Parse(words, heads, [f"r{i}" for i in rng.integers(44, size=n)], tags)
        chosen = rng.permutation(n)[: 1 + rng.poisson((aspects - 1) * n / mean_length)]
        labels = rng.choice(["negative", "neutral", "positive"], len(chosen)).tolist()
        found = (Aspect((parse.starts[i], parse.ends[i]), label) for i, label in zip(chosen, labels, strict=True))
        examples.append(Example(parse.text, tuple(found), parse))
    return examples


def store_for(examples: list[Example], vocabulary: Vocabulary) -> GraphStore:
    return store_of(*learnable_contexts(examples, MAX_TEXT), vocabulary)


def _real_examples(most: int | None) -> Examples | None:
    if not importlib.util.find_spec("spacy"):
        notice("Using synthetic trees, since spaCy is not installed.")
        return None
    loader = Loader(Parser())
    try:
        return {key: loader.parsed(*key)[:most] for key in _SHAPES}
    except AspectGraphError as error:
        notice(f"Using synthetic trees: {error}")
        return None


class Workload:
    """What the cases run on, and how.

    Args:
        device: Where they run.
        repeats: The timed passes of each side.
        real: Use Rest14 and Twitter if they can be had. The attribute says whether they could.
        quick: Shrink the data and the models, to check the benchmark itself.

    Attributes:
        scale: How much more a pass handles than on a CPU.
        copies: How many times over a dataset is laid out, to fill a GPU's batches. Each copy is encoded anew.
        channels: The width of a layer that is timed alone.
    """

    def __init__(self, device: torch.device, repeats: int, real: bool = True, quick: bool = False) -> None:
        self.device, self.repeats, self.quick = device, repeats, quick
        self.scale = 1 if device.type != "cuda" else 2 if quick else 10
        self.copies = 1 if self.scale == 1 else 2 if quick else 50
        self.channels = 16 if quick else 128
        found = _real_examples(_FEW if quick else None) if real else None
        self.real = found is not None
        self.examples = found or {
            key: synthetic(_FEW if quick else count, length, aspects, seed)
            for seed, (key, (count, length, aspects)) in enumerate(_SHAPES.items())
        }
        self._folder = tempfile.TemporaryDirectory()
        self.scratch = Path(self._folder.name)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary().add(parse_of(example) for examples in self.examples.values() for example in examples)

    @cached_property
    def raw_pairs(self) -> list[tuple[str, list[Span]]]:
        """Rest14's distinct sentences, each with its aspects."""
        examples = self.examples["rest14", "train"] + self.examples["rest14", "test"]
        spans = {example.text: [a.span for a in example.aspects if a.span and a.is_graded] for example in examples}
        return [(text, found) for text, found in spans.items() if found]

    def splits(self, name: str) -> list[str]:
        return [split for dataset, split in self.examples if dataset == name]

    def store(self, name: str, *splits: str) -> GraphStore:
        examples = [example for split in splits for example in self.examples[name, split]]
        return store_for([replace(e, parse=copy(e.parse)) for e in examples], self.vocabulary)

    @property
    def layer_batch(self) -> Batch:
        store = self.store("rest14", "test").to(self.device)
        return store.batch(np.arange(min(128, len(store))))

    def longest(self, name: str) -> int:
        return max(
            len(parse_of(e)) for key, examples in self.examples.items() if key[0] == name for e in examples if e.aspects
        )

    def repwalk(self) -> RepWalk:
        """The paper's sizes. Speed doesn't depend on the vectors' values, so they are random, and fixed."""
        torch.manual_seed(0)
        model = RepWalk(self.vocabulary, vectors=None, **{"gru_size": 8, "word_size": 8} if self.quick else {})
        model.get_parameter("encoder.words.weight").requires_grad_(False).mul_(0.4)
        return model.to(self.device)

    @cached_property
    def bert(self) -> str:
        """BERT-base by name, or a folder with its shape and random weights."""
        from transformers import AutoConfig, BertConfig, BertModel, BertTokenizer, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        words = self.vocabulary.words
        if self.real and not self.quick:
            try:
                AutoConfig.from_pretrained(BERT, local_files_only=offline())
                return BERT
            except OSError:
                notice("Using BERT-base's shape with random weights.")
        folder = self.scratch / "bert"
        tiny = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
        BertModel(BertConfig(**tiny if self.quick else {})).save_pretrained(folder)
        names = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])
        BertTokenizer(vocab={name: i for i, name in enumerate(names)}).save_pretrained(folder)
        return str(folder)
