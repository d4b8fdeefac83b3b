from .api.comparing import compare
from .api.distillation import distill
from .api.evaluation import evaluate
from .api.training import train
from .benchmarks.measuring import benchmark
from .errors import AspectGraphError
from .inference.analyzer import Analyzer, load
from .inference.predictions import Evidence, Prediction
from .integrations.batch_predictor import BatchPredictor
from .metrics import Scores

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
