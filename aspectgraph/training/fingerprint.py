"""A description of a user's class or transform that changes when its code does, so that an old run isn't reused."""

import functools
import inspect
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace

from numpy import ndarray
from torch import Tensor

_PLAIN = int | float | str | bytes | None
_VALUES = _PLAIN | tuple | frozenset | dict | Tensor | ndarray | ModuleType | Namespace | SimpleNamespace
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    library = module.partition(".")[0] in ("aspectgraph", *sys.stdlib_module_names) or file.startswith(_INSTALLED)
    return module == "__main__" or not library


def _added_by_pyg(member: object) -> bool:
    """PyG gives a layer's class its own or generated forms of `propagate`, when the layer is first made."""
    names = ("propagate", "collect", "edge_updater", "edge_collect")
    return isinstance(member, FunctionType) and member.__qualname__.removeprefix("MessagePassing.") in names


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    yield from (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner))


def _used_by(function: FunctionType) -> list[object]:
    """Its defaults, and the code and values that it names. Loggers, files and lists that it fills are only state."""
    names = list(_names(function.__code__))
    named = [function.__globals__.get(name) for name in names] + [c.cell_contents for c in function.__closure__ or ()]
    kept = [v for v in named if isinstance(v, _VALUES) or callable(v) or is_dataclass(v)]
    kept += [v for v in named if isinstance(v, list | set) and {"append", "add", "extend"}.isdisjoint(names)]
    return [function.__defaults__, function.__kwdefaults__, *kept]


def _parts(item: object) -> Iterable[object]:
    if isinstance(item, list | tuple):
        return item
    if isinstance(item, dict):
        return item.items()
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, Tensor | ndarray):
        return item.flatten().tolist()
    if isinstance(item, CodeType):
        return item.co_code, item.co_names, item.co_consts
    if isinstance(item, ModuleType):
        file = Path(getattr(item, "__file__", None) or "")
        return [file.read_bytes() if _is_users(item.__name__) and file.is_file() else item.__name__]
    if isinstance(item, type | FunctionType) and not _is_users(item.__module__ or ""):
        return item.__qualname__, getattr(item, "__wrapped__", None)
    if isinstance(item, FunctionType):
        return item.__code__, *_used_by(item)
    if isinstance(item, type):
        members = [v for k, v in vars(item).items() if not k.startswith("_") or inspect.isroutine(v)]
        return *item.__bases__, *(member for member in members if not _added_by_pyg(member))
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    return type(item), *(getattr(item, name, None) for name in ("__func__", "fget", "__name__", "__dict__"))


def described(value: object) -> list[str]:
    """The user's own code that `value` reaches, and the values in it. What is installed counts by its name."""
    found, waiting = [], [value]
    seen: dict[int, object] = {}  # Each is held, so that its id isn't given to another.
    while waiting:
        if isinstance(item := waiting.pop(), _PLAIN):
            found.append(repr(item))
        elif isinstance(item, tuple) or id(item) not in seen:
            seen[id(item)] = item
            waiting += _parts(item)
    return found
