from .benchmarks.measurements import benchmark
from .errors import AspectGraphError
from .evaluation.comparison import compare
from .evaluation.metrics import Scores
from .evaluation.scorer import evaluate
from .inference.analyzer import Analyzer, load
from .inference.predictions import Evidence, Prediction
from .integrations.batch_predictor import BatchPredictor
from .training.distillation import distill
from .training.train import train

__version__: str

__all__ = [
    "Analyzer",
    "AspectGraphError",
    "BatchPredictor",
    "Evidence",
    "Prediction",
    "Scores",
    "benchmark",
    "compare",
    "distill",
    "evaluate",
    "load",
    "train",
]
