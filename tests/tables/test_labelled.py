import pytest
from files import (
    found,
    opinions,
)

from aspectgraph.datasets import read_examples


@pytest.mark.parametrize(("ordinal", "start"), [(0, 8), (1, 8), (2, 16)])
def test_an_ordinal_picks_a_whole_word(file, ordinal, start):
    [example] = read_examples(file(f"text,span,label,ordinal\nservice ice and ice,ice,good,{ordinal}\n"))
    assert example.aspects[0].span == (start, start + 3)


def test_offsets_survive_line_breaks_that_became_crlf(file):
    assert found(file('text,aspect,from,to,label\r\n"a\r\nb tea",tea,4,7,x\r\n')) == [("a\r\nb tea", "tea", "x")]


def test_opinion_words_choose_the_occurrence_and_may_be_several_or_wrong(file, caplog):
    rows = [
        "tea came and then tea was cold,tea,x,cold",
        "weak cold tea,tea,x,weak; cold",
        "tea,tea,x,hot",
        "tea,tea,x,",
    ]
    path = file("\n".join(["text,aspect,label,Opinion Words", *rows]))
    assert [said for _, _, said in opinions(path)] == [[("cold", "x")], [("weak", "x"), ("cold", "x")], [], []]
    assert read_examples(path)[0].aspects[0].span == (18, 21)
    assert "in 1 rows, from line 4 on, the opinion_words are not in the text" in caplog.text


def test_no_other_column_gives_an_opinion(file):
    assert opinions(file("text,aspect,label,opinion\nGood tea,tea,x,Good\n")) == [("tea", "x", [])]


def test_a_term_in_brackets_or_named_like_a_field_is_a_term(file):
    assert found(file("text,aspect,label\nSee [1],[1],x\n")) == [("See [1]", "[1]", "x")]
    assert found(file('{"text": "Long term", "aspects": {"term": "negative"}}')) == [("Long term", "term", "negative")]


@pytest.mark.parametrize("retyped", [str, lambda header: header.replace("_", " ").title()])
def test_a_row_of_answers_shows_what_the_model_said(file, retyped):
    header = retyped("text,row,aspect,prediction,confidence,p_negative,p_positive")
    rows = "Hot tea,0,tea,negative,0.9,0.1,0.9\nHot pie,1,pie,positive,0.8,0.2,0.8\nHot pie,1,Hot,positive,,,"
    found = [(e.aspects[0].label, e.model_label) for e in read_examples(file(f"{header}\n{rows}"))]
    assert found == [("negative", "positive"), ("positive", "positive"), ("positive", None)]
