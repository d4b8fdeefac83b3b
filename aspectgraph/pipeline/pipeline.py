"""What a trained model is: training makes one, a folder stores it, and `Analyzer` serves it."""

from __future__ import annotations

import inspect
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import MAX_UNSPLIT_WORDS
from aspectgraph.graphs.parsers.language import language_of
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.pre_transforms import Transform, TransformedGraphs
from aspectgraph.graphs.store import Graphs, GraphStore
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.encoders.pieces import MultilingualTransformer
from aspectgraph.models.one_pass import Heads, OnePass
from aspectgraph.models.registry import arch_name
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.progress import notice

# A model that knows this share of a parser's relations has learned from that parser's trees, whatever else it saw.
_MOST_RELATIONS = 0.9
TargetFinder = AspectTagger | OnePass


@dataclass
class Pipeline:
    """All that a model folder holds, for a classifier that reads spaCy's trees. `OnePassPipeline` is the other kind.

    Attributes:
        module: The classifier.
        vocabulary: The ids that it, and the tagger, use.
        parser: The `name`, `version`, `language` and `relations` of the pipeline that it was trained with.
        settings: The keywords that rebuild a user's own module. Ours carry theirs in `config`.
        whole_words: Texts of up to this many words are judged whole.
        placeholder: Whether each text is parsed again with one word in place of its aspect.
        temperature: Divides the logits, so that confidences are calibrated.
        training: How it was trained, for the record.
        pre_transform: The user's function that changed each graph before the module saw it in training.
        finds_opinions: Whether this kind finds implicit opinions, and tells an opinion's target from a mere mention.
        tuning_settings: The defaults with which this kind is fine-tuned.
        unused_settings: The training settings that have no effect on it.
    """

    finds_opinions: ClassVar[bool] = False
    tuning_settings: ClassVar[dict[str, Any]] = {}
    unused_settings: ClassVar[tuple[str, ...]] = ()

    module: nn.Module
    vocabulary: Vocabulary
    parser: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    whole_words: int = MAX_UNSPLIT_WORDS
    placeholder: bool = False
    temperature: float = 1.0
    tagger: AspectTagger | None = None
    training: dict[str, Any] = field(default_factory=dict)
    card: str = ""
    metrics: str = ""
    pre_transform: Transform | None = None

    @classmethod
    def of_module(cls, module: nn.Module, parser: AnyParser) -> Pipeline:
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
        return cls(module, vocabulary.copy(), parser.description, settings)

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
    def finder(self) -> TargetFinder | None:
        """What finds this model's targets."""
        return self.tagger

    @property
    def parts(self) -> nn.ModuleDict:
        """All the weights, under the names that they are stored by."""
        return nn.ModuleDict({"model": self.module} | ({"tagger": self.tagger} if self.tagger else {}))

    @property
    def part_sizes(self) -> dict[str, Any]:
        """The entries of `config.json` that rebuild the parts beside the classifier."""
        tagger = self.tagger and {"size": self.tagger.size, "word_size": self.tagger.words.embedding_dim}
        return {"tagger": tagger, "heads": None}

    @property
    def is_multilingual(self) -> bool:
        """Whether it splits and parses each text by itself, by the rules of that text's language."""
        return False

    @property
    def languages(self) -> list[str]:
        """The codes of the languages that it reads."""
        return self.training.get("languages") or [self.parser["language"]]

    def language_of(self, text: str) -> str:
        """The language by whose rules it reads a text."""
        return language_of(text, self.languages) if self.is_multilingual else self.parser["language"]

    @property
    def needs(self) -> str:
        """What a model card says about parsing."""
        return f"It needs the spaCy pipeline {self.parser['name']} ({self.parser['version']})."

    @property
    def quotes_opinions(self) -> bool:
        """Whether the words' weights were trained towards the opinions."""
        return isinstance(self.module, RepWalk) and self.module.config.opinion_weight > 0

    def to(self, device: torch.device) -> Pipeline:
        """Move the weights, in place."""
        self.parts.to(device)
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


@dataclass
class OnePassPipeline(Pipeline):
    """A RepWalk whose encoder also parses and finds the targets, with `heads` in place of spaCy and a tagger."""

    finds_opinions = True
    tuning_settings = {
        "epochs": 5,
        "patience": 3,
        "select": "loss",
        "lr": 5e-4,
        "encoder_lr": 4e-5,
        "clip": 1.0,
        "average": 0.0,
    }
    unused_settings = ("whole_words", "placeholder", "common_words")

    module: RepWalk
    heads: Heads = field(kw_only=True)

    @property
    def finder(self) -> OnePass:
        return OnePass(self.module, self.heads)

    @property
    def parts(self) -> nn.ModuleDict:
        return nn.ModuleDict({"model": self.module, "heads": self.heads})

    @property
    def part_sizes(self) -> dict[str, Any]:
        return {"tagger": None, "heads": asdict(self.heads.config)}

    @property
    def is_multilingual(self) -> bool:
        return isinstance(self.module.encoder, MultilingualTransformer)

    @property
    def needs(self) -> str:
        return "It parses by itself, and needs no download."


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
