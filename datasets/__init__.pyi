from .pyg import AspectFileDataset, AspectSentiment
from .readers import read_examples

__all__ = ["AspectFileDataset", "AspectSentiment", "read_examples"]
