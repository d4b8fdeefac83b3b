import json

import pandas
import pytest
from files import (
    cells,
)
from hypothesis import given, strategies

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.readers import table_of
from aspectgraph.errors import InputError
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.readers import find_columns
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
        ("```csv\nid,text\n1,Good tea\n2,Bad tea\n```\n", [["1", "Good tea"], ["2", "Bad tea"]]),
        (
            "rating,text,n\nAverage,,3\nGood,Fine,4\nAverage,,2\n",
            [["Average", "", "3"], ["Good", "Fine", "4"], ["Average", "", "2"]],
        ),
        ("shop,text,n\nTotal,,3\nEsso,Fine,4\n", [["Total", "", "3"], ["Esso", "Fine", "4"]]),
        (
            "title,text\nWhy so slow?,Who cooks here?\nFine,Good\n",
            [["Why so slow?", "Who cooks here?"], ["Fine", "Good"]],
        ),
        ("stars,text\nfive stars,Why not?\n2,Bad\n", [["five stars", "Why not?"], ["2", "Bad"]]),
        ("age,n,text\nN/A,none,Good\n30,2,Bad\n", [["N/A", "none", "Good"], ["30", "2", "Bad"]]),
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


@pytest.mark.parametrize(
    "headers",
    [
        'StartDate,Q2\nStart Date,How was it?\n"{""ImportId"":""startDate""}","{""ImportId"":""QID2""}"',
        "StartDate,Q2\nStart Date,Tell us about the tea.",
        "Q1,Q2\nHow many came?,Tell us about the tea.",
        "Q1,Q2\nRate your visit from one to ten.,Tell us more.",
        "Q1,Q2\nOverall satisfaction,Why?",
        "Q1,Q2\n(min),",
        "Q1,Q2\nScore,Answer",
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


def test_wording_over_dates_is_a_header_and_is_kept_as_the_question(file):
    path = file("A,B,text\nVisited,Stars given,What could be better\n5 May 2024,4,Parking\n6 May 2024,2,Tea\n")
    table = table_of(Source(path, ReadOptions()))
    assert [row.cells[2] for row in table.rows()] == ["Parking", "Tea"]
    assert table.questions[2] == "What could be better"


def columns_of(path, **options):
    source = Source(path, ReadOptions(**options))
    return find_columns(source, table_of(source), labelled=False)


@pytest.mark.parametrize(
    ("name", "value", "aspect"),
    [
        ("term", "Spring 2025", None),
        ("Target", "90", None),
        ("term", "", None),
        ("term", "Tutor", 0),
        ("aspect", "fee", 0),
    ],
)
def test_a_column_with_a_doubtful_name_holds_aspects_only_if_it_quotes_the_texts(file, name, value, aspect):
    path = file(f"{name},comment\n{value},The tutor was kind.\n")
    assert columns_of(path).aspect == aspect
    assert columns_of(path, aspect_column=name).aspect == 0


def test_a_title_that_is_not_read_is_named(file, caplog):
    columns_of(file("Review Headline,Review\nCold soup,\n"))
    assert "'Review Headline' is not read" in caplog.text


@pytest.mark.parametrize(
    ("document", "text", "other"),
    [
        (
            {
                "feed": {
                    "link": [{"rel": "self"}],
                    "entry": [{"im:rating": {"label": 4}, "content": {"label": t, "attributes": {}}} for t in "ab"],
                }
            },
            "content",
            "im:rating",
        ),
        ({"data": {"edges": [{"node": {"body": t, "user": {"age": 4}}} for t in "ab"]}}, "node.body", "node.user.age"),
        ([{"stars": 4, "reviews": [{"text": "a", "stars": 1}, {"text": "b", "stars": 2}]}], "text", "outer.stars"),
    ],
)
def test_nested_json_gives_a_row_for_each_review(file, document, text, other):
    path = file(json.dumps(document))
    table = table_of(Source(path, ReadOptions()))
    found = [dict(zip(table.columns, row.cells, strict=True)) for row in table.rows()]
    assert [(row[text], row[other]) for row in found] == [("a", 4), ("b", 4)]
    assert [row.number for row in table.rows()] == [1, 2]
    assert table.columns[columns_of(path).text] == text
