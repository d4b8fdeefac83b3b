"""A description of a user's class or transform that changes when its code does, so that an old run isn't reused."""

import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

_PLAIN = int | float | str | bytes | None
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
    """Its defaults, and the constants and code that it names. Other objects are state, which changes by itself."""
    named = [function.__globals__.get(name) for name in _names(function.__code__)]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    kept = _PLAIN | tuple | dict | type | FunctionType | ModuleType | functools.partial
    return [function.__defaults__, function.__kwdefaults__, *(value for value in named if isinstance(value, kept))]


def described(value: object) -> list[str]:
    """The user's own code that `value` reaches, and the values in it. What is installed counts by its name."""
    found, waiting, seen = [], [value], {}
    while waiting:
        item = waiting.pop()
        if isinstance(item, _PLAIN):
            found.append(repr(item))
        elif isinstance(item, list | tuple | dict | frozenset) and id(item) not in seen:
            waiting += (
                item.items()
                if isinstance(item, dict)
                else sorted(item, key=repr)
                if isinstance(item, frozenset)
                else item
            )
        elif id(item) in seen:
            continue
        elif isinstance(item, CodeType):
            waiting += [item.co_code, item.co_names, item.co_consts]
        elif isinstance(item, ModuleType):
            file = Path(getattr(item, "__file__", None) or "")
            waiting.append(file.read_bytes() if _is_users(item.__name__) and file.is_file() else item.__name__)
        elif isinstance(item, type | FunctionType) and not _is_users(item.__module__ or ""):
            waiting += [item.__qualname__, getattr(item, "__wrapped__", None)]
        elif isinstance(item, FunctionType):
            waiting += [item.__code__, *_used_by(item)]
        elif isinstance(item, type):
            members = [v for k, v in vars(item).items() if not k.startswith("_") or inspect.isroutine(v)]
            waiting += [*item.__bases__, *(member for member in members if not _added_by_pyg(member))]
        elif isinstance(item, functools.partial):
            waiting += [item.func, item.args, item.keywords]
        else:
            inner = [getattr(item, name, None) for name in ("__func__", "fget", "__name__", "__dict__")]
            waiting += [type(item), *inner]
        seen[id(item)] = item  # Held, so that its id isn't given to another.
    return found
