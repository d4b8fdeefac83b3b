"""`aspectgraph predict`: a table in, a table out, in constant memory."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, TypeVar

from aspectgraph.errors import InputError
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.requests import Request
from aspectgraph.inference.results import Result
from aspectgraph.pipeline.folder import fingerprint
from aspectgraph.pipeline.hub import locate
from aspectgraph.progress import notice, printable, progress_bar
from aspectgraph.reviews.inputs import Input
from aspectgraph.reviews.journal import Journal
from aspectgraph.reviews.rows import (
    Answer,
    TableQuery,
    Tally,
    answers_of,
    cells_of,
    output_columns,
    stream_rows,
)
from aspectgraph.storage import check_output, redirected_file, reserved, sha256_of
from aspectgraph.tables.writers import (
    Output,
    as_text,
    check_cell,
    check_extension,
    write_delimited,
    write_file,
)

T = TypeVar("T")
_LARGE_OUTPUT = 20_000_000


@dataclass
class Runner:
    """Answers chunks of rows on this machine.

    `loading` holds the keywords of `load`, and `query_files` the files that `query` was read from.
    """

    loading: dict[str, Any] = field(default_factory=dict)
    query: TableQuery = field(default_factory=TableQuery)
    workers: int | None = None
    batch_size: int | None = None
    query_files: Sequence[Path | None] = field(default=(), kw_only=True)

    def check_output(self, out: Path, data: Input, *, overwrite: bool) -> None:
        """Refuse an output that exists, unless `overwrite`, and in any case one that this job reads."""
        model = [self.loading.get("source"), self.loading.get("parser")]
        check_output(out, *data.paths, *data.redirected, *self.query_files, *model, overwrite=overwrite)

    @cached_property
    def model(self) -> Analyzer:
        return load(**self.loading)

    def stream(
        self, chunks: Iterable[list[Request]], convert: Callable[[list[Request], list[Result]], T]
    ) -> Iterator[T]:
        options = {"workers": self.workers, "batch_size": self.batch_size}
        return stream_rows(self.model.predictor, chunks, self.query, convert, **options)

    def answer_chunks(self, chunks: Iterable[list[Request]]) -> Iterator[list[list[Answer]]]:
        return self.stream(chunks, partial(answers_of, len(self.model.labels)))

    def answer(self, data: Input, done: int) -> Iterator[list[list[Answer]]]:
        """The answers to each chunk of the rows after the first `done`, in order."""
        return self.answer_chunks(data.chunks(self.query, done))


def _with_progress(runner: Runner, data: Input, done: int = 0, *, shown: bool = True) -> Iterator[list[list[Answer]]]:
    with progress_bar("Predicting", data.count, "rows", done=done, shown=shown) as advance:
        for chunk in runner.answer(data, done):
            yield chunk
            advance(len(chunk))


def _output(runner: Runner, data: Input, answers: Iterable[list[Answer]], tally: Tally, no_text: bool) -> Output:
    dropped = data.text_positions if no_text else set()
    kept = [i not in dropped for i in range(len(data.columns))]
    inputs, ours = output_columns(
        list(compress(data.columns, kept)), runner.model.labels, runner.query, bool(data.text_columns)
    )
    renamed = dict(zip(compress(data.columns, kept), inputs, strict=True))
    last_cells = [[renamed.get(name, name)] for name in data.text_columns] or [[]]

    def rows() -> Iterator[list[Any]]:
        for number, (row, texts) in enumerate(data.by_row(answers)):
            for found, last in zip(texts, last_cells, strict=True):
                tally.add(row.place, found[0].status, len(found), sum(answer.windowed for answer in found))
                for answer in found:
                    yield [*compress(row.cells, kept), number, *cells_of(answer, runner.query), *last]

    return Output([*inputs, *ours], rows(), ours, list(compress(data.types, kept)))


def _for_terminal(output: Output) -> Output:
    def shown(cells: list[Any]) -> list[Any]:
        return [cell if cell is None or isinstance(cell, int | float) else printable(as_text(cell)) for cell in cells]

    return output._replace(columns=shown(output.columns), rows=map(shown, output.rows))


def _check_texts(data: Input, out: Path | None) -> None:
    """Say before any work is done what repeating the texts in the output would come to."""
    sizes = [file.sizes for file in data.files]
    longest, repeated = max(size.longest for size in sizes), sum(size.repeated for size in sizes)
    if out is not None and out.suffix.lower() == ".xlsx":
        check_cell(longest)
    if repeated > max(_LARGE_OUTPUT, 30 * sum(size.characters for size in sizes)):
        notice(
            f"Each aspect's row repeats its text, and texts here have up to {longest:,} characters, so the output may "
            f"take {repeated // 10**6:,} MB or more. Pass `no_text=True` to leave the texts out."
        )


def predict_table(
    runner: Runner,
    data: Input,
    out: Path | None,
    *,
    resume: bool = False,
    no_text: bool = False,
    overwrite: bool = False,
) -> Tally:
    """Write a prediction for every row to `out`, or as CSV to standard output."""
    tally = Tally("texts" if data.text_columns else "rows")
    if out is not None:
        check_extension(out)
        runner.check_output(out, data, overwrite=overwrite)
        runner.check_output(Journal(out).path, data, overwrite=True)
    for target in redirected_file(sys.stdout) if out is None else ():
        if target.is_file() and any(map(target.samefile, [*data.paths, *data.redirected])):
            raise InputError("The output goes into the input file. Give it another name.")
    data.tell_of_repeats()
    if not no_text:
        _check_texts(data, out)
    if out is None:
        if resume:
            raise InputError("Standard output can't be resumed. Give the same `out=` as before.")
        chunks = _with_progress(runner, data, shown=not sys.stdout.isatty())
        # The first chunk comes before the header, so that a failure to start prints no results.
        answers = chain(next(chunks, []), chain.from_iterable(chunks))
        output = _output(runner, data, answers, tally, no_text)
        write_delimited(sys.stdout, _for_terminal(output) if sys.stdout.isatty() else output)
        return tally

    journal, model = Journal(out), runner.model
    identity = {
        "input": [sha256_of(path) for path in data.paths],
        "model": [fingerprint(locate(runner.loading.get("source"))), model.predictor.parser.description],
        "options": [
            asdict(data.files[0].source.options),
            asdict(runner.query),
            data.text_columns,
            runner.loading.get("int8", False),
        ],
    }
    with reserved(out):
        for chunk in _with_progress(runner, data, journal.start(identity, resume=resume)):
            journal.append(chunk)
        if identity["input"] != [sha256_of(path) for path in data.paths]:
            raise InputError("The input changed while it was being read. Run the command again.")
        try:
            runner.check_output(out, data, overwrite=overwrite)  # A long job may find a new file in its place.
            write_file(out, _output(runner, data, journal.answers(), tally, no_text))
        except InputError:
            notice(f"The predictions are kept. To reuse them, rename {journal.path} after the new output.")
            raise
        journal.path.unlink()
    return tally
