"""By default no command destroys a file or loses a row, and what `predict` wrote can come back in."""

import csv
import errno
import json
import os
import re
import sys
import zipfile
from pathlib import Path

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write_csv

from aspectgraph.datasets import read_examples
from aspectgraph.reviews import job
from aspectgraph.reviews.inputs import opened
from aspectgraph.tables.options import ReadOptions

GOOD, BAD = "The pizza was delicious.", "The waiter was rude."
FAST = ["--model", "bundled-fast"]


@pytest.fixture
def reviews(tmp_path):
    return write_csv(tmp_path / "reviews.csv", ["text"], [[GOOD], [BAD]])


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["predict", "reviews.csv", *FAST, "-o"], "a.csv"),
        (["report", "reviews.csv", *FAST, "-o"], "a.html"),
        (["explain", GOOD, *FAST, "-o"], "a.svg"),
        (["demo", "-o"], "a.html"),
    ],
)
def test_an_existing_output_needs_overwrite_and_keeps_its_permissions(cli, reviews, command, name):
    (out := Path(name)).write_text("corrected")
    out.chmod(0o640)
    refused = cli(*command, name)
    assert (refused.status, out.read_text()) == (2, "corrected")
    assert "--overwrite" in refused.err
    assert cli(*command, name, "--overwrite").status == 0
    assert out.read_text() != "corrected"
    assert out.stat().st_mode & 0o777 == 0o640


def while_the_model_loads(monkeypatch, action):
    monkeypatch.setattr(job, "load", lambda load=job.load, **options: (action(), load(**options))[1])


@pytest.mark.parametrize(("command", "name"), [("predict", "a.csv"), ("report", "a.html")])
@pytest.mark.parametrize("rows", [[[BAD], [GOOD]], [[GOOD]]], ids=["sorted", "shorter"])
def test_an_input_that_is_saved_anew_during_a_job_gives_no_output(cli, reviews, monkeypatch, command, name, rows):
    while_the_model_loads(monkeypatch, lambda: write_csv(Path(reviews), ["text"], rows))
    assert "input changed" in cli(command, reviews, *FAST, "-o", name).err
    assert not Path(name).exists()


@pytest.mark.parametrize(("command", "name"), [("predict", "a.csv"), ("report", "a.html")])
def test_an_output_that_appears_during_a_job_is_kept(cli, reviews, monkeypatch, command, name):
    while_the_model_loads(monkeypatch, lambda: Path(name).write_text("mine"))
    assert "already exists" in cli(command, reviews, *FAST, "-o", name).err
    assert Path(name).read_text() == "mine"


@pytest.mark.parametrize(("command", "name", "resumes"), [("predict", "a.csv", True), ("report", "a.html", False)])
def test_only_a_command_that_can_resume_suggests_it(cli, reviews, monkeypatch, command, name, resumes):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full_disk)
    said = cli(command, reviews, *FAST, "-o", name).err
    assert "No space left" in said
    assert ("--resume" in said) == resumes


def test_what_a_job_reads_is_never_replaced(cli, reviews, monkeypatch):
    (topics := Path("t.json")).write_text('{"food": ["pizza"]}')
    Path("b.csv.partial").write_text("my notes")
    before = [path.read_bytes() for path in (Path(reviews), topics, Path("b.csv.partial"))]
    assert cli("predict", reviews, "--topics", topics, "-o", topics, "--overwrite").status == 2
    assert cli("predict", reviews, *FAST, "-o", "b.csv", "--overwrite").status == 2
    with Path(reviews).open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "part of the input" in cli("predict", "-", "-o", reviews, "--no-text", "--overwrite").err
    assert before == [path.read_bytes() for path in (Path(reviews), topics, Path("b.csv.partial"))]


@pytest.mark.slow
def test_training_leaves_the_users_files_in_its_folder(cli, labelled):
    options = ["--out", "p", "--vectors", "none", "--set", "gru_size=4", "--epochs", 1]
    Path("p/unfinished").mkdir(parents=True)
    for name in ("unfinished/notes.txt", "unfinished/mine.safetensors"):
        Path("p", name).write_text("mine")
    for more in ([], ["--overwrite"]):
        assert cli("train", labelled, *options, *more).status == 0
        assert sorted(path.name for path in Path("p/unfinished").iterdir()) == ["mine.safetensors", "notes.txt"]


def test_linked_folders_and_members_of_one_name_are_read_once_each(cli, tmp_path):
    for folder in ("in", "elsewhere"):
        Path(folder).mkdir()
    write_csv(tmp_path / "elsewhere" / "a.csv", ["text"], [["One tea."]])
    Path("in/linked").symlink_to(tmp_path / "elsewhere")
    Path("in/loop").symlink_to(tmp_path / "in")
    Path("in/old.xls").write_text("?")
    with zipfile.ZipFile("in/two.zip", "w") as archive, pytest.warns(UserWarning, match="Duplicate"):
        for count in ("Two", "Three"):
            archive.writestr("a.csv", f"text\n{count} teas.\n")
    done = cli("predict", "in", "--aspects", "tea", *FAST)
    assert sorted(row["text"] for row in done.rows) == ["One tea.", "Three teas.", "Two teas."]
    assert "old.xls" in done.err
    assert "loop is not read" in done.err


def test_each_column_of_texts_is_read_and_an_empty_one_is_never_chosen(cli, tmp_path):
    write_csv(tmp_path / "in.csv", ["review", "pros", "cons"], [["", GOOD, BAD], ["", GOOD, ""]])
    assert "'pros' and 'cons'" in cli("predict", "in.csv").err
    cli("predict", "in.csv", "--text-column", "pros", "--text-column", "cons", *FAST, "-o", "out.csv")
    out = pandas.read_csv("out.csv", keep_default_na=False)
    assert list(out.columns[-2:]) == ["text_column", "opinion_start"]
    found = [[0, "pizza", "pros"], [0, "waiter", "cons"], [1, "pizza", "pros"], [1, "", "cons"]]
    assert out[["row", "aspect", "text_column"]].values.tolist() == found
    assert [example.text for example in read_examples("out.csv")] == [GOOD, BAD, GOOD, ""]
    assert "once" in cli("evaluate", "out.csv", "--text-column", "pros", "--text-column", "cons").err


@pytest.mark.parametrize(("start", "end", "aspect"), [(14, 23, "delicious"), (6, 17, "pizza")])
def test_offsets_name_the_aspects_if_they_mark_words(cli, tmp_path, start, end, aspect):
    write_csv(tmp_path / "in.csv", ["text", "start", "end"], [[GOOD, start, end]])
    assert [row["aspect"] for row in cli("predict", "in.csv", *FAST).rows] == [aspect]


def test_parquet_files_whose_categories_differ_join(cli):
    Path("in").mkdir()
    for name in "ab":
        shops = pandas.Categorical([f"{name}{number}" for number in range(100)])
        pandas.DataFrame({"text": "", "shop": shops, "stars": 4}).to_parquet(f"in/{name}.parquet")
    assert cli("predict", "in", "-o", "out.parquet", *FAST).status == 0
    out = pandas.read_parquet("out.parquet")
    assert out.shop.nunique() == 200
    assert out.stars.dtype == "int64"


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False, sep=";"),
    "a.zip": lambda frame, path: frame.to_csv(path, index=False, encoding="utf-16"),
    "a.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("columns", "records", "split", "index", "table")
    },
}
texts = st.lists(
    st.sampled_from([*'",;|\n', "tea", " was good", "1,200", "é😍", "Total", '""', "review"]), max_size=7
).map("".join)


@settings(max_examples=25)
@given(st.lists(texts, min_size=1, max_size=6))
def test_each_row_of_any_table_comes_back_exactly_once(tmp_path_factory, some):
    frame = pandas.DataFrame({"id": [f"r{number}" for number in range(len(some))], "text": some, "stars": 3})
    for name, write in WRITERS.items():
        write(frame, path := tmp_path_factory.mktemp("table") / name)
        with opened(str(path), ReadOptions()) as data:
            rows = [dict(zip(data.columns, row.cells, strict=True)) for row in data.rows()]
        assert [[row["id"], row["text"] or ""] for row in rows] == frame[["id", "text"]].values.tolist(), name


SPAN = {"start": 7, "end": 12, "text": "pizza"}
LABELLED = {
    "studio.json": [
        {"data": {"text": f"😍 {GOOD}"}, "annotations": [{"result": [{"value": SPAN | {"labels": ["Positive"]}}]}]}
    ],
    "doccano.jsonl": {
        "text": f"😍 {GOOD}",
        "entities": [{"label": "POS", "start_offset": 6, "end_offset": 11}],
        "relations": [],
    },
    "no-term.jsonl": {"text": f"😍 {GOOD}", "label": [[7, 12, "positive"]]},
}


@pytest.mark.parametrize("name", LABELLED)
def test_labelling_tools_exports_are_read_in_either_unit(tmp_path, name):
    (tmp_path / name).write_text(json.dumps(LABELLED[name]))
    assert [(a.span, a.label) for e in read_examples(tmp_path / name) for a in e.aspects] == [((6, 11), "positive")]


def test_aste_v1_ties_each_opinion_to_its_aspect(tmp_path):
    line = "Hot tea , bad pie####Hot=O tea=T-POS ,=O bad=O pie=TT-NEG####Hot=S tea=O ,=O bad=SS pie=O\n"
    (tmp_path / "a.txt").write_text(line)
    found = [(a.span, a.label, a.opinions[0].span) for a in read_examples(tmp_path / "a.txt")[0].aspects]
    assert found == [((4, 7), "positive", (0, 3)), ((14, 17), "negative", (10, 13))]


@pytest.mark.parametrize("case", [str, str.title])
def test_corrections_made_in_a_spreadsheet_are_labels_and_are_counted(cli, tmp_path, monkeypatch, case):
    text = f"- {GOOD}\r\n{BAD} I will never come here again."
    write_csv(tmp_path / "in.csv", ["text", "sentiment"], [[text, "neutral"], [GOOD, "neutral"]])
    assert cli("predict", "in.csv", "--implicit", "-o", "answers.csv").status == 0
    with Path("answers.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert [row[header.index("aspect")] for row in rows] == ["pizza", "waiter", "NULL", "pizza"]
    rows[0][header.index("prediction")], rows[3][header.index("prediction")] = "Negative ", ""
    # Sorted, with other line breaks, semicolons and decimal commas.
    saved = [[re.sub(r"^0\.", "0,", cell).replace("\r\n", "\n") for cell in row] for row in reversed(rows)]
    with Path("answers.csv").open("w", newline="", encoding="utf-8-sig") as stream:
        csv.writer(stream, delimiter=";").writerows([map(case, header), *saved])

    found = [(e.text[slice(*a.span or (0, 99))], a.label) for e in read_examples("answers.csv") for a in e.aspects]
    assert found == [("I will never come here again.", "negative"), ("waiter", "negative"), ("pizza", "negative")]
    monkeypatch.setattr("aspectgraph.reviews.job.load", None)
    assert "2 rows gave 3 predictions" in cli("report", "answers.csv").err
    assert "<td>pizza</td><td>1</td><td>1</td><td>0</td><td>0</td>" in Path("report.html").read_text()
