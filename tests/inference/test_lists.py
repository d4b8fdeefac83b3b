import pandas

REVIEW = "Pros:\n- Garden\n- Breakfast\n\nCons:\n- Parking\n- Check-out time"


def judged(predictions):
    return [(one.aspect, one.label) for one in predictions]


def test_each_bare_item_counts_once_under_its_heading(shipped):
    found = shipped.predict(REVIEW, implicit=True)
    assert judged(found)[:3] == [("Garden", "positive"), ("Breakfast", "positive"), ("Parking", "negative")]
    assert [one.label for one in found[3:]] == ["negative"]
    assert all(one.to_svg() for one in found)


def test_only_the_aspects_that_are_asked_for_come_back(fast):
    assert judged(fast.predict(REVIEW, ["parking", "garden"])) == [("Parking", "negative"), ("Garden", "positive")]


def test_a_column_is_a_heading_and_a_remark_keeps_its_own_verdict(fast):
    frame = pandas.DataFrame({"What can we improve?": ["Communication", "Better coffee", "The staff were wonderful."]})
    found = fast.predict_frame(frame, text="What can we improve?")
    assert found["prediction"].tolist() == ["negative", "negative", "positive"]


def test_a_heading_is_no_complaint_by_itself(shipped):
    found = shipped.predict("The garden was lovely.\n\nCons:\nI found nothing at all to dislike.", implicit=True)
    assert [one for one in found if one.context[0] < 29 and one.start is None] == []
