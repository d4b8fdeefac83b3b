"""`predict`'s output: the input's cells beside the answers, finished a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

from aspectgraph.progress import printable
from aspectgraph.reviews.inputs import Input, Text
from aspectgraph.reviews.journal import line_of
from aspectgraph.reviews.rows import Answer, TableQuery, Tally, cells_of, output_columns
from aspectgraph.tables.writers import Blocks, Output, as_text


class Layout:
    """The columns of the output, and the rows that texts and their answers make.

    Args:
        data: The input.
        labels: The model's.
        query: What was asked.
        no_text: Leave out the columns of texts.
        for_terminal: Make control codes harmless.
    """

    def __init__(
        self,
        data: Input,
        labels: Sequence[str],
        query: TableQuery,
        *,
        no_text: bool = False,
        for_terminal: bool = False,
    ) -> None:
        self.data, self.query = data, query
        dropped = data.text_positions if no_text else set()
        self._kept = [i not in dropped for i in range(len(data.columns))]
        names = list(compress(data.columns, self._kept))
        inputs, ours = output_columns(names, labels, query, bool(data.text_columns))
        renamed = dict(zip(names, inputs, strict=True))
        self._last_cells = [[renamed.get(name, name)] for name in data.text_columns] or [[]]
        self._shown: Callable[[list[Any]], list[Any]] = _printable if for_terminal else list
        self.header = Output(self._shown([*inputs, *ours]), (), ours, list(compress(data.types, self._kept)))

    def output(self, texts: Iterable[Text], answers: Iterable[list[Answer]], tally: Tally) -> Output:
        """Each text comes with a list of answers. They are added to `tally` as the rows are read."""

        def rows() -> Iterator[list[Any]]:
            for text, found in zip(texts, answers, strict=True):
                row = self.data.widened(self.data.files[text.file], text.row)
                tally.add(row.place, found[0].status, len(found), sum(answer.windowed for answer in found))
                cells, last = list(compress(row.cells, self._kept)), self._last_cells[text.column]
                for answer in found:
                    yield self._shown([*cells, text.number, *cells_of(answer, self.query, last)])

        return self.header._replace(rows=rows())


def _printable(cells: list[Any]) -> list[Any]:
    return [cell if cell is None or isinstance(cell, int | float) else printable(as_text(cell)) for cell in cells]


class Finished(NamedTuple):
    """A chunk of the output, which needs only to be appended.

    Attributes:
        blocks: Its rows, in the output's format.
        line: Its answers, for the journal.
        tally: Its share of the summary.
    """

    blocks: Iterable[Any]
    line: bytes
    tally: Tally


class Finisher(NamedTuple):
    """Finishes chunks. `encode` is that of the output's format."""

    layout: Layout
    encode: Callable[[Output], Any]

    def __call__(self, texts: list[Text], answers: list[list[Answer]]) -> Finished:
        output = self.layout.output(texts, answers, tally := Tally())
        return Finished(Blocks(output, self.encode).ready(), line_of(answers), tally)

    def of_answers(self, chunks: Iterable[list[list[Answer]]], texts: Iterator[Text]) -> Iterator[Finished]:
        """For answers that come without their texts, as from a journal. Each chunk takes the next of `texts`."""
        return (self(list(islice(texts, len(answers))), answers) for answers in chunks)
