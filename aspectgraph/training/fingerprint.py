"""A description of a user's class or transform that changes with its source text, so that an old run isn't reused."""

import inspect
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterable
from functools import partial
from types import FunctionType, ModuleType

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
# PyG adds methods of these names to a layer's class, when the layer is first made.
_ADDED_BY_PYG = re.compile("propagate|collect|edge_updater")


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    library = module.partition(".")[0] in ("aspectgraph", *sys.stdlib_module_names) or file.startswith(_INSTALLED)
    return module == "__main__" or not library


def _source(code: FunctionType | ModuleType) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # What was typed at a prompt can't be compared, so it always counts as new.
        return uuid.uuid4().hex


def _parts(item: object) -> Iterable[object]:
    if isinstance(item, ModuleType):
        return [_source(item) if _is_users(item.__name__) else item.__name__]
    if isinstance(item, type | FunctionType) and not _is_users(item.__module__ or ""):
        return item.__qualname__, getattr(item, "__wrapped__", None)
    if isinstance(item, type):
        own = {name: value for name, value in vars(item).items() if name[0] != "_" or inspect.isroutine(value)}
        return *item.__bases__, *(value for name, value in own.items() if not _ADDED_BY_PYG.search(name))
    if isinstance(item, FunctionType):
        source, enclosed = _source(item), [cell.cell_contents for cell in item.__closure__ or ()]
        named = [*map(item.__globals__.get, re.findall(r"\w+", source)), *enclosed]
        # A list that the function appends to is only its log.
        return source, item.__defaults__, *(v for v in named if not (isinstance(v, list) and ".append(" in source))
    if isinstance(item, partial):
        return item.func, item.args, item.keywords
    if isinstance(item, list | tuple | dict):
        return item.items() if isinstance(item, dict) else item
    if callable(item) or " at 0x" in repr(item):
        return type(item), *(getattr(item, name, None) for name in ("__func__", "fget", "__dict__"))
    return sorted(map(repr, item)) if isinstance(item, set | frozenset) else [repr(item)]


def described(value: object) -> list[str]:
    """The user's own code that `value` reaches, and how its values print. What is installed counts by its name."""
    found, waiting = [], [value]
    seen: dict[int, object] = {}  # Each is held, so that its id isn't given to another.
    while waiting:
        if isinstance(item := waiting.pop(), int | float | str | None):
            found.append(repr(item))
        elif isinstance(item, tuple) or id(item) not in seen:
            seen[id(item)] = item
            waiting += _parts(item)
    return found
