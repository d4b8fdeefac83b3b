import pytest
from runs import HEADER, flags, weights
from samples import write_csv

import aspectgraph
from aspectgraph.training import distillation


def test_a_student_sees_no_sentence_of_a_validation_review(trained, labelled_rows, small, tmp_path, monkeypatch):
    reviews = [("The soup was cold. The waiter was rude.", "soup", "negative")]
    val = write_csv(tmp_path / "val.csv", HEADER, reviews)
    few = write_csv(tmp_path / "few.csv", HEADER, labelled_rows[:4])
    (tmp_path / "reviews.txt").write_text("The pasta was superb. The waiter was rude!\n")
    learned, make = [], distillation.TrainingData
    monkeypatch.setattr(distillation, "TrainingData", lambda fit, *rest: learned.extend(fit) or make(fit, *rest))
    aspectgraph.distill(
        few, trained, reviews=tmp_path / "reviews.txt", gold_weight=1, validation=val, epochs=1, **small
    )
    taught = [example.text for example in learned if example.aspects[0].probabilities]
    assert taught == ["The pasta was superb."]


@pytest.mark.slow
def test_a_student_learns_from_reviews_alone_and_the_teacher_is_asked_once(
    cli, trained, labelled_rows, small, tmp_path, monkeypatch
):
    few = write_csv(tmp_path / "few.csv", HEADER, labelled_rows[:4])
    val = write_csv(tmp_path / "val.csv", HEADER, labelled_rows[-40:])
    texts = list(dict.fromkeys(text for text, _, _ in labelled_rows))
    (tmp_path / "reviews.txt").write_text("\n".join(f"{a} {b}" for a, b in zip(texts[::2], texts[1::2], strict=False)))
    asked, ask = [], distillation.learnable_contexts
    monkeypatch.setattr(
        distillation, "learnable_contexts", lambda found, *rest: asked.extend(found) or ask(found, *rest)
    )
    arguments = ["distill", few, "--teacher", trained, "--reviews", "reviews.txt", "--validation", val, "--epochs", 12]
    for out in ("a", "b"):
        assert cli(*arguments, *flags(small), "--out", out).status == 0
    assert len(asked) == len({e.text for e in asked}) + 2 > 60  # Each of the two labelled sentences has two rows.
    assert not {e.text for e in asked} & {text for text, _, _ in labelled_rows[-40:]}
    assert aspectgraph.evaluate(tmp_path / "a", val).accuracy > 0.85
    assert weights(tmp_path / "a") == weights(tmp_path / "b")
    assert "model-labelled" in (tmp_path / "a" / "README.md").read_text()
