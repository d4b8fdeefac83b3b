"""The saved model: a folder of JSON and safetensors, described in `docs/model-folder.md`."""

from __future__ import annotations

import hashlib
import json
import sys
from dataclasses import asdict, dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

import aspectgraph
from aspectgraph.errors import AspectGraphError, InputError, ModelError
from aspectgraph.graphs.contexts import WHOLE_WORDS
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.matmul import quantise
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.encoders.recurrent import word_embedding
from aspectgraph.models.encoders.transformer import TransformerEncoder
from aspectgraph.models.pair import PairClassifier
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.sagcn import SAGCN
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.storage import atomic_folder, sha256_of

FORMAT = 1
ARCHITECTURES: dict[str, type[AspectClassifier]] = {
    "repwalk": RepWalk,
    "sagcn": SAGCN,
    "pair": PairClassifier,
}
CONFIG, WEIGHTS, VOCABULARY, CARD = "config.json", "model.safetensors", "vocabulary.json", "README.md"
METRICS, RUN = "metrics.jsonl", "unfinished"
_OWN_ENTRIES = frozenset({CONFIG, WEIGHTS, VOCABULARY, CARD, METRICS, RUN, "encoder"})
_SCALE = ":scale"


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

    @property
    def arch(self) -> str:
        return arch_name(type(self.module))

    @property
    def word_embedding(self) -> nn.Embedding | None:
        """The classifier's fixed word vectors, which a tagger can share."""
        words = getattr(getattr(self.module, "encoder", None), "words", None)
        return words if isinstance(words, nn.Embedding) and not words.weight.requires_grad else None


def arch_name(kind: type) -> str:
    named = [name for name, ours in ARCHITECTURES.items() if kind is ours]
    return named[0] if named else f"{kind.__module__}:{kind.__qualname__}"


def is_model(folder: Path) -> bool:
    return (folder / VOCABULARY).is_file() and ((folder / CONFIG).is_file() or (folder / WEIGHTS).is_file())


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where saving would destroy something that the user didn't ask to replace."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a new folder for the model.")
    if is_model(folder) and not overwrite:
        raise InputError(f"{folder} already holds a model. Choose another folder, or pass --overwrite.")
    clashes = sorted(name for name in _OWN_ENTRIES - {RUN} if (folder / name).exists())
    if clashes and not is_model(folder):
        raise InputError(f"{folder} is not a model, and its {clashes[0]} would be lost. Choose another folder.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the working directory, and can't be replaced. Choose a folder below it.")


def _tensors(parts: Pipeline, compact: bool) -> dict[str, Tensor]:
    found = {f"model.{name}": tensor for name, tensor in parts.module.state_dict().items()}
    if parts.tagger is not None:
        found |= {f"tagger.{name}": tensor for name, tensor in parts.tagger.state_dict().items()}
        if parts.tagger.words is parts.word_embedding:
            del found["tagger.words.weight"]
    stored = {}
    for name, tensor in found.items():
        tensor = tensor.detach().to("cpu", copy=True).contiguous()
        if compact and tensor.is_floating_point() and tensor.dim() == 2 and tensor.numel() > 10_000:
            tensor, stored[name + _SCALE] = quantise(tensor)
        stored[name] = tensor
    return stored


def save_pipeline(parts: Pipeline, folder: Path, *, compact: bool = False) -> None:
    """Write the folder atomically. `compact` stores the large matrices as int8, a quarter of the size."""
    module, tagger = parts.module, parts.tagger
    with atomic_folder(folder, replaces=_OWN_ENTRIES) as fresh:
        save_file(_tensors(parts, compact), fresh / WEIGHTS)
        parts.vocabulary.save(fresh / VOCABULARY)
        (fresh / WEIGHTS).chmod((fresh / VOCABULARY).stat().st_mode)  # safetensors makes it private.
        if isinstance(encoder := getattr(module, "encoder", None), TransformerEncoder):
            encoder.save(fresh / "encoder")
        config = {
            "format_version": FORMAT,
            "aspectgraph": aspectgraph.__version__,
            "arch": parts.arch,
            "labels": parts.vocabulary.label_names,
            "settings": parts.settings | (asdict(module.config) if isinstance(module, AspectClassifier) else {}),
            "parser": parts.parser,
            "whole_words": parts.whole_words,
            "placeholder": parts.placeholder,
            "temperature": parts.temperature,
            "tagger": tagger and {"size": tagger.size, "word_size": tagger.words.embedding_dim},
            "training": parts.training,
            "weights_sha256": sha256_of(fresh / WEIGHTS),
            "vocabulary_stamp": parts.vocabulary.stamp,
        }
        (fresh / CONFIG).write_text(json.dumps(config, indent=1) + "\n")
        for name, text in ((CARD, parts.card), (METRICS, parts.metrics)):
            if text:
                (fresh / name).write_text(text, encoding="utf-8")


def fingerprint(folder: Path) -> str:
    """Changes whenever the model does, since the configuration holds the weights' checksum."""
    return hashlib.sha256((folder / CONFIG).read_bytes()).hexdigest()


def _module_class(name: str, given: type[nn.Module] | None, folder: Path) -> Any:
    """A user's class is looked up among the modules already imported. A folder never causes an import."""
    if given is not None or name in ARCHITECTURES:
        return given or ARCHITECTURES[name]
    home, _, path = name.partition(":")
    found: Any = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(home))
    if not (isinstance(found, type) and issubclass(found, nn.Module) and hasattr(found, "loss")):
        raise ModelError(
            f"{folder} holds a model of the class {name}, which aspectgraph doesn't have. "
            "If it is yours, pass it: aspectgraph.load(folder, arch=TheClass). Otherwise upgrade aspectgraph."
        )
    return found


def _read(folder: Path, arch: type[nn.Module] | None) -> Pipeline:
    config = json.loads((folder / CONFIG).read_bytes())
    if config["format_version"] > FORMAT:
        raise ModelError(
            f"{folder} has format {config['format_version']}, which is newer than this aspectgraph reads ({FORMAT}). "
            "Upgrade aspectgraph."
        )
    vocabulary = Vocabulary.load(folder / VOCABULARY)
    if vocabulary.stamp != config["vocabulary_stamp"] or vocabulary.label_names != config["labels"]:
        raise ValueError(f"{VOCABULARY} does not belong with {CONFIG}")
    if sha256_of(folder / WEIGHTS) != config["weights_sha256"]:
        raise ValueError(f"{WEIGHTS} has changed since it was saved")
    stored = load_file(folder / WEIGHTS)

    def state(prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): tensor * stored[name + _SCALE] if name + _SCALE in stored else tensor
            for name, tensor in stored.items()
            if name.startswith(prefix) and not name.endswith(_SCALE)
        }

    kind, settings = _module_class(config["arch"], arch, folder), config["settings"]
    module = kind(vocabulary, **settings, **({"_saved": folder} if issubclass(kind, AspectClassifier) else {}))
    module.load_state_dict(state("model."))
    parser = {key: config["parser"][key] for key in ("name", "version", "language", "relations")}
    parts = Pipeline(module.eval(), vocabulary, parser, settings, training=config["training"])
    parts.whole_words, parts.placeholder = int(config["whole_words"]), bool(config["placeholder"])
    parts.temperature = float(config["temperature"])
    parts.card, parts.metrics = (
        (folder / name).read_text("utf-8", "replace") if (folder / name).is_file() else "" for name in (CARD, METRICS)
    )
    if shape := config["tagger"]:
        weights = state("tagger.")
        words = parts.word_embedding
        if words is None or "words.weight" in weights:
            words = word_embedding(vocabulary, "saved", shape["word_size"], blank=True)
        parts.tagger = AspectTagger(vocabulary, words, shape["size"]).eval()
        parts.tagger.load_state_dict({"words.weight": words.weight} | weights)
    return parts


def load_pipeline(folder: Path, arch: type[nn.Module] | None = None) -> Pipeline:
    if not any((folder / name).exists() for name in (CONFIG, VOCABULARY)):
        unfinished = " Its training is unfinished: run the same command with --resume." * (folder / RUN).is_dir()
        raise ModelError(f"{folder} is not a saved model. Give the folder that `train` wrote.{unfinished}")
    try:
        with torch.random.fork_rng(devices=[]):
            return _read(folder, arch)
    except Exception as error:
        # A damaged file can surface as almost any type, from json, safetensors, tokenizers or torch.
        if isinstance(error, AspectGraphError) and not isinstance(error, InputError):
            raise
        cause = f"{CONFIG} lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise ModelError(f"The model in {folder} is damaged ({cause}). Copy it afresh, or train it again.") from error
