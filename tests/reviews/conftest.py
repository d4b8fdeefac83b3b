import pytest
from samples import write_csv

from aspectgraph.reviews.inputs import opened
from aspectgraph.tables.options import ReadOptions

ROWS = 6000


@pytest.fixture(scope="module")
def big(tmp_path_factory, labelled_rows):
    rows = [(i, f"{labelled_rows[i % 200][0]} {i}" if i % 99 else "") for i in range(ROWS)]
    return write_csv(tmp_path_factory.mktemp("big") / "big.csv", ["id", "text"], rows)


@pytest.fixture(scope="module")
def unbroken(big, trained):
    from aspectgraph.reviews.job import Runner, predict_table

    with opened(str(big), ReadOptions()) as data:
        predict_table(Runner({"source": trained}, workers=2), data, out := big.with_name("unbroken.csv"))
    return out
