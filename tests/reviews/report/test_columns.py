import datetime

import pytest

from aspectgraph.errors import InputError
from aspectgraph.reviews.report.columns import group_by, read_ratings


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["October", "april", "Sept.", "Feb"], ["Feb", "april", "Sept.", "October"]),
        (["Friday", "Mon", "Tues"], ["Mon", "Tues", "Friday"]),
        (["Shop 10", "shop 9", "", "Shop 9 ", "Shop  9"], ["Shop 9", "Shop 10", "(blank)"]),
        (["Café", "Cafe\u0301", "CAFÉ."], ["Café"]),
        ([10, 9.5, -1, None], ["-1", "9.5", "10", "(blank)"]),
        (["1.10.2", "1.9.12"], ["1.9.12", "1.10.2"]),
        (["2023-24", "2011-12"], ["2011-12", "2023-24"]),
    ],
)
def test_groups_come_in_their_natural_order(cells, values):
    grouping = group_by("x", cells, None, None)
    assert (grouping.values, grouping.times) == (values, None)


@pytest.mark.parametrize(
    ("cells", "period", "values", "steps"),
    [
        (["Feb 2026", "Dec 2025", None], None, ["2025-12", "2026-02", "(blank)"], 2),
        ([datetime.datetime(2026, 3, 2, 9), datetime.date(2026, 2, 27)], None, ["2026-02-27", "2026-03-02"], 3),
        (["2026-01-05", "2026-01-04", "2025-12-29"], "week", ["2025-12-29", "2026-01-05"], 1),
        (["31/01/2026", "01/02/2024"], "year", ["2024", "2026"], 2),
    ],
)
def test_dates_are_a_trend(cells, period, values, steps):
    grouping = group_by("x", cells, period, None)
    assert (grouping.values, grouping.of[:2], grouping.times[1] - grouping.times[0]) == (values, [1, 0], steps)


def test_a_month_is_not_given_a_week():
    with pytest.raises(InputError, match="doesn't say its week"):
        group_by("x", ["2026-01"], "week", None)


def test_ratings_are_read_as_people_write_them(caplog):
    cells = [
        4,
        "4,5",
        "４.０e+00",
        " 4/5",
        "1 Star",
        "4.0 out of 5 stars",
        "★★★☆☆",
        "⭐️⭐️",
        "",
        None,
        float("nan"),
        "n/a",
    ]
    assert read_ratings("x", cells) == [4, 4.5, 4, 4, 1, 4, 3, 2, None, None, None, None]
    assert "'n/a'" in caplog.text
    with pytest.raises(InputError, match="both 5 and 10"):
        read_ratings("x", ["4/5", "8/10"])
