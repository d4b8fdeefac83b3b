"""The saved model: a folder of JSON and safetensors, described in `docs/model-folder.md`."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import reduce
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

import aspectgraph
from aspectgraph.errors import AspectGraphError, InputError, ModelError
from aspectgraph.graphs.pre_transforms import Transform, name_of
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.encoders.encoded import Encoder
from aspectgraph.models.encoders.pieces import PieceEncoder
from aspectgraph.models.encoders.recurrent import word_embedding
from aspectgraph.models.encoders.wordpieces import read_tokenizer
from aspectgraph.models.one_pass import Heads
from aspectgraph.models.registry import ARCHITECTURES, module_class
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline import weights
from aspectgraph.pipeline.card import model_card
from aspectgraph.pipeline.manifest import FORMAT, Manifest, PairLimits, check_counts
from aspectgraph.pipeline.pipeline import OnePassPipeline, Pipeline
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_folder, reserved, sha256_of

CONFIG, WEIGHTS, VOCABULARY, CARD = "config.json", "model.safetensors", "vocabulary.json", "README.md"
METRICS, RUN, ENCODER = "metrics.jsonl", "unfinished", "encoder"
RUN_IDENTITY = "run.json"
# What an unfinished run keeps in its folder. Any other file there is the user's.
RUN_FILES = (RUN_IDENTITY, METRICS, "classifier.safetensors", "tagger.safetensors")
_ENCODER_FILES = [f"{ENCODER}/{name}" for name in (CONFIG, "tokenizer.json", "pairs.json")]
_OWN_ENTRIES = (CONFIG, WEIGHTS, VOCABULARY, CARD, METRICS, ENCODER)
_OWN_FILES = [*_OWN_ENTRIES[:-1], *_ENCODER_FILES, *(f"{RUN}/{name}" for name in RUN_FILES)]
# A class, which gets the vocabulary and the saved settings, or a function of the vocabulary alone.
Maker = Callable[..., nn.Module]


def is_model(folder: Path) -> bool:
    return (folder / VOCABULARY).is_file() and ((folder / CONFIG).is_file() or (folder / WEIGHTS).is_file())


def is_unfinished(folder: Path) -> bool:
    """Whether a run of ours has begun there, and not ended."""
    try:
        return "data_hash" in json.loads((folder / RUN / RUN_IDENTITY).read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where saving would destroy something that the user didn't ask to replace."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a new folder for the model.")
    if is_model(folder) and not overwrite:
        raise InputError(f"{folder} already holds a model. Choose another folder, or pass `overwrite=True`.")
    clashes = sorted(name for name in _OWN_ENTRIES if (folder / name).exists())
    if clashes and not is_model(folder):
        raise InputError(f"{folder} is not a model, and its {clashes[0]} would be lost. Choose another folder.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the working directory, and can't be replaced. Choose a folder below it.")


def save_pipeline(pipeline: Pipeline, folder: Path, *, compact: bool = False) -> None:
    """Write the folder atomically. `compact` stores the large matrices as int8, a quarter of the size."""
    module = pipeline.module
    if spoilt := weights.first_not_finite(pipeline):
        raise InputError(f"{spoilt} is not finite, so the model was not saved. Train it again at a lower rate.")
    with (
        reserved(folder),
        atomic_folder(folder, replaces=_OWN_FILES if is_model(folder) or is_unfinished(folder) else ()) as fresh,
    ):
        save_file(weights.packed(pipeline, compact), fresh / WEIGHTS)
        pipeline.vocabulary.save(fresh / VOCABULARY)
        if isinstance(encoder := getattr(module, "encoder", None), Encoder):
            encoder.save(fresh / ENCODER)
        config = {
            "format_version": FORMAT,
            "aspectgraph": aspectgraph.__version__,
            "arch": pipeline.arch,
            "labels": pipeline.vocabulary.label_names,
            "settings": pipeline.settings | (asdict(module.config) if isinstance(module, AspectClassifier) else {}),
            **{name: getattr(pipeline, name) for name in ("parser", "whole_words", "placeholder", "temperature")},
            **pipeline.part_sizes,
            "training": pipeline.training,
            "weights_sha256": sha256_of(fresh / WEIGHTS),
            "vocabulary_stamp": pipeline.vocabulary.stamp,
            "encoder_sha256": {name: sha256_of(fresh / name) for name in _ENCODER_FILES if (fresh / name).exists()},
            "pre_transform": pipeline.pre_transform and name_of(pipeline.pre_transform),
        }
        Manifest.model_validate(config)  # What would not open is not written.
        (fresh / CONFIG).write_text(json.dumps(config, indent=1) + "\n")
        for name, text in ((CARD, pipeline.card or model_card(pipeline)), (METRICS, pipeline.metrics)):
            if text:
                (fresh / name).write_text(text, encoding="utf-8", errors="backslashreplace")


def fingerprint(folder: Path) -> str:
    """Changes whenever the model does, since the configuration holds the weights' checksum."""
    return hashlib.sha256((folder / CONFIG).read_bytes()).hexdigest()


@contextmanager
def _blaming(folder: Path, name: str) -> Iterator[None]:
    """A damaged file can surface as almost any type of error, from json, safetensors, tokenizers or torch."""
    try:
        yield
    except Exception as error:
        if isinstance(error, AspectGraphError) and not isinstance(error, InputError):
            raise
        cause = " ".join(str(error).split())[:200]
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
        message = f"The model in {folder} is damaged ({name}: {cause}). Copy it afresh, or train it again."
        raise ModelError(message) from error


def _manifest(folder: Path) -> Manifest:
    config = json.loads((folder / CONFIG).read_bytes())
    version = config.get("format_version") if isinstance(config, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ModelError(
            f"{folder} has format {version}, which is newer than this aspectgraph reads ({FORMAT}). "
            "Upgrade aspectgraph."
        )
    return Manifest.model_validate(config)


def _check_encoder(folder: Path) -> None:
    """Its tokenizer must give no id and no length that its embeddings lack."""
    with _blaming(folder, f"{ENCODER}/{CONFIG}"):
        check_counts(config := json.loads((folder / ENCODER / CONFIG).read_bytes()))
        pieces, positions = (float(config.get(key, "inf")) for key in ("vocab_size", "max_position_embeddings"))
    with _blaming(folder, f"{ENCODER}/pairs.json"):
        if (path := folder / ENCODER / "pairs.json").exists():  # Not every encoder reads pairs.
            pairs = PairLimits.model_validate_json(path.read_bytes(), strict=True)
            if pairs.limit > positions or pairs.padding >= pieces:
                raise ValueError(f"it does not belong with {ENCODER}/{CONFIG}")
    with _blaming(folder, f"{ENCODER}/tokenizer.json"):
        if max(read_tokenizer(folder / ENCODER).get_vocab().values()) >= pieces:
            raise ValueError(f"it does not belong with {ENCODER}/{CONFIG}")


def _maker(name: str, folder: Path) -> Maker:
    """A user's class is looked up among the modules already imported. A folder never causes an import."""
    if name in ARCHITECTURES:
        return ARCHITECTURES[name]
    home, _, path = name.partition(":")
    found: object = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(home))
    if not (isinstance(found, type) and issubclass(found, nn.Module) and hasattr(found, "loss")):
        raise ModelError(
            f"{folder} holds a model of the class {name}, which aspectgraph doesn't have. "
            "If it is yours, pass it: aspectgraph.load(folder, arch=TheClass), or --arch file.py:Class. "
            "Otherwise upgrade aspectgraph."
        )
    return found


def _check_pre_transform(folder: Path, needed: str | None, given: Transform | None) -> None:
    if needed and given is None:
        raise ModelError(
            f"{folder} holds a model that learned from graphs which {needed} had changed. Pass that function, in "
            "Python: aspectgraph.load(folder, pre_transform=...)."
        )
    if needed and given is not None and name_of(given) != needed:
        notice(f"The model was trained with the pre_transform {needed}, and now gets {name_of(given)}.")


def _blank(folder: Path, saved: Manifest, make: Maker, vocabulary: Vocabulary, tensors: dict[str, Tensor]) -> Pipeline:
    """The pipeline that the configuration describes, awaiting its weights."""
    keywords = saved.settings if isinstance(make, type) else {}
    ours = isinstance(make, type) and issubclass(make, AspectClassifier)
    module = make(vocabulary, **keywords | ({"_saved": folder} if ours else {}))
    pipeline = Pipeline(module, vocabulary, saved.parser.model_dump(), saved.settings)
    if saved.heads:
        if not (isinstance(module, RepWalk) and module.conv and isinstance(module.encoder, PieceEncoder)):
            raise ValueError("only a RepWalk that reads each sentence once can have heads")
        pipeline = OnePassPipeline(**vars(pipeline), heads=Heads(vocabulary, module.channels, saved.heads))
    pipeline.whole_words, pipeline.placeholder = saved.whole_words, saved.placeholder
    pipeline.temperature, pipeline.training = saved.temperature, saved.training.model_dump(exclude_unset=True)
    if saved.tagger:
        words = pipeline.word_embedding
        if words is None or weights.SHARED_WORDS in tensors:
            words = word_embedding(vocabulary, "saved", saved.tagger.word_size, blank=True)
        pipeline.tagger = AspectTagger(vocabulary, words, saved.tagger.size)
    return pipeline


def load_pipeline(folder: Path, arch: Maker | str | None = None, pre_transform: Transform | None = None) -> Pipeline:
    if not any((folder / name).exists() for name in (CONFIG, VOCABULARY)):
        unfinished = " Its training is unfinished: repeat it with `resume=True`." * is_unfinished(folder)
        raise ModelError(f"{folder} is not a saved model. Give the folder that `train` wrote.{unfinished}")
    with _blaming(folder, CONFIG):
        saved = _manifest(folder)
    with _blaming(folder, VOCABULARY):
        vocabulary = Vocabulary.load(folder / VOCABULARY)
        if vocabulary.stamp != saved.vocabulary_stamp or vocabulary.label_names != saved.labels:
            raise ValueError(f"it does not belong with {CONFIG}")
    with _blaming(folder, WEIGHTS):
        if sha256_of(folder / WEIGHTS) != saved.weights_sha256:
            raise ValueError("it has changed since it was saved")
        tensors = weights.unpacked(load_file(folder / WEIGHTS))
    _check_pre_transform(folder, saved.pre_transform, pre_transform)
    make = module_class(arch) if isinstance(arch, str) else arch or _maker(saved.arch, folder)
    if has_encoder := (folder / ENCODER / CONFIG).exists():
        _check_encoder(folder)
    for name in _ENCODER_FILES:
        with _blaming(folder, name):
            if name in saved.encoder_sha256 and sha256_of(folder / name) != saved.encoder_sha256[name]:
                raise ValueError("it has changed since it was saved")

    described = CONFIG + f" or {ENCODER}/{CONFIG}" * has_encoder + " or the class given" * (arch is not None)
    with _blaming(folder, described), torch.random.fork_rng(devices=[]):
        # First without memory, so that a wrong size costs none. A user's constructor may need real tensors.
        outline = None
        with suppress(*(() if make in ARCHITECTURES.values() else (Exception,))), torch.device("meta"):
            outline = _blank(folder, saved, make, vocabulary, tensors)
        if outline is not None:
            weights.check_shapes(outline, tensors)
        weights.assign(pipeline := _blank(folder, saved, make, vocabulary, tensors), tensors)
    with _blaming(folder, WEIGHTS):
        if spoilt := weights.first_not_finite(pipeline):
            raise ValueError(f"{spoilt} is not finite")
    pipeline.pre_transform = pre_transform
    pipeline.card, pipeline.metrics = (
        (folder / name).read_text("utf-8", "replace") if (folder / name).is_file() else "" for name in (CARD, METRICS)
    )
    return pipeline
