import pandas
import pytest
from files import (
    EXPECTED,
    FRAME,
    cells,
    found,
)
from hypothesis import given, strategies

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.readers import table_of
from aspectgraph.errors import InputError
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Good food, bad wine.\n\nReview\n", [["Good food, bad wine."], [""], ["Review"]]),
        ('review\nGood, cheap\n""\nA 12" pie\n', [["Good, cheap"], [""], ['A 12" pie']]),
        ('n\ttext\n1\t"Fine" I guess\n2\t"A ""big"" one"\n', [["1", '"Fine" I guess'], ["2", 'A "big" one']]),
        ('id,text\n007,"two\nlines"\n', [["007", "two\nlines"]]),
        ("[Edited] Nice tea\n{sic} Bad tea\n", [["[Edited] Nice tea"], ["{sic} Bad tea"]]),
        ("Paid $5 for $T$ fries.\nGood tea.\nFine.\n", [["Paid $5 for $T$ fries."], ["Good tea."], ["Fine."]]),
        ("id,text\n1,Café\0\n", [["1", "Café\0"]]),
        ('id, text\n1, "Good, cheap"\n', [["1", "Good, cheap"]]),
        ("Good tea.\n\n  \n", [["Good tea."]]),
        ('["one", "two"]', [["one"], ["two"]]),
        ('id,text,n\n1,"Paid $1,200\nRude,never again",1\n', [["1", "Paid $1,200\nRude,never again", "1"]]),
        ("id,text,n\n1,Average,3\nTotal,,3\nMean:,1,3\n", [["1", "Average", "3"]]),
        ('who\ttext\nA\t"Good\nB\tOnly 3"\n', [["A", '"Good'], ["B", 'Only 3"']]),
        ('id,text\n1,"Good\nHot, cheap"\n', [["1", "Good\nHot, cheap"]]),
        ('id,text\n1,"A \\"fine\\", hot\ntea"\n', [["1", 'A "fine", hot\ntea']]),
        (
            "source,feedback\nmail,Good\nreview,Bad\nmail,Fine\n",
            [["mail", "Good"], ["review", "Bad"], ["mail", "Fine"]],
        ),
        ("id,text\n1,Good\nid,text\n2,Bad\n", [["1", "Good"], ["2", "Bad"]]),
        ("n,text\nN/A,Is it good?\n2,Bad\n", [["N/A", "Is it good?"], ["2", "Bad"]]),
        ("Made by:,Ann\nname,review\nBo,Good\n", [["Bo", "Good"]]),
        ("id,text\n1,Good\n2,Hot; review; more\n", [["1", "Good"], ["2", "Hot; review; more"]]),
        ("Author,Ann\nid,review\n1,Good\n", [["1", "Good"]]),
    ],
)
def test_awkward_tables_lose_nothing(file, content, rows):
    assert cells(file(content)) == rows


@pytest.mark.parametrize(
    "content",
    [
        'review\n"Fine" I guess\n',
        'id,text\n1,"never closed\n2,next\n',
        'id,text,n\n1,"Good,5\n2,Bad,Only 3"\n',
        'who,text\n"Li, B","A "fine" tea"\n',
        'id\ttext\n1\t"Fine" I guess\n2\t"two\nlines"\n',
        "id,text\n" + 'x","y\n' * 500,
    ],
    ids=lambda content: content[:24],
)
def test_a_stray_quote_is_an_error_that_names_its_line(file, content):
    with pytest.raises(InputError, match="line 2: A cell opens with a quote|quotes join lines 2 to"):
        cells(file(content))


def test_a_named_column_is_not_found_again_in_the_data(file):
    assert len(cells(file(",source,feedback\n0,mail,Good\n1,feedback,Bad\n"), text_column="feedback")) == 2


def test_two_sheets_of_reviews_need_a_choice(tmp_path):
    with pandas.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        FRAME[:1].to_excel(book, sheet_name="May")
        FRAME[1:].to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="May, June.*sheet="):
        read_examples(path)
    assert found(path, sheet="June") == EXPECTED[1:]


@pytest.mark.parametrize(
    "headers",
    [
        'StartDate,Q2\nStart Date,How was it?\n"{""ImportId"":""startDate""}","{""ImportId"":""QID2""}"',
        "StartDate,Q2\nStart Date,Tell us about the tea.",
        "Q1,Q2\nHow many came?,Tell us about the tea.",
        "Respondent ID,Q2\n,Open-Ended Response",
    ],
)
def test_a_surveys_further_headers_are_not_reviews(file, caplog, headers):
    assert cells(file(f"{headers}\n1,Good\n2,Bad\n"), text_column="Q2") == [["1", "Good"], ["2", "Bad"]]
    assert "the header goes on in line 2" in caplog.text


@pytest.mark.parametrize("codes", [(1, 0, 1), ("yes", "no", "yes"), (True, False, True)])
def test_a_column_of_codes_is_not_the_text(file, caplog, codes):
    frame = pandas.DataFrame({"verified_reviews": "The tea was good.", "feedback": codes})
    assert {example.text for example in read_examples(file(frame.to_csv()))} == {"The tea was good."}
    assert "'verified_reviews'" in caplog.text


def test_a_row_has_the_number_that_a_spreadsheet_shows(file):
    table = table_of(Source(file('Our title\n\nid,text\n1,"two\nlines"\n\n2,Tea\n'), ReadOptions()))
    assert [(row.number, row.place) for row in table.rows()] == [(4, "line 4"), (6, "line 7")]


WORDS = strategies.sampled_from(["tea", "review", "Comment", "5", '3"', '"so', "hot,", "\n", "why?", "a;b", "\\", "é"])


@given(strategies.lists(strategies.lists(WORDS, min_size=1).map(" ".join), min_size=1), strategies.sampled_from(",;\t"))
def test_whatever_pandas_writes_is_read_back(file, texts, separator):
    frame = pandas.DataFrame({"kind": "review", "feedback": texts, "stars": "5"})
    assert cells(file(frame.to_csv(index=False, sep=separator), "a.csv")) == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("content", "as_one_cell"),
    [
        ('id,text,n\n1,"Good,5\n2,Bad,1\n3,Only 3",1\n', ["1", "Good,5\n2,Bad,1\n3,Only 3", "1"]),
        ('id,text\n1,"Good\n2,Only 3"\n', ["1", "Good\n2,Only 3"]),
    ],
)
def test_quotes_that_may_be_a_cell_or_two_stray_marks_are_asked_about(file, content, as_one_cell):
    with pytest.raises(InputError, match=r"join lines 2 to \d into one cell.*separator="):
        cells(file(content))
    assert cells(file(content), separator=",") == [as_one_cell]
