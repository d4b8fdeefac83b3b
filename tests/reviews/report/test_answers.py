"""`report --answers`, and the page that a file of answers makes."""

import pandas
import pytest
from reports import data_of
from samples import write_csv

from aspectgraph.cli.demo import SAMPLE

BOTH = "The pizza was delicious. The waiter was rude."


def shown(page):
    """All of the page's data but the rows that it cites, which are those of the file that it was made from."""
    return {key: value for key, value in data_of(page).items() if key != "sources"}


def test_the_answers_make_the_same_page_and_a_corrected_group_counts(report, tmp_path):
    page = report(SAMPLE, "--by", "restaurant", "--answers", "a.csv")
    assert shown(report("a.csv", "--by", "restaurant")) == shown(page)

    answers = pandas.read_csv(tmp_path / "a.csv", keep_default_na=False)
    assert set(answers.group[answers.review == "What a waste of an evening."]) == {"other"}
    answers.loc[answers.group == "delivery was late", "group"] = "Couriers: ada@example.com"
    answers.loc[answers.review.str.contains("crust was burnt"), "group"] = " Music is  too loud"
    answers.to_csv(tmp_path / "a.csv", index=False)
    names = dict(data_of(corrected := report("a.csv", "--answers", "b.csv"))["groups"]).keys()
    assert names ^ dict(data_of(page)["groups"]).keys() == {"delivery was late", f"Couriers: {'•' * 15}"}
    assert "ada@" not in corrected
    again = pandas.read_csv(tmp_path / "b.csv", keep_default_na=False)
    assert set(again.group[again.review.str.contains("crust was burnt")]) == {"music is too loud"}


@pytest.mark.parametrize(
    ("columns", "rows", "options"),
    [
        (["text"], [["Terrible. The tea was fine, I think. Terrible service. Terrible."], [""], ["=bad food"]], []),
        (["text"], [[BOTH], ["Great pizzas."]], ["--aspects", "pizza,waiter"]),
        (["text", "aspect"], [[BOTH, "pizza"], [BOTH, "waiter"], ["Bad tea.", "tea"]], []),
        (["a", "b"], [["Good tea.", BOTH], ["", "Bad tea."]], ["--text-column", "a", "--text-column", "b"]),
    ],
)
def test_every_kind_of_input_comes_back_as_the_same_page(report, tmp_path, columns, rows, options):
    write_csv(tmp_path / "in.csv", columns, rows)
    page = report("in.csv", *options, "--answers", "a.xlsx")
    assert shown(report("a.xlsx", *options * ("--text-column" in options))) == shown(page)


def test_the_answers_of_predict_make_the_page_of_the_reviews(cli, report):
    assert cli("predict", SAMPLE, "-o", "a.csv").status == 0
    assert shown(report("a.csv")) == shown(report(SAMPLE))


@pytest.mark.parametrize(("name", "said"), [("in.csv", "part of the input"), ("a.txt", ".xlsx"), ("old.csv", "exists")])
def test_answers_that_cannot_be_written_are_refused_at_once(cli, tmp_path, name, said):
    for file in ("in.csv", "old.csv"):
        write_csv(tmp_path / file, ["text"], [[BOTH]])
    assert said in cli("report", "in.csv", "--answers", name).err
    assert not (tmp_path / "report.html").exists()
