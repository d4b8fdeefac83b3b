"""From a trained model to its folder: calibrated on validation data, and with its record."""

import numpy as np
import torch

from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.models.execution import evaluating
from aspectgraph.models.one_pass import OnePass
from aspectgraph.pipeline.folder import save_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.pipeline import OnePassPipeline
from aspectgraph.progress import notice
from aspectgraph.training.tasks import best_temperature
from bundling.corpus import CREDITS, MEMD
from bundling.stages import stored_model
from bundling.validation import COMPLAINTS, OTHER, Validation

_THRESHOLDS = (0.2, 0.225, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)


def calibrate(model: OnePass, validation: Validation) -> float:
    """Set the heads' thresholds, and return the temperature."""
    with evaluating(model):
        batches = {name: list(validation.read(model, name)) for name in validation.sets}
        for setting in ("threshold", "implicit_threshold"):
            merits, implicit = {}, setting == "implicit_threshold"
            for value in _THRESHOLDS:
                setattr(model.heads.config, setting, value)
                found = [validation.found(model, batches[name], implicit=implicit) for name in (*MEMD, *OTHER)]
                f1, complaints = np.mean(found, axis=0)
                merits[value] = f1 + COMPLAINTS * complaints
                notice(f"{setting} {value}: F1 {f1:.4f}, complaints {complaints:.4f}")
            setattr(model.heads.config, setting, max(merits, key=merits.__getitem__))
        logits, labels = zip(*(validation.logits(model, own) for own in batches.values()), strict=True)
    return best_temperature(torch.cat(logits), torch.cat(labels))


def save_if_better(name: str, model: OnePass, validation: Validation) -> None:
    """Replace the stored model, unless that validates as well as this one."""
    pipeline = OnePassPipeline(model.repwalk, model.repwalk.vocabulary, Parser().description, heads=model.heads)
    pipeline.whole_words, pipeline.temperature = 0, calibrate(model, validation)
    scores, stored = validation(model), validation(stored_model(name))
    for key, score in scores.items():
        notice(f"{name} {key}: {stored[key]:.4f} as stored, {score:.4f} now")
    if scores["val_merit"] > stored["val_merit"]:
        pipeline.training = {"data": CREDITS, "validation": scores}
        pipeline.card = "It is one of aspectgraph's bundled models. Their card is `aspectgraph/bundled/README.md`.\n"
        save_pipeline(pipeline, BUNDLED_MODELS[name], compact=True)
