"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import gc
import logging
import os
import re
import sys
import warnings
from collections.abc import Mapping, Set
from functools import cache
from typing import Annotated

import typer

import aspectgraph
from aspectgraph.cli import benchmark, demo, predict, report, train
from aspectgraph.environment import keep_freed_memory
from aspectgraph.errors import AspectGraphError, WorkerError
from aspectgraph.progress import log, printable

_KEYWORD = re.compile(r"`(\w+)=([^`\n]*)`")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    predict.predict,
    report.report,
    demo.explain,
    train.train,
    train.evaluate,
    train.distill,
    train.compare,
    benchmark.benchmark,
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        print(aspectgraph.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Aspect-level sentiment on syntax graphs. Start with `aspectgraph demo`."""


@cache
def _flags() -> dict[str, set[str]]:
    commands = typer.main.get_group(app).commands.items()
    return {name: {flag for p in command.params for flag in p.opts + p.secondary_opts} for name, command in commands}


def _is_setting(name: str) -> bool:
    from aspectgraph.models.registry import ARCHITECTURES
    from aspectgraph.training.settings import setting_names

    return any(name in setting_names(kind) for kind in ARCHITECTURES.values())


def with_flags(message: str, flags: Mapping[str, Set[str]], command: str | None) -> str:
    """Each `keyword=value` as it is typed. `flags` holds those of each command, and `command` is the running one."""
    own, anywhere = flags.get(command or "", set()), set().union(*flags.values())

    def typed(match: re.Match[str]) -> str:
        name, value = match[1], match[2].strip("\"'")
        value = value.lower() if value in ("True", "False", "None") else value
        flag = "--" + name.rstrip("_").replace("_", "-")
        if flag not in own and ("--set" in own or flag not in anywhere) and _is_setting(name):
            return f"--set {name}={value}".removesuffix("=")
        if value == "false" and f"--no-{flag[2:]}" in anywhere:
            return f"--no-{flag[2:]}"
        if flag not in anywhere or value == "false":
            return match[0]
        value = f'"{value}"' if " " in value else value
        return flag if value in ("", "true") else f"{flag} {value}"

    return _KEYWORD.sub(typed, message)


def _command() -> str:
    return next((word for word in sys.argv[1:] if not word.startswith("-")), "")


def _tell(message: str) -> None:
    command = _command()
    # Standard error is looked up each time, since a live progress bar stands in for it.
    print(printable(with_flags(message, _flags(), command) if "`" in message else message), file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(record.getMessage())


def _fail(message: str, status: int) -> None:
    _tell(f"Error: {message}")
    sys.exit(status)


def main() -> None:
    keep_freed_memory()
    # Importing torch and PyG makes millions of lasting objects, which the collector would walk again and again.
    gc.set_threshold(100_000, 20, 100)
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # PyG's import calls it.
    log.handlers, log.propagate = [_Notices()], False
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        app(prog_name="aspectgraph")
    except AspectGraphError as error:
        _fail(str(error), 1 if isinstance(error, WorkerError) else 2)
    except OSError as error:
        place = f" ({os.fsdecode(error.filename)})" if isinstance(error.filename, str | bytes | os.PathLike) else ""
        resumes = "--resume" in _flags().get(_command(), ())
        then = "; --resume then goes on from where it stopped" if resumes else ", and run the command again"
        _fail(f"{error.strerror or error}{place}. Mend that{then}.", 1)
    finally:
        # Spare the half second of a last collection. Triton needs that one, or it prints a list of leaks.
        if "triton" not in sys.modules:
            gc.freeze()
