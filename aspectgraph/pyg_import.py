"""Importing PyG without its catalogue of datasets.

That catalogue brings in transformers and pandas, a third of the time that a prediction takes to start.
It is imported as usual as soon as anyone asks for it.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_DEFERRED = ("datasets", "llm")


def _on_demand(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module 'torch_geometric' has no attribute {name!r}")
    return import_module(f"torch_geometric.{name}")


def import_pyg() -> None:
    if "torch_geometric" in sys.modules:
        return
    name = "torch_geometric.datasets"
    sys.modules[name] = ModuleType(name)
    try:
        vars(import_module("torch_geometric")).setdefault("__getattr__", _on_demand)
    except ImportError:
        pass  # A PyG that needs the catalogue at once is imported in the ordinary way, by whoever needs it.
    finally:
        del sys.modules[name]
