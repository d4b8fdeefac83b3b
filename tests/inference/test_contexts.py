import pytest
from spans import spans


def test_a_long_review_is_judged_sentence_by_sentence(bundled):
    filler, last = "We had a wonderful walk in the park. " * 300, "The risotto was awful."
    [found], [alone] = bundled.predict(filler + last, ["risotto"]), bundled.predict(last, ["risotto"])
    assert (found.start, found.context, found.label) == (len(filler) + 4, (len(filler), len(filler + last)), "negative")
    assert found.probabilities == pytest.approx(alone.probabilities, abs=1e-5)
    assert spans(bundled.predict(filler + last))[-1] == (found.start, found.end)


def test_a_fragment_reaches_its_neighbour(bundled):
    bad, good = (bundled.predict(f"The pizza? {word}.", ["pizza"])[0] for word in ("Horrible", "Delicious"))
    assert (bad.label, bad.evidence[0].text) == ("negative", "Horrible")
    assert good.context == (0, 21)
    assert (good.label, good.evidence[0].text) == ("positive", "Delicious")


def test_a_clause_without_a_verb_keeps_its_own_sentiment(bundled):
    found = bundled.predict("Lovely staff, but the soup was awful.", ["staff", "soup"])
    assert [p.label for p in found] == ["positive", "negative"]


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("The soup wasn’t good.", "The soup wasn't good."),
        ("THE SOUP WASNT GOOD.", "The soup wasn't good."),
        ("<p>Lovely bread😍</p><p>The <b>soup</b> wasn&#39;t good.</p>", "Lovely bread. The soup wasn't good."),
        ("- Lovely bread\n- The soup was awful", "Lovely bread. The soup was awful"),
    ],
)
def test_typed_text_is_judged_as_its_clean_twin(bundled, typed, clean):
    found, expected = bundled.predict(typed), bundled.predict(clean)
    assert [typed[p.start : p.end].lower() for p in found] == [p.aspect for p in expected]
    assert [p.confidence for p in found] == pytest.approx([p.confidence for p in expected], abs=1e-4)
    assert (found[-1].aspect.lower(), found[-1].label) == ("soup", "negative")


def test_evidence_is_typed_words_that_weigh(bundled):
    for found in bundled.predict("Awful soup\nThe bread was wonderful<br>Rude staff", ["soup", "bread", "staff"]):
        assert found.evidence[0].weight == pytest.approx(found.picture.weights.max())
        assert all(word.text.isalpha() and word.weight >= found.evidence[0].weight / 20 for word in found.evidence)
