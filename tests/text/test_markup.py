import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectgraph.text.markup import RULES
from aspectgraph.text.preparation import prepare

each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)


def edits_of(rule, text):
    return rule.edits(text) if any(cue in text for cue in rule.cues) else []


@each_rule
def test_a_rule_reads_its_example(rule):
    typed, clean = rule.example
    assert edits_of(rule, typed)
    assert prepare(typed).text == clean


@each_rule
def test_no_rule_changes_a_near_miss(rule):
    assert [other.name for other in RULES if edits_of(other, rule.near_miss)] == []


@pytest.mark.parametrize("rule", [rule for rule in RULES if not rule.may_empty], ids=lambda rule: rule.name)
def test_no_rule_leaves_a_writers_text_empty(rule):
    typed = rule.example[0]
    for start, end, _ in rule.edits(typed):
        assert prepare(typed[start:end]).text


# Prose that is full of the words which the rules look for.
PHRASES = st.sampled_from(
    "the food|was not|I wrote|they said|read more|see more|from|subject|with regards to|sent from my home|verified|"  # noqa: SIM905
    "not verified|translated by Google|original|thanks to|best|and/or|YouTube|my iPhone|isn't|5*|2 > 1|<5|(so to say)|"
    '[sic]|$4.50|10:30|9/10|50%|R&D|the USB port|well-made|"quoted"|café|Mr. Lee|tea, cake|pros and cons'.split("|")
)
SENTENCES = st.builds(
    lambda opening, phrases, stop: f"{opening} {' '.join(phrases)}{stop}",
    st.sampled_from(["The", "We", "From", "On", "Read", "Thanks", "Not", "Subject"]),
    st.lists(PHRASES, min_size=2, max_size=8),
    st.sampled_from(".!?"),
)


@settings(max_examples=300)
@given(st.lists(SENTENCES, min_size=1, max_size=4), st.sampled_from([" ", "\n", "\n\n"]))
def test_ordinary_prose_passes_unchanged(sentences, between):
    assert prepare(between.join(sentences)).text == " ".join(sentences)
