"""Write api.md from the docstrings of the public names: `make docs`."""

import inspect
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

MODULES = [
    "aspectgraph",
    *(f"aspectgraph.{name}" for name in ("datasets", "graphs", "graphs.parsers", "models", "errors")),
]


def _signature(function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and not p.name.startswith("_")]
    return str(inspect.Signature(shown))


def _markdown(docstring: str) -> str:
    """Each indented section, such as `Args:`, as a list; and Sphinx's mathematics and tables as Markdown's."""

    def section(match: re.Match[str]) -> str:
        items = re.sub(r"\n {6,}", " ", match[2])
        items = re.sub(r"(?m)^    (\*{0,2}\w+): ", r"- `\1`: ", items)
        return f"*{match[1]}*\n\n" + re.sub(r"(?m)^    ", "", items)

    text = re.sub(r"(?m)^\.\. math::\s*(.+(?:\n +.+)*)", r"$$\1$$", inspect.cleandoc(docstring) + "\n")
    text = re.sub(r":math:`(.+?)`", r"$\1$", text).replace("``", "`")
    text = re.sub(r"(?m)^(?:>>>|===).*(?:\n.+)*", r"```\n\g<0>\n```", text)
    return re.sub(r"(?m)^(\w+):\n((?:    .*\n)+)", section, text).strip()


def _entries(name: str, value: Callable[..., object]) -> Iterator[str]:
    is_error = isinstance(value, type) and issubclass(value, Exception)
    yield (
        f"### `{name}`\n\n" + ("" if is_error else f"`{name}{_signature(value)}`\n\n") + _markdown(value.__doc__ or "")
    )
    # A class shows the members of a private base too, since that has no entry.
    owners = [base for base in getattr(value, "__mro__", ()) if base is value or base.__name__.startswith("_S")]
    for member, found in {k: v for owner in reversed(owners) for k, v in vars(owner).items()}.items():
        function = getattr(found, "fget", None) or getattr(found, "__func__", found)
        if inspect.isfunction(function) and function.__doc__ and (member[0] != "_" or member == "__call__"):
            call = "" if isinstance(found, property) else _signature(getattr(value, member))
            yield f"**`{name}.{member}{call}`**\n\n{_markdown(function.__doc__)}"


def reference() -> str:
    parts = [
        "# Reference\n\n`make docs` writes this page from the docstrings. [Training](training.md) lists the settings."
    ]
    for module in map(import_module, MODULES):
        parts.append(f"## {module.__name__}")
        parts += [entry for name in module.__all__ for entry in _entries(name, getattr(module, name))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
