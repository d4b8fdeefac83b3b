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
