from .errors import AspectGraphError
from .inference.analyzer import Analyzer, load
from .inference.predictions import Evidence, Prediction
from .integrations.batch_predictor import BatchPredictor
from .training.distillation import distill
from .training.evaluation import Scores, evaluate
from .training.run import train

__version__: str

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
