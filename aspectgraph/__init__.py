"""Aspect-level sentiment on syntax graphs, native to PyTorch Geometric."""

from typing import TYPE_CHECKING

from aspectgraph.errors import AspectGraphError
from aspectgraph.exports import lazy_exports

if TYPE_CHECKING:
    from aspectgraph.inference.analyzer import Analyzer, load
    from aspectgraph.inference.batch_predictor import BatchPredictor
    from aspectgraph.inference.predictions import Evidence, Prediction
    from aspectgraph.training.distillation import distill
    from aspectgraph.training.evaluation import Scores, evaluate
    from aspectgraph.training.run import train

__version__ = "0.1.0"

__all__ = [
    "Analyzer",
    "AspectGraphError",
    "BatchPredictor",
    "Evidence",
    "Prediction",
    "Scores",
    "distill",
    "evaluate",
    "load",
    "train",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "inference.analyzer": ["Analyzer", "load"],
        "inference.batch_predictor": ["BatchPredictor"],
        "inference.predictions": ["Evidence", "Prediction"],
        "training.distillation": ["distill"],
        "training.evaluation": ["Scores", "evaluate"],
        "training.run": ["train"],
    },
)
