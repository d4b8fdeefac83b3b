from .pyg import AspectFileDataset, AspectSentiment
from .reading import read_examples

__all__ = ["AspectFileDataset", "AspectSentiment", "read_examples"]
