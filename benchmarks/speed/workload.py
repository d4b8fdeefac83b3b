"""What is timed on: real graphs and BERT where they can be had, and stand-ins of the same size where not."""

import importlib.util
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from aspectgraph.errors import AspectGraphError
from aspectgraph.graphs import Aspect, Example, Parse, Vocabulary
from aspectgraph.graphs.contexts import contexts_of
from aspectgraph.graphs.examples import MAX_TEXT, Span
from aspectgraph.graphs.store import GraphStore
from aspectgraph.models import RepWalk
from aspectgraph.models.config import BERT

# Sentences, mean words per sentence, and mean aspects per sentence.
_SHAPES = {
    ("rest14", "train"): (1978, 17, 1.82),
    ("rest14", "test"): (600, 16, 1.87),
    ("twitter", "test"): (692, 22, 1),
}
_WORDS = 5000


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
    graded = [(example.parse, [a for a in example.aspects if a.is_graded]) for example in examples]
    contexts = [c for parse, aspects in graded for c in contexts_of(parse, [a.span for a in aspects], MAX_TEXT)]
    return GraphStore(contexts, vocabulary, [aspect.label for _, aspects in graded for aspect in aspects])


@dataclass
class Workload:
    """`quick` shrinks the data and the transformer, to check the benchmark itself."""

    device: torch.device
    repeats: int
    real: bool = True
    quick: bool = False
    _scratch: tempfile.TemporaryDirectory[str] = field(default_factory=tempfile.TemporaryDirectory)

    @cached_property
    def examples(self) -> dict[tuple[str, str], list[Example]]:
        if self.real and importlib.util.find_spec("spacy"):
            from aspectgraph.graphs.parsers.parsing import Parser
            from aspectgraph.training.data import Loader

            loader = Loader(Parser())
            try:
                return {key: loader.parsed(*key)[: 40 if self.quick else None] for key in _SHAPES}
            except AspectGraphError as error:
                print(f"Using synthetic trees: {error}")
        self.real = False
        return {
            key: synthetic(40 if self.quick else count, length, aspects, seed)
            for seed, (key, (count, length, aspects)) in enumerate(_SHAPES.items())
        }

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary().add(example.parse for examples in self.examples.values() for example in examples)

    @cached_property
    def raw_pairs(self) -> list[tuple[str, list[Span | None]]]:
        """Rest14's distinct sentences, each with its aspects."""
        examples = self.examples["rest14", "train"] + self.examples["rest14", "test"]
        spans = {example.text: [a.span for a in example.aspects if a.is_graded] for example in examples}
        return [(text, found) for text, found in spans.items() if found]

    def store(self, name: str, split: str) -> GraphStore:
        return store_for(self.examples[name, split], self.vocabulary)

    def longest(self, name: str) -> int:
        return max(
            len(e.parse) for key, examples in self.examples.items() if key[0] == name for e in examples if e.aspects
        )

    def repwalk(self) -> RepWalk:
        """The paper's sizes. Speed doesn't depend on the vectors' values, so they are random, and fixed."""
        torch.manual_seed(0)
        model = RepWalk(self.vocabulary, vectors=None)
        model.encoder.words.weight.requires_grad_(False).mul_(0.4)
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
                AutoConfig.from_pretrained(BERT)
                return BERT
            except OSError:
                print("Using BERT-base's shape with random weights")
        folder = Path(self._scratch.name, "bert")
        tiny = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
        BertModel(BertConfig(**tiny if self.quick else {})).save_pretrained(folder)
        names = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])
        BertTokenizer(vocab={name: i for i, name in enumerate(names)}).save_pretrained(folder)
        return str(folder)
