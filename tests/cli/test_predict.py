import datetime
import gzip
import io
import json
import sys

import openpyxl
import pandas
import pytest
from files import zipped
from samples import write_csv

from aspectgraph import load
from aspectgraph.reviews import job as predicting

TEXT = "The food is good but the service is slow."
OURS = ["row", "aspect", "start", "end", "prediction", "confidence", "p_negative", "p_neutral", "p_positive"]
OURS += ["evidence", "status", "opinion_words", "opinion_start"]
READERS = {
    "csv": lambda path: pandas.read_csv(path, dtype={"id": str}),
    "tsv": lambda path: pandas.read_csv(path, dtype={"id": str}, sep="\t"),
    "json": lambda path: pandas.read_json(path, dtype=False),
    "jsonl": lambda path: pandas.read_json(path, dtype=False, lines=True),
    "xlsx": lambda path: pandas.read_excel(path, dtype={"id": str}),
    "parquet": pandas.read_parquet,
}


@pytest.fixture(autouse=True)
def _loaded_once(monkeypatch, bundled):
    monkeypatch.setattr(predicting, "load", lambda source, **options: load(source, **options) if source else bundled)


@pytest.fixture
def reviews(tmp_path):
    return write_csv(
        tmp_path / "in.csv",
        ["id", "Review", "status"],
        [("007", TEXT, "new"), ("008", "", "old"), ("009", "Hello.", "")],
    )


def test_every_row_passes_through_with_a_status(cli, reviews):
    outcome = cli("predict", reviews)
    assert list(outcome.rows[0]) == ["id", "Review", "input_status", *OURS]
    assert [[row[key] for key in ("id", "row", "aspect", "start", "prediction", "status")] for row in outcome.rows] == [
        ["007", "0", "food", "4", "positive", "ok"],
        ["007", "0", "service", "25", "negative", "ok"],
        ["008", "1", "", "", "", "empty text"],
        ["009", "2", "", "", "", "no aspect found"],
    ]
    assert outcome.rows[0]["evidence"].startswith("good")
    assert "3 rows gave 2 predictions. 2 matched nothing" in outcome.err


@pytest.mark.parametrize("extension", READERS)
def test_each_output_format(cli, reviews, tmp_path, extension):
    assert cli("predict", reviews, "-o", f"out.{extension}")[:2] == (0, "")
    frame = READERS[extension](tmp_path / f"out.{extension}")
    assert (frame.id.tolist(), frame.start[:2].tolist()) == (["007", "007", "008", "009"], [4, 25])
    assert frame.confidence[2:].isna().all()
    assert list(frame.columns[3:]) == OURS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", f"out.{extension}"]


@pytest.mark.parametrize("extension", READERS)
def test_a_file_with_no_rows_gives_one_with_none(cli, tmp_path, extension):
    outcome = cli("predict", write_csv(tmp_path / "in.csv", ["text"], []), "-o", f"out.{extension}")
    assert outcome.status == 0
    assert READERS[extension](tmp_path / f"out.{extension}").empty


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Great café, really.\n\nNo.\n".encode())))
    rows = cli("predict", "-", "--aspects", "café, tea").rows
    assert [(row["aspect"], row["status"]) for row in rows] == [
        ("café", "ok"),
        ("", "empty text"),
        ("", "no answer"),
    ]


def test_an_aspect_column_and_its_bad_rows(cli, tmp_path):
    rows = [
        (TEXT, "service", "", ""),
        (TEXT, "food", 4, 8),
        (TEXT, "food", 0, 3),
        (TEXT, "", "", ""),
        (TEXT, "tea", "x", 1),
    ]
    outcome = cli("predict", write_csv(tmp_path / "in.csv", ["text", "aspect", "start", "end"], rows))
    assert [row["status"].partition(":")[0] for row in outcome.rows] == [
        "ok",
        "ok",
        "bad row",
        "no aspect given",
        "bad row",
    ]
    assert (outcome.rows[0]["input_aspect"], outcome.rows[0]["start"]) == ("service", "25")
    assert "2 bad row" in outcome.err
    assert "line 4: The offsets" in outcome.err
    assert len(cli("predict", "in.csv", "--aspect-column", "none").rows) == 10


def test_json_lines_with_lists_of_aspects_and_a_torn_line(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": TEXT, "aspects": ["service", [4, 8]]}) + '\n{"text": "Go\n')
    assert [(row["aspect"], row["status"][:7]) for row in cli("predict", "in.jsonl").rows] == [
        ("service", "ok"),
        ("food", "ok"),
        ("", "bad row"),
    ]


def test_a_surveys_term_is_not_taken_for_the_aspects(cli, tmp_path):
    outcome = cli("predict", write_csv(tmp_path / "in.csv", ["review", "Term"], [(TEXT, "Spring")]))
    assert (outcome.rows[0]["Term"], outcome.rows[0]["status"]) == ("Spring", "ok")


def test_a_column_that_may_not_be_aspects_is_pointed_out(cli, tmp_path):
    outcome = cli("predict", write_csv(tmp_path / "in.csv", ["review", "Term"], [("A warm spring day", "Spring")]))
    assert [row["aspect"] for row in outcome.rows] == ["spring"]
    assert "--aspect-column none" in outcome.err


def test_synonyms_add_a_group(cli, tmp_path):
    (tmp_path / "groups.txt").write_text("# ours\nprice: cost, bill\nstaff\n")
    (tmp_path / "in.txt").write_text("The bills were huge.\nNice day.\n")
    outcome = cli("predict", "in.txt", "--synonyms", "groups.txt", "--inflections")
    assert [(row["aspect"], row["group"]) for row in outcome.rows] == [("bills", "price"), ("", "")]
    assert "1 matched nothing" in outcome.err


@pytest.mark.parametrize("before", ["```json", "// exported", "["])
def test_synonyms_in_broken_json_are_not_read_as_lines(cli, tmp_path, before):
    (tmp_path / "groups.json").write_text(before + '\n{"price": ["cost"]}\n]')
    (tmp_path / "in.txt").write_text("The cost was huge.\n")
    outcome = cli("predict", "in.txt", "--synonyms", "groups.json")
    assert outcome.status == 2
    assert "groups.json" in outcome.err


def test_formulas_stay_text(cli, tmp_path):
    cells = ["=1+1", "+cmd", "- good tea", "@SUM(A1)", "-5", "bell\x07"]
    write_csv(tmp_path / "in.csv", ["text", "=head"], [("No.", cell) for cell in cells])
    assert [row["'=head"] for row in cli("predict", "in.csv").rows] == [*(f"'{cell}" for cell in cells[:4]), *cells[4:]]
    cli("predict", "in.csv", "-o", "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"]
    assert {cell.data_type for cell in column} == {"s"}
    assert [cell.value for cell in column[1:6]] == cells[:5]


def test_typed_cells_keep_their_types(cli, tmp_path):
    frame = pandas.DataFrame({"text": ["No."], "n": [7], "day": [datetime.date(2026, 1, 31)], "tags": [["a"]]})
    frame.to_parquet(tmp_path / "in.parquet")
    cli("predict", "in.parquet", "-o", "out.parquet")
    pandas.testing.assert_frame_equal(
        *(pandas.read_parquet(tmp_path / f"{n}.parquet").iloc[:, :4] for n in ("in", "out"))
    )
    book = openpyxl.Workbook()
    for row in (["text", "code", "day"], ["No.", 7, datetime.date(2026, 1, 31)]):
        book.active.append(row)
    book.active["B2"].number_format = "000"
    book.save(tmp_path / "in.xlsx")
    assert list(cli("predict", "in.xlsx").rows[0].values())[:3] == ["No.", "007", "2026-01-31"]


def test_a_folder_is_one_table(cli, tmp_path):
    (tmp_path / "in").mkdir()
    write_csv(tmp_path / "in" / "a.csv", ["id", "text"], [(1, "Good tea.")])
    (tmp_path / "in" / "b.jsonl").write_text('{"text": "Bad tea.", "stars": 1}\n')
    rows = cli("predict", "in", "--aspects", "tea").rows
    assert [list(row.values())[:5] for row in rows] == [
        ["1", "Good tea.", "", "in/a.csv", "0"],
        ["", "Bad tea.", "1", "in/b.jsonl", "1"],
    ]
    assert "inside the input folder" in cli("predict", "in", "-o", "in/out.csv").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in.csv", "-o", "in.csv"], "never replaced"),
        (["in.csv", "-o", "link.csv"], "never replaced"),
        (["in.csv", "-o", "out.doc"], "extension"),
        (["in.csv", "-o", "in.csv/out.csv"], "can't be written"),
        (["in.csv", "--text-column", "body"], "no column 'body'"),
        (["in.csv", "--model", "nowhere"], "not a saved model"),
        (["in.csv", "--aspects", ","], "names nothing"),
        (["in.csv", "--resume"], "can't be resumed"),
        (["missing.csv"], "missing.csv can't be read"),
    ],
)
def test_a_mistake_exits_with_2_and_harms_nothing(cli, reviews, tmp_path, arguments, message):
    before = reviews.read_bytes()
    (tmp_path / "link.csv").symlink_to(reviews)
    outcome = cli("predict", *arguments)
    assert outcome[:2] == (2, "")
    assert message in outcome.err
    assert reviews.read_bytes() == before


def test_partitions_become_columns_and_hidden_or_empty_files_are_left(cli, tmp_path):
    content = b"text\nGood tea.\n"
    files = {"city=New%20York/a.csv.gz": gzip.compress(content), "city=__HIVE_DEFAULT_PARTITION__/a.csv": content}
    files |= {"city=Oslo/empty.csv": b"", "_temporary/0/a.csv": content, ".git/a.csv": content, "README.txt": content}
    for name, data in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(data)
    assert [row["city"] for row in cli("predict", "in", "--aspects", "tea").rows] == ["New York", ""]


def test_a_zip_of_several_files_is_a_folder(cli, tmp_path):
    (tmp_path / "in.zip").write_bytes(zipped({"y=1/a.csv": "text\nGood tea.", "y=2/b.csv": "text\nBad tea."}))
    rows = cli("predict", "in.zip", "--aspects", "tea").rows
    assert [(row["y"], row["file"]) for row in rows] == [("1", "in.zip/y=1/a.csv"), ("2", "in.zip/y=2/b.csv")]


def test_the_texts_can_be_left_out_and_long_ones_point_to_that(cli, tmp_path):
    pandas.DataFrame({"text": ["Good tea. " * 4000], "n": [7]}).to_parquet(tmp_path / "in.parquet")
    arguments = ["predict", "in.parquet", "--aspects", "milk", "-o"]
    assert "32 MB or more. Pass --no-text" in cli(*arguments, "out.csv").err
    refused = cli(*arguments, "out.xlsx")
    assert refused.status == 2
    assert "--no-text" in refused.err
    assert not list(tmp_path.glob("out.xlsx*"))
    assert "--no-text" not in cli(*arguments, "out.parquet", "--no-text").err
    frame = pandas.read_parquet(tmp_path / "out.parquet")
    assert list(frame.columns) == ["n", *OURS]
    assert frame.n.tolist() == [7]


def test_a_lock_needs_no_cache(cli, reviews, tmp_path, monkeypatch):
    assert cli("predict", reviews).status == 0
    monkeypatch.setenv("ASPECTGRAPH_CACHE", str(reviews / "no folder can be here"))
    assert cli("predict", reviews, "-o", "out.csv").status == 0
    assert (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("extension", READERS)
def test_half_an_emoji_does_not_fail_the_job(cli, tmp_path, extension):
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": "The pizza was delicious \ud83d", "\udc00": 1}))
    outcome = cli("predict", "in.jsonl", "--aspects", "pizza", "-o", f"out.{extension}")
    assert outcome.status == 0
    assert "gave 1 prediction." in outcome.err


def test_a_terminal_gets_no_control_codes(cli, tmp_path, monkeypatch):
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": "Good tea \x1b[2J\u202e.", "more": ["\x9b"]}))
    assert "\x1b" in cli("predict", "in.jsonl").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = cli("predict", "in.jsonl").out
    assert "Good tea" in out
    assert not set(out) & set("\x1b\u202e\x9b")


def test_topics_group_the_aspects(cli, reviews, tmp_path):
    (tmp_path / "topics.txt").write_text("eating: food\nstaff: service\n")
    rows = cli("predict", reviews, "--topics", "topics.txt", "--implicit", "--targets", "mentions").rows
    assert {("food", "eating"), ("service", "staff")} <= {(row["aspect"], row["group"]) for row in rows}
    assert cli("predict", reviews, "--targets", "all").status == 2
