"""Aspect-level sentiment on syntax graphs, native to PyTorch Geometric."""

import lazy_loader

__version__ = "0.3.0"

# The names are in __init__.pyi, and are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
