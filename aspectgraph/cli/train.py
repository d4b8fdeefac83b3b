"""`train`, `distill`, `evaluate` and `compare`."""

import inspect
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import aspectgraph
from aspectgraph.cli import options
from aspectgraph.errors import InputError
from aspectgraph.progress import printable

DataArgument = Annotated[
    list[str], Argument(metavar="DATA...", help="Datasets by name, such as rest14, or your own files.")
]
Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The model folder to write.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of docs/training.md. Repeat it for more."),
]
Resume = Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a model that the folder already holds.")]
Epochs = Annotated[int | None, Option(help="The most epochs to train for.")]
Vectors = Annotated[str | None, Option(help="A spaCy package, a GloVe-style file, or `none` to learn them.")]
Tagger = Annotated[bool, Option("--tagger", help="Also fit a tagger that finds aspects like yours.")]
Preset = Annotated[
    str | None, Option(help="`small`: a transformer that trains in minutes. `paper`: the authors' recipe.")
]
Encoder = Annotated[str | None, Option(help="A Hugging Face name or folder, `gru` or `lstm`.")]
From = Annotated[str | None, Option("--from", metavar="DIR", help="Fine-tune this model: a folder, or a bundled one.")]
Validation = Annotated[list[str] | None, Option(metavar="DATA", help="Select on this, not on a tenth of DATA.")]


def _assigned(assignment: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set {assignment} has no value. Write --set KEY=VALUE.")
    key, words = key.replace("-", "_"), {"true": True, "false": False, "none": None}
    try:
        return key, words[value.lower()] if value.lower() in words else json.loads(value)
    except ValueError:
        return key, value


def _settings_of(functions: list[Any], assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The `--set` keys, and the flags that were given, as keywords for `functions`."""
    settings = dict(map(_assigned, assignments or []))
    if taken := [key for key in settings if any(key in inspect.signature(f).parameters for f in functions)]:
        raise InputError(f"{taken[0]} is not a --set key. Use its own flag, if --help lists one, or else Python.")
    if flags.get("vectors") == "none":
        settings["vectors"] = flags["vectors"] = None
    return settings | {name: value for name, value in flags.items() if value is not None}


@options.reads_files
def train(
    data: DataArgument,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="The model folder to write.", show_default="runs/DATA-ARCH"),
    ] = None,
    arch: Annotated[
        str | None,
        Option(help="repwalk, sagcn, asgcn, cdt, rgat, pair (no graph), or file.py:Class.", show_default="repwalk"),
    ] = None,
    preset: Preset = None,
    seed: int = 0,
    epochs: Epochs = None,
    encoder: Encoder = None,
    vectors: Vectors = None,
    tagger: Tagger = False,
    validation: Validation = None,
    from_: From = None,
    assignments: Assignments = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: options.Device = "auto",
    parser: options.Parser = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train a model, and keep the epoch that validates best."""
    flags = {"epochs": epochs, "encoder": encoder, "vectors": vectors, "tagger": tagger or None}
    if out is None:
        parts = [
            "+".join(Path(name).stem for name in data),
            (arch or "repwalk").rpartition(":")[2],
            preset,
            seed and f"seed{seed}",
        ]
        out = Path("runs", "-".join(str(part) for part in parts if part))
    aspectgraph.train(
        data,
        arch,
        out,
        seed=seed,
        preset=preset,
        parser=parser,
        device=device,
        validation=validation,
        from_=from_,
        resume=resume,
        overwrite=overwrite,
        **_settings_of([aspectgraph.train], assignments, **flags) | reading,
    )


@options.reads_files
def distill(
    data: DataArgument,
    teacher: Annotated[str, Option(metavar="DIR", help="The model to learn from.")],
    out: Out,
    arch: Annotated[str | None, Option(metavar="FILE.py:CLASS", help="The teacher's class, if it is your own.")] = None,
    reviews: Annotated[list[str] | None, Option(metavar="FILE", help="Unlabelled reviews. Repeat it for more.")] = None,
    gold_weight: Annotated[float, Option(help="The true label's share of the target, where there is one.")] = 0.5,
    seed: int = 0,
    epochs: Epochs = None,
    vectors: Vectors = None,
    tagger: Tagger = False,
    validation: Validation = None,
    assignments: Assignments = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: options.Device = "auto",
    *,
    reading: dict[str, Any],
) -> None:
    """Train a fast RepWalk student on a slower teacher's probabilities."""
    settings = _settings_of([aspectgraph.distill], assignments, epochs=epochs, vectors=vectors, tagger=tagger or None)
    settings |= {"seed": seed, "device": device, "validation": validation, "resume": resume, "overwrite": overwrite}
    aspectgraph.distill(
        data, teacher, out, reviews=reviews or (), teacher_arch=arch, gold_weight=gold_weight, **settings | reading
    )


def _print_table(lines: list[list[str]], names: int) -> None:
    """The first line is the header, and the first `names` columns hold no numbers."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    header, *rows = ([Text(printable(cell)) for cell in line] for line in lines)
    table = Table(box=None, pad_edge=False)
    for number, title in enumerate(header):
        table.add_column(title, justify="left" if number < names else "right")
    for row in rows:
        table.add_row(*row)
    Console(width=10_000).print(table)  # At the terminal's width, rich would cut digits off.


def _print_scores(scores: Any) -> None:
    print(f"{'aspects':<19}{scores.n:,}")
    for name, value in scores.to_dict().items():
        if isinstance(value, float):
            over = f"  over {', '.join(scores.macro_f1_classes)}" if name == "macro_f1" else ""
            print(printable(f"{name:<19}{value:.4f}{over}"))
    if scores.targets:
        print(f"{'targets':<19}{scores.targets}  (what the model was asked to find; --targets chooses)")
    lines = [["\ntrue label", "\nprecision", "\nrecall", "\nF1", *(f"predicted\n{label}" for label in scores.labels)]]
    for (label, own), counts in zip(scores.per_class.items(), scores.confusion, strict=True):
        lines.append([label, *(f"{own[key]:.4f}" for key in ("precision", "recall", "f1")), *map(str, counts)])
    _print_table(lines, names=1)


@options.reads_files
def evaluate(
    data: DataArgument,
    model: options.Model = None,
    arch: options.Arch = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    split: Annotated[str, Option(help="The split of a named dataset.")] = "test",
    int8: options.Int8 = False,
    device: options.Device = "auto",
    parser: options.Parser = None,
    targets: Annotated[
        str | None,
        Option(metavar="KIND", help="Find mentions, opinions or both.", show_default="a named dataset's own, or both"),
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled data."""
    loaded = aspectgraph.load(model, device=device, int8=int8, parser=parser, arch=arch)
    scores = aspectgraph.evaluate(loaded, data, split=split, targets=targets, **reading)
    if as_json:
        print(json.dumps(scores.to_dict()))
    else:
        _print_scores(scores)


@options.reads_files
def compare(
    data: DataArgument,
    arch: Annotated[
        list[str],
        Option(metavar="A,B", help="Architectures, or your own as file.py:Class. The first is the reference."),
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Keeps the runs and the tables.")] = Path(
        "runs/compare"
    ),
    seeds: Annotated[int, Option(help="The number of runs of each.")] = 5,
    test: Annotated[list[str] | None, Option(metavar="DATA", help="Score on this, not on a fifth of a file.")] = None,
    best_on_test: Annotated[bool, Option("--best-on-test", help="Also give any epoch's best test accuracy.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the table as JSON.")] = False,
    as_markdown: Annotated[bool, Option("--markdown", help="Print it as Markdown.")] = False,
    as_latex: Annotated[bool, Option("--latex", help="Print it as LaTeX.")] = False,
    preset: Preset = None,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    epochs: Epochs = None,
    encoder: Encoder = None,
    vectors: Vectors = None,
    tagger: Tagger = False,
    validation: Validation = None,
    from_: From = None,
    assignments: Assignments = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Do the finished runs again.")] = False,
    device: options.Device = "auto",
    parser: options.Parser = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Train several architectures under several seeds, and test their differences."""
    from aspectgraph.evaluation.summary import TABLES, cells

    flags = {"epochs": epochs, "encoder": encoder, "vectors": vectors, "tagger": tagger or None}
    settings = _settings_of([aspectgraph.train, aspectgraph.compare], assignments, **flags) | reading
    settings |= {"preset": preset, "validation": validation, "from_": from_, "parser": parser, "device": device}
    archs = [name.strip() for names in arch for name in names.split(",") if name.strip()]
    table = aspectgraph.compare(
        data,
        archs,
        seeds=seeds,
        out=out,
        test=test,
        best_on_test=best_on_test,
        seed=seed,
        overwrite=overwrite,
        **settings,
    )
    asked = [suffix for suffix, on in {"json": as_json, "md": as_markdown, "tex": as_latex}.items() if on]
    for suffix in asked:
        print(printable(TABLES[suffix](table)))
    if not asked:
        _print_table(cells(table), names=2)
