import pandas
import pytest
from files import EXPECTED, FRAME, cells, found
from openpyxl import Workbook
from openpyxl.styles import Font

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.readers import table_of
from aspectgraph.errors import InputError
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source

TEXTS = [["The tea was hot."], ["The cup was dirty."], ["We liked the view."]]


def workbook(folder, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet["A9"].font = Font(bold=True)  # A stored cell that is only blank.
    book.save(path := folder / "book.xlsx")
    return path


def test_two_sheets_of_reviews_need_a_choice(tmp_path):
    with pandas.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        FRAME[:1].to_excel(book, sheet_name="May")
        FRAME[1:].to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="May, June.*sheet="):
        read_examples(path)
    assert found(path, sheet="June") == EXPECTED[1:]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([["Review"], *TEXTS], [["Guest review"], ["Cold"]]),
        ([["Month", "Comment"], ["May", "Sales were up."]], [["How was your stay?"], *TEXTS]),
    ],
)
def test_no_sheet_of_texts_is_passed_over_for_its_heading(tmp_path, first, second):
    with pytest.raises(InputError, match="First, Second.*sheet="):
        cells(workbook(tmp_path, First=first, Second=second))


def test_a_sheet_of_notes_needs_no_choice(tmp_path, caplog):
    assert cells(workbook(tmp_path, Notes=[["About"], ["Exported on a Monday."]], May=[["Review"], *TEXTS])) == TEXTS
    assert "only the sheet 'May' is read" in caplog.text


def test_a_row_with_only_an_uncomputed_formula_is_a_bad_row(tmp_path, caplog):
    path = workbook(tmp_path, May=[["Review", "Length"], ['=UPPER("tea")'], ["Good tea", "=LEN(A3)"]])
    formula, plain = table_of(Source(path, ReadOptions())).rows()
    assert "never computed" in formula.problem
    assert (plain.cells, plain.problem) == (["Good tea", None], None)
    assert caplog.text.count("never computed") == 1
