"""`aspectgraph predict`: a table in, a table out, in constant memory."""

import shutil
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from aspectgraph.errors import InputError
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.requests import Request
from aspectgraph.inference.results import Result
from aspectgraph.pipeline.folder import fingerprint
from aspectgraph.pipeline.hub import locate
from aspectgraph.progress import notice, progress_bar
from aspectgraph.reviews.inputs import Input, Text
from aspectgraph.reviews.journal import Journal
from aspectgraph.reviews.output import Finished, Finisher, Layout
from aspectgraph.reviews.rows import Answer, TableQuery, Tally, answers_of, stream_rows
from aspectgraph.storage import atomic_file, check_output, redirected_file, reserved
from aspectgraph.tables.writers import FORMATS, Blocks, check_cell, format_of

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

    @contextmanager
    def writing(self, out: Path, data: Input, *, overwrite: bool) -> Iterator[Path]:
        """`atomic_file` for a result of `data`. The checks come again at the end, since a job may take long."""
        self.check_output(out, data, overwrite=overwrite)
        with reserved(out), atomic_file(out) as temporary:
            yield temporary
            data.check_unchanged()
            self.check_output(out, data, overwrite=overwrite)

    @cached_property
    def model(self) -> Analyzer:
        return load(**self.loading)

    def stream(
        self, chunks: Iterable[list[Request]], convert: Callable[[list[Request], list[Result]], T]
    ) -> Iterator[T]:
        options = {"workers": self.workers, "batch_size": self.batch_size}
        return stream_rows(self.model.predictor, chunks, self.query, list, lambda _, *done: convert(*done), **options)

    def answer_chunks(self, chunks: Iterable[list[Request]]) -> Iterator[list[list[Answer]]]:
        return self.stream(chunks, partial(answers_of, len(self.model.labels)))

    def finished(self, data: Input, done: int, finish: Finisher) -> Iterator[Finished]:
        """The output for the texts after the first `done`. Workers finish it, and this process only appends it."""
        for file, _ in data.remaining(done):
            file.tell_of_aspects(self.query)

        def convert(texts: list[Text], requests: list[Request], results: list[Result]) -> Finished:
            return finish(texts, answers_of(len(self.model.labels), requests, results))

        chunks, read = data.in_chunks(islice(data.texts(), done, None)), partial(data.requests, self.query)
        options = {"workers": self.workers, "batch_size": self.batch_size}
        return stream_rows(self.model.predictor, chunks, self.query, read, convert, from_files=True, **options)


def _with_progress(
    chunks: Iterable[Finished], total: int, done: int = 0, *, shown: bool = True
) -> Generator[Finished, None, None]:
    with progress_bar("Predicting", total, "rows", done=done, shown=shown) as advance:
        for chunk in chunks:
            yield chunk
            advance(chunk.tally.rows)


def _journaled(chunks: Iterable[Finished], journal: Journal) -> Iterator[Finished]:
    for chunk in chunks:
        journal.append(chunk.line)
        yield chunk


def _blocks(chunks: Iterable[Finished], tally: Tally) -> Iterator[Any]:
    for chunk in chunks:
        tally.extend(chunk.tally)
        yield from chunk.blocks


@contextmanager
def _keeping(journal: Journal, data: Input) -> Iterator[None]:
    """If the output is refused, say how another can use the journal's answers."""
    try:
        yield
    except InputError:
        data.check_unchanged()  # Otherwise they are of no use.
        if any(journal.chunks()):
            notice(f"The predictions are kept. To reuse them, rename {journal.path} after the new output.")
        raise


def _check_texts(data: Input, out: Path | None) -> None:
    """Say before any work is done what repeating the texts in the output would come to."""
    survey = data.survey
    if out is not None and out.suffix.lower() == ".xlsx":
        check_cell(survey.longest)
    if survey.repeated > max(_LARGE_OUTPUT, 30 * survey.characters):
        notice(
            f"Each aspect's row repeats its text, and texts here have up to {survey.longest:,} characters, so the "
            f"output may take {survey.repeated // 10**6:,} MB or more. Pass `no_text=True` to leave the texts out."
        )


def _print(runner: Runner, data: Input, tally: Tally, no_text: bool) -> None:
    """Write CSV to standard output."""
    is_terminal, encode = sys.stdout.isatty(), FORMATS[".csv"].encode
    layout = Layout(data, runner.model.labels, runner.query, no_text=no_text, for_terminal=is_terminal)
    chunks = _with_progress(runner.finished(data, 0, Finisher(layout, encode)), data.count, shown=not is_terminal)
    first = list(islice(chunks, 1))  # It comes before the header, so that a failure to start prints no results.
    header = Blocks(layout.header._replace(rows=[layout.header.columns]), encode)
    for block in chain(header, _blocks(chain(first, chunks), tally)):
        sys.stdout.write(block.decode())
    data.check_unchanged()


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
        format_of(out)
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
        _print(runner, data, tally, no_text)
        return tally

    journal, model = Journal(out), runner.model
    identity = {
        "input": data.checksums,
        "model": [fingerprint(locate(runner.loading.get("source"))), model.predictor.parser.description],
        "options": [
            asdict(data.files[0].source.options),
            asdict(runner.query),
            data.text_columns,
            runner.loading.get("int8", False),
        ],
    }
    layout, (encode, join) = Layout(data, model.labels, runner.query, no_text=no_text), format_of(out)
    finish = Finisher(layout, encode)
    # The output grows in a file that has no name, so that a kill leaves nothing but the journal.
    with reserved(out), TemporaryFile(dir=out.parent) as growing:
        done = journal.start(identity, resume=resume)
        earlier = finish.of_answers(journal.chunks(), data.texts())
        later = _with_progress(_journaled(runner.finished(data, done, finish), journal), data.count, done)
        with _keeping(journal, data):
            with closing(later):
                join(growing, layout.header, _blocks(chain(earlier, later), tally))
            with runner.writing(out, data, overwrite=overwrite) as temporary, temporary.open("wb") as stream:
                growing.seek(0)
                shutil.copyfileobj(growing, stream)
        journal.path.unlink()
    return tally
