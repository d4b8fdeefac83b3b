import datetime
from contextlib import suppress

import pytest
from hypothesis import given, strategies

from aspectgraph.errors import InputError
from aspectgraph.tables.dates import read_dates

FIFTH_OF_MARCH = [
    *("2024-03-05", "2024/3/5", "2024.03.05", "20240305", "20240305T120000Z", "2024年3月5日", "'2024-03-05"),
    *("2024-03-05T23:30:00.123-08:00", "2024-03-05 12:01:10 UTC", "2024-03-05T12:00:00Z", "2024-03-05 12:00 PST"),
    *("March 5, 2024", "5 Mar 2024", "5th of March 2024", "05-MAR-24", "Mar. 5, 2024 at 3 pm", "05Mar2024"),
    *("Tue Mar 05 12:00:00 +0000 2024", "Tue, 05 Mar 2024 12:00:00 GMT", "05.03.2024", "5. 3. 2024", "03 5, 2024"),
    "Tue Mar 05 2024 12:00:00 GMT+0100 (Central European Standard Time)",
    "Reviewed in the United States on March 5, 2024",
    *(1709640000, "1709640000", 1709640000.25, 1709640000250, 1709640000 * 10**9, "1.70964E+12", 45356, 45356.5),
    *("/Date(1709640000000)/", {"$date": "2024-03-05T12:00:00Z"}),
    *(datetime.date(2024, 3, 5), datetime.datetime(2024, 3, 5, 23, tzinfo=datetime.UTC)),
]


@pytest.mark.parametrize("cell", FIFTH_OF_MARCH, ids=str)
def test_each_spelling_gives_the_same_day(cell):
    assert read_dates([cell, None, " ", "N/A"], "date") == ["2024-03-05", None, None, None]


def test_a_date_is_no_more_precise_than_its_cell():
    assert read_dates(["2024-03", "March 2024", "03/2024", 202403, 2024], "date") == ["2024-03"] * 4 + ["2024"]


def test_one_cell_settles_the_order_of_the_whole_column():
    assert read_dates(["02/04/2024", "25/03/2024"], "date") == ["2024-04-02", "2024-03-25"]
    assert read_dates(["2/4/24 1:05 PM", "3/25/24 9:00 AM"], "date") == ["2024-02-04", "2024-03-25"]
    assert read_dates(["02/04/2024"], "date", "mdy") == ["2024-02-04"]
    assert read_dates(["24/02/04"], "date", "ymd") == ["2024-02-04"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "02/04/2024"], "ambiguous: '02/04/2024'.*date_order"),
        (["25/03/2024", "03/25/2024"], "'25/03/2024' has the day first, but '03/25/2024'"),
        (["2 weeks ago"], "not a date"),
        (["5. März 2024"], "not a date"),
        ([4, 5, 3.5], "not a date"),
    ],
)
def test_what_is_unclear_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_dates(cells, "date")


def test_a_few_cells_that_are_no_dates_are_counted(caplog):
    assert read_dates(["2024-02-30", "2024-02-29"], "date") == [None, "2024-02-29"]
    assert "1 cells in 'date' are not dates" in caplog.text


@given(strategies.lists(strategies.text("0129/-.: Tmare+", max_size=24) | strategies.floats() | strategies.integers()))
def test_any_cells_give_dates_or_our_error(cells):
    with suppress(InputError):
        assert len(read_dates(cells, "date")) == len(cells)
