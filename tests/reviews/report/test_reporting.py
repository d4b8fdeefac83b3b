"""From a file to the page's data, through the command line."""

import json
import os
from pathlib import Path

import pandas
import pytest
from reports import data_of
from samples import write_csv

GOOD, BAD = "The pizza was delicious.", "The waiter was rude."


def test_several_columns_are_compared_and_quotes_cite_the_sheets_own_rows(report, tmp_path):
    frame = pandas.DataFrame(
        {
            "Review ID": ["a7", None, 12],
            "Review": [f"{GOOD}\nTruly.", None, BAD],
            "Shop": ["Soho", None, "Kew"],
            "Date": pandas.to_datetime(["2026-01-04", None, "2026-01-05"]),
            "Stars": [5, None, 1],
            "Email": ["private@example.com", None, ""],
        }
    )
    frame.to_excel(tmp_path / "in.xlsx", index=False, startrow=2)
    page = report("in.xlsx", "--by", "shop", "--by", "date:week", "--rating", "stars")
    data = data_of(page)
    assert [by["values"][:2] for by in data["groupings"]] == [["Kew", "Soho"], ["2025-12-29", "2026-01-05"]]
    assert data["sources"] == ["row 4, id a7", "row 6, id 12"]
    assert {5, 1} <= set(data["rating"]["values"])
    assert "private@" not in page


def test_quotes_only_leaves_the_other_sentences_out(report, tmp_path):
    write_csv(tmp_path / "in.csv", ["id", "text"], [["x9", f"My name is Ada Quill and I live in Kew. {GOOD}"]])
    assert "Ada Quill" in (page := report("in.csv", "--aspects", "pizza"))
    assert "the full text" in page
    page = report("in.csv", "--aspects", "pizza", "--no-implicit", "--quotes-only", "--id-column", "none")
    assert "Ada Quill" not in page
    assert (data_of(page)["texts"], data_of(page)["sources"]) == ([GOOD], ["row 2"])


def test_topics_gather_aspects_without_choosing_them(report, tmp_path):
    write_csv(tmp_path / "in.csv", ["text"], [[GOOD], [BAD], ["Das Essen war leider kalt und viel zu teuer."], [" "]])
    (tmp_path / "topics.txt").write_text("food: pasta, soup, bread\nservice: staff, waitress, manager\n")
    page = report("in.csv", "--topics", "topics.txt", "--no-implicit")
    assert data_of(page)["groups"] == [["food", False], ["service", False]]
    assert "--model multilingual would read" in page
    assert "1 in another language" in page


def test_a_review_with_a_row_for_each_aspect_counts_once(report, tmp_path):
    both = f"{GOOD} {BAD}"
    rows = [[both, "pizza"], [both, "waiter"], [GOOD, "pizza"], [GOOD, "pizza"]]
    write_csv(tmp_path / "in.csv", ["text", "aspect"], rows)
    assert data_of(report("in.csv", "--no-implicit"))["sources"] == ["row 2", "row 4", "row 5"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--by", "shop"], "no column 'shop'. Give --by one of: text, day"),
        (["--by", "shop:month"], "no column 'shop'"),
        (["--by", "day:hour"], "year, quarter, month, week, day"),
        (["--by", "day:month"], "--date-order"),
        (["--rating", "text"], "is not a rating. Give --rating"),
        (["--id-column", "key"], "Give --id-column"),
    ],
)
def test_a_wrong_column_is_named_with_the_remedy(cli, tmp_path, arguments, said):
    write_csv(tmp_path / "in.csv", ["text", "day"], [[GOOD, "03/04/2026"]])
    outcome = cli("report", "in.csv", *arguments)
    assert outcome.status == 2
    assert said in outcome.err
    assert not (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_the_awkward_files_give_their_pages(report):
    listing = Path(os.environ.get("ASPECTGRAPH_TEST_CASES", "cases.jsonl")).with_name("files.jsonl")
    if not listing.is_file():
        pytest.skip("needs files.jsonl beside ASPECTGRAPH_TEST_CASES")
    cases = [case for case in map(json.loads, listing.read_text().splitlines()) if "page_holds" in case]
    assert cases
    for case in cases:
        page = report(listing.parent / case["file"], *case["args"])
        assert all(words in page for words in case["page_holds"]), case["file"]


def test_the_demo_fits_80_columns_and_its_report_has_problems(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    outcome = cli("demo")
    assert outcome.status == 0
    assert all("positive" in line or "negative" in line for line in outcome.out.splitlines()[1:])
    page = (tmp_path / "aspectgraph-demo.html").read_text(encoding="utf-8")
    assert "model-written" in page
    assert {"delivery was late", "service was slow", "music is too loud"} <= dict(data_of(page)["groups"]).keys()


def test_plain_dates_and_ratings_are_used_unless_they_are_declined(report, tmp_path):
    rows = [[GOOD, "1990-01-01", "2026-01-05", 5], [BAD, "1980-01-01", "2026-06-05", 1]]
    write_csv(tmp_path / "in.csv", ["text", "date of birth", "Review Date", "Stars"], rows)
    page = report("in.csv")
    assert "The page uses the dates in “Review Date” and the ratings in “Stars”." in page
    assert [by["values"] for by in data_of(page)["groupings"]] == [["2026-01", "2026-06"]]
    declined = data_of(report("in.csv", "--by", "none", "--rating", "none"))
    assert declined["groupings"] == []
    assert "rating" not in declined


def test_ambiguous_dates_and_a_score_that_counts_votes_are_not_used(cli, tmp_path):
    write_csv(tmp_path / "in.csv", ["text", "date", "score"], [[GOOD, "03/04/2026", 250], [BAD, "05/06/2026", 1]])
    assert "--date-order" in cli("report", "in.csv").err
    assert "The page uses" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_yes_and_no_are_ratings(report, tmp_path):
    records = [{"review": GOOD, "voted_up": True}, {"review": BAD, "voted_up": False}]
    (tmp_path / "in.json").write_text(json.dumps(records))
    assert data_of(report("in.json", "--rating", "voted_up"))["rating"]["values"] == [1, 0]


def test_contacts_are_masked_throughout_unless_they_are_kept(report, tmp_path):
    row = ["id@example.com", f"{BAD} Write to ada@example.com or ring 020 7946 0958.", "agent@example.com"]
    write_csv(tmp_path / "boss@example.com.csv", ["id", "text", "agent"], [row])
    page = report("boss@example.com.csv", "--by", "agent")
    assert "example.com" not in page
    assert "7946" not in page
    assert BAD in page
    assert report("boss@example.com.csv", "--by", "agent", "--keep-contacts").count("@example.com") == 5


def test_several_columns_of_texts_are_one_review_with_a_rating_in_words(report, tmp_path):
    write_csv(tmp_path / "in.csv", ["pros", "cons", "stars"], [[GOOD, BAD, "THREE"], ["", BAD, "one star"]])
    data = data_of(report("in.csv", "--text-column", "pros", "--text-column", "cons", "--rating", "stars"))
    assert data["texts"] == [f"{GOOD}\n{BAD}", BAD]
    assert data["rating"]["values"] == [3, 1]


def test_a_repeated_text_gets_a_notice(cli, tmp_path):
    write_csv(tmp_path / "in.csv", ["text"], [["Posts that break the rules will be removed."]] * 3 + [[GOOD]] * 9)
    assert "repeated 3 times" in cli("report", "in.csv").err
