"""What `predict` wrote, read back as reviews."""

from pathlib import Path

import pytest
from samples import write_csv

from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.reviews.corrections import answered_rows
from aspectgraph.reviews.inputs import opened
from aspectgraph.tables.options import ReadOptions

FAST = ["--model", "bundled-fast"]
BOTH = "The pizza was delicious. The waiter was rude."


def reviews_in(path):
    """The predictions of each review."""
    reviews = {}
    with opened(str(path), ReadOptions()) as data:
        for row in answered_rows(data.files[0], SENTIMENTS):
            reviews.setdefault(row.review, []).extend(row.predictions)
    return list(reviews.values())


@pytest.mark.parametrize("order", [list, sorted])
def test_two_files_pasted_into_one_keep_their_reviews_apart(cli, tmp_path, order):
    lines = []
    for month, texts in {"may": [BOTH, "Good tea.", ""], "june": [BOTH, "Bad soup.", ""]}.items():
        write_csv(tmp_path / "in.csv", ["text", "month"], [[text, month] for text in texts])
        header, *rows = cli("predict", "in.csv", *FAST).out.splitlines()
        lines += [*rows, header]
    Path("pasted.csv").write_text("\n".join([header, *order(lines)]))
    found = sorted([p.aspect for p in review] for review in reviews_in("pasted.csv"))
    assert found == [[], [], ["pizza", "waiter"], ["pizza", "waiter"], ["soup"], ["tea"]]


def test_the_answers_hold_every_opinion_at_its_own_place(cli, fast, tmp_path):
    text = "The soup was awful. We will never come back. The beer was awful. We will never come back."
    write_csv(tmp_path / "in.csv", ["text"], [[text]])
    cli("predict", "in.csv", *FAST, "-o", "answers.csv")
    expected = [(p.start, p.opinion.start, p.opinion.end, p.label) for p in fast.predict(text, implicit=True)]
    assert [start for start, *_ in expected].count(None) == 2
    [review] = reviews_in("answers.csv")
    assert [(p.start, p.opinion.start, p.opinion.end, p.label) for p in review] == expected


@pytest.mark.parametrize(
    ("column", "more", "found"),
    [
        ("shop", [], ["soup", "NULL"]),
        ("shop", ["--no-implicit"], ["soup"]),
        ("shop", ["--aspects", "soup"], ["soup"]),
        ("aspect", [], ["soup"]),
        ("aspect", ["--implicit"], ["soup", "NULL"]),
    ],
)
def test_opinions_that_name_no_aspect_are_included_unless_the_aspects_are_named(cli, tmp_path, column, more, found):
    write_csv(tmp_path / "in.csv", ["text", column], [["The soup was awful. We will never come back.", "soup"]])
    assert [row["aspect"] for row in cli("predict", "in.csv", *FAST, *more).rows] == found


def test_answers_to_several_columns_of_texts_are_one_review(cli, tmp_path):
    write_csv(tmp_path / "in.csv", ["a", "b"], [["The pizza was delicious.", "The waiter was rude."]])
    cli("predict", "in.csv", "--text-column", "a", "--text-column", "b", *FAST, "-o", "answers.csv")
    assert [[p.aspect for p in review] for review in reviews_in("answers.csv")] == [["pizza", "waiter"]]
