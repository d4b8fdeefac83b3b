"""What a trained model is: training makes one, a folder stores it, and `Analyzer` serves it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import WHOLE_WORDS
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.pre_transforms import Transform, TransformedGraphs
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.inference.one_pass_engine import OnePassParser
from aspectgraph.models.execution import Graphs
from aspectgraph.models.one_pass.heads import Heads
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.models.registry import arch_name
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.progress import notice

# A model that knows this share of a parser's relations has learned from that parser's trees, whatever else it saw.
_MOST_RELATIONS = 0.9


@dataclass
class Pipeline:
    """All that a model folder holds.

    Attributes:
        module: The classifier.
        vocabulary: The ids that it, and the tagger, use.
        parser: The `name`, `version`, `language` and `relations` of the pipeline that it was trained with.
        settings: The keywords that rebuild a user's own module. Ours carry theirs in `config`.
        whole_words: Texts of up to this many words are judged whole.
        placeholder: Whether each text is parsed again with one word in place of its aspect.
        temperature: Divides the logits, so that confidences are calibrated.
        training: How it was trained, for the record.
        heads: With these, the module's encoder also parses and finds targets, in place of spaCy and a tagger.
        pre_transform: The user's function that changed each graph before the module saw it in training.
    """

    module: nn.Module
    vocabulary: Vocabulary
    parser: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    whole_words: int = WHOLE_WORDS
    placeholder: bool = False
    temperature: float = 1.0
    tagger: AspectTagger | None = None
    training: dict[str, Any] = field(default_factory=dict)
    card: str = ""
    metrics: str = ""
    heads: Heads | None = None
    pre_transform: Transform | None = None

    @classmethod
    def of_module(cls, module: nn.Module, parser: Parser) -> Pipeline:
        """A module that was trained elsewhere, on graphs that `parser` made. The module is shared, not copied."""
        module = getattr(module, "_orig_mod", module)  # What `torch.compile` wrapped.
        module = module.module if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel) else module
        vocabulary, keywords = vocabulary_of(module), own_keywords(type(module))
        values = {name: getattr(module, name, module) for name in keywords}
        settings = {name: value for name, value in values.items() if isinstance(value, int | float | str | None)}
        if unknown := [name for name in keywords if name not in settings]:
            notice(
                f"{type(module).__name__} keeps no plain attribute for its argument {unknown[0]!r}, so a saved folder "
                "won't record it. Open one with aspectgraph.load(folder, arch=lambda vocabulary: YourModel(...))."
            )
        return cls(module, vocabulary.copy(), describe_parser(parser), settings)

    @property
    def arch(self) -> str:
        return arch_name(type(self.module))

    @property
    def device(self) -> torch.device:
        return device_of(self.module)

    @property
    def word_embedding(self) -> nn.Embedding | None:
        """The classifier's fixed word vectors, which a tagger can share."""
        words = getattr(getattr(self.module, "encoder", None), "words", None)
        return words if isinstance(words, nn.Embedding) and not words.weight.requires_grad else None

    @property
    def one_pass(self) -> OnePass | None:
        return OnePass(self.module, self.heads) if self.heads and isinstance(self.module, RepWalk) else None

    @property
    def target_tagger(self) -> AspectTagger | OnePass | None:
        """What finds this model's targets."""
        return self.one_pass or self.tagger

    @property
    def quotes_opinions(self) -> bool:
        """Whether the words' weights were trained towards the opinions."""
        return isinstance(self.module, RepWalk) and self.module.config.opinion_weight > 0

    def default_parser(self) -> Parser:
        return OnePassParser(model, self.parser) if (model := self.one_pass) else Parser(self.parser["name"])

    def to(self, device: torch.device) -> Pipeline:
        """Move the weights, in place."""
        nn.ModuleList([self.module, *filter(None, [self.tagger, self.heads])]).to(device)
        return self

    def graphs(self, store: GraphStore, device: torch.device | None = None) -> Graphs:
        """The graphs as this model must see them, by default on its device."""
        if self.pre_transform is None:
            return store.to(device or self.device)
        return TransformedGraphs(store, self.pre_transform, device or self.device)

    @property
    def foreign_relations(self) -> list[str]:
        """If the model learned from another parser's trees than the recorded one's, the relations that show it."""
        known, made = self.vocabulary.relations, {*self.parser.get("relations", ()), *Vocabulary().relations} - {"ROOT"}
        if not self.parser.get("relations") or sum(name in known for name in made) >= _MOST_RELATIONS * len(made):
            return []
        return [name for name in known.names[::2] if name not in made and name != "ROOT"]

    def calibrated(self, logits: Tensor) -> Tensor:
        return (logits / self.temperature).softmax(dim=1)


def own_keywords(kind: type) -> list[str]:
    """The named arguments of a module's constructor, except the vocabulary and the settings of its config."""
    parameters = list(inspect.signature(kind).parameters.values())
    named = [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    settings = getattr(getattr(kind, "config_class", None), "__dataclass_fields__", {})
    return [name for name in named[1:] if not name.startswith("_") and name not in settings]


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters(), torch.empty(0)).device


def vocabulary_of(module: nn.Module) -> Vocabulary:
    if not isinstance(module, nn.Module):
        raise InputError(f"This is a {type(module).__name__}, not a torch module. Give the trained module itself.")
    if not isinstance(vocabulary := getattr(module, "vocabulary", None), Vocabulary):
        raise InputError(
            f"{type(module).__name__} doesn't say which ids it uses. Set module.vocabulary = dataset.vocabulary."
        )
    return vocabulary


def describe_parser(parser: Parser) -> dict[str, Any]:
    meta = parser.meta
    relations = sorted(meta.get("labels", {}).get("parser", []))
    return {"name": parser.name, "version": meta["version"], "language": meta["lang"], "relations": relations}
