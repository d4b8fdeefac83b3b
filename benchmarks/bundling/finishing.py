"""From a trained model to its folder: calibrated on validation data, and with its record."""

from pathlib import Path

import numpy as np
import torch

from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.models.inference import evaluating
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.pipeline.folder import save_pipeline
from aspectgraph.pipeline.pipeline import Pipeline, describe_parser
from aspectgraph.progress import notice
from aspectgraph.training.tasks import best_temperature
from bundling.corpus import CREDITS, MEMD
from bundling.validation import OTHER, Validation

_THRESHOLDS = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
# A missed complaint costs a user more than a missed praise, so the share that is found counts beside the F1.
_COMPLAINTS = 0.15


def calibrate(model: OnePass, validation: Validation) -> float:
    """Set the heads' thresholds, and return the temperature."""
    with evaluating(model):
        batches = {name: list(validation.read(model, name)) for name in validation.sets}
        for setting, implicit in (("threshold", False), ("implicit_threshold", True)):
            merits = {}
            for value in _THRESHOLDS:
                setattr(model.heads.config, setting, value)
                found = [validation.found(model, batches[name], implicit=implicit) for name in (*MEMD, *OTHER)]
                f1, complaints = np.mean(found, axis=0)
                merits[value] = f1 + _COMPLAINTS * complaints
                notice(f"{setting} {value}: F1 {f1:.4f}, complaints {complaints:.4f}")
            setattr(model.heads.config, setting, max(merits, key=merits.__getitem__))
        logits, labels = zip(*(validation.logits(model, own) for own in batches.values()), strict=True)
    return best_temperature(torch.cat(logits), torch.cat(labels))


def save(model: OnePass, validation: Validation, folder: Path) -> None:
    pipeline = Pipeline(model.walker, model.walker.vocabulary, describe_parser(Parser()), whole_words=0)
    pipeline.heads, pipeline.temperature = model.heads, calibrate(model, validation)
    pipeline.training = {"data": CREDITS, "validation": validation(model)}
    pipeline.card = "It is one of aspectgraph's bundled models. Their card is `aspectgraph/bundled/README.md`.\n"
    save_pipeline(pipeline, folder, compact=True)
