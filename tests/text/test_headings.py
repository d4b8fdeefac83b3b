import pytest

from aspectgraph.text.headings import bare_items, may_have_heading, verdict_of


@pytest.mark.parametrize(
    ("heading", "verdict"),
    [
        *((name, "positive") for name in ("Pros", "Positive_Review", "What did you like most?", "What was good?")),
        *((name, "negative") for name in ("CONS", "Q4: How could we improve?", "What did you like least?")),
        *((name, None) for name in ("review", "Pros and cons", "What would you like?", "What has improved?")),
        ("No drawbacks", None),
    ],
)
def test_the_verdict_of_a_heading(heading, verdict):
    assert verdict_of(heading) == verdict


@pytest.mark.parametrize(
    ("text", "verdict", "items"),
    [
        ("Pros:\n* Garden\n\nCons:\n* The lift\n* Stairs", None, "+Garden -lift -Stairs"),
        ("Pros: garden, pool and gym. Cons: lift", None, "+garden +pool +gym -lift"),
        ("<b>Pros</b><br>Garden<br>Cons<br>Lift", None, "+Garden -Lift"),
        ("Cons - lift", None, "-lift"),
        ("Cons:\nThe lift was broken\nStairs\n\nAnna", None, "-Stairs"),
        ("Cons: lift. We would come back. Anna", None, "-lift"),
        ("Cons: lift\nRoom: suite", None, "-lift"),
        ("What could we do better? Signs", None, "-Signs"),
        ("I weighed the pros and cons: lift, stairs", None, ""),
        ("More towels, quicker lifts", "negative", "-towels -lifts"),
        *((text, "negative", "") for text in ("Nothing, staff", "Lovely staff", "All good", "The lift was fine")),
        ("Lift", None, ""),
    ],
)
def test_bare_items(text, verdict, items):
    found = bare_items(text, verdict) if verdict or may_have_heading(text) else []
    assert [f"{'+' if one.verdict == 'positive' else '-'}{text[one.start : one.end]}" for one in found] == items.split()
