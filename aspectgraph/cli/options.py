"""The options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from aspectgraph.errors import InputError

Model = Annotated[
    str | None,
    Option(
        "--model",
        "-m",
        metavar="DIR",
        help="A model folder, hf://owner/name, bundled-fast, or multilingual for other languages.",
        show_default="the bundled model",
    ),
]
Arch = Annotated[
    str | None, Option("--arch", metavar="FILE.py:CLASS", help="For a model of your own architecture: its class.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, ...")]
Parser = Annotated[str | None, Option("--parser", metavar="NAME", help="A spaCy pipeline, by name or folder.")]
Int8 = Annotated[bool, Option("--int8", help="Multiply in int8: faster on a CPU, nearly the same labels.")]
Aspects = Annotated[str | None, Option(metavar="A,B", help="Look for these terms, in place of finding aspects.")]
Synonyms = Annotated[
    Path | None, Option(metavar="FILE", help="Look for groups of terms: lines like `price: cost, value`.")
]
Inflections = Annotated[
    bool | None,
    Option(
        "--inflections/--no-inflections",
        help='Let "price" match "priced" too; or match terms only as they are written.',
        show_default="plurals and singulars match",
    ),
]
Implicit = Annotated[
    bool, Option("--implicit", help='Add the opinions that name no aspect, as in "What a wasted evening."')
]
FileImplicit = Annotated[
    bool | None,
    Option(
        "--implicit/--no-implicit",
        help='Include the opinions that name no aspect, as in "What a wasted evening."',
        show_default="yes, unless you name the aspects",
    ),
]
Targets = Annotated[
    str | None,
    Option(
        metavar="KIND",
        help="Find `mentions` (every term), `opinions` (only what is judged) or `both`.",
        show_default="both",
    ),
]
Topics = Annotated[
    Path | None,
    Option(metavar="FILE", help="Put each aspect under its nearest topic: lines like `price: cost, value`."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Workers = Annotated[int | None, Option(min=0, help="Worker processes.", show_default="one per core")]
BatchSize = Annotated[
    int | None, Option(min=1, help="Sentences of a usual length per forward pass.", show_default="to suit the model")
]

_FOR_FILES = {
    "text_column": "The column of texts. `predict` and `report` take several: repeat it.",
    "aspect_column": "The column of aspects; `none` to ignore one.",
    "label_column": "The column of labels.",
    "start_column": "The column of start offsets; `none` to ignore one.",
    "end_column": "The column of end offsets.",
    "format": "csv, lines, json, jsonl, xlsx, parquet, semeval, conllu, ...",
    "encoding": "Such as utf-8 or cp1250.",
    "separator": "One character, or `tab`.",
    "sheet": "The sheet of a workbook.",
    "skip_bad_rows": "Leave out rows that can't be read, and count them.",
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each field of `ReadOptions`. The command gets those that were given as `reading`."""

    def flag(name: str, explained: str) -> inspect.Parameter:
        option = Option("--" + name.replace("_", "-"), help=explained, rich_help_panel="If the file is ambiguous")
        kind: Any = {"skip_bad_rows": bool, "text_column": list[str] | None}.get(name, str | None)
        default = False if kind is bool else None
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
        )

    takes_several = "text_columns" in inspect.signature(command).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _FOR_FILES}
        names = given["text_column"] or [None]
        if takes_several:
            arguments["text_columns"] = names if len(names) > 1 else []
        elif len(names) > 1:
            raise InputError("Only `predict` and `report` take several columns of texts. Give --text-column once.")
        given["text_column"] = names[0]
        command(**arguments, reading={name: value for name, value in given.items() if value})

    own = [p for p in inspect.signature(command).parameters.values() if p.name not in ("reading", "text_columns")]
    parameters = [*own, *(flag(*entry) for entry in _FOR_FILES.items())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
