import json
from contextlib import suppress

import pandas
import pytest
from files import (
    CSV,
    EXPECTED,
    PARSED,
    SAMPLES,
    found,
    zipped,
)
from hypothesis import given, settings, strategies

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.readers import FORMATS, detect_format, examples_of_frame, table_of
from aspectgraph.errors import InputError
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_found_from_its_content_in_every_encoding(name, file):
    sample = SAMPLES[name]
    assert detect_format(Source(file(sample), ReadOptions())) == name.split()[0]
    assert found(file(sample)) == EXPECTED
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252") * isinstance(sample, str):
        assert found(file(sample.replace("\n", "\r\n").encode(encoding))) == EXPECTED


HEAD = "text,aspect,label\nGood tea,tea,positive\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "Good tea,milk,positive\n", "line 3.*'milk' is not in the text.*skip_bad_rows="),
        (HEAD + "Good tea,tea,\n", "line 3.*label is empty"),
        (HEAD + "Good tea,,positive\n", "line 3.*no aspect"),
        (HEAD + "Good, hot tea,tea,positive\n", "line 3.*more cells"),
        ("text,aspect,start,end\nGood tea,tea,0,4\n", "line 2.*hold 'Good', not 'tea'"),
        ("text,aspect,start,end\nGood tea,tea,5,80\n", "line 2.*outside the text"),
        ("text,review\na,b\n", "Both 'text' and 'review'.*text_column="),
        ("id,words\n1,Good tea\n", "columns are: 'id', 'words'.*text_column="),
        ('{"text": "a"}\n{"text": \n', "line 2.*not valid JSON"),
        (json.dumps([PARSED | {"head": [2, 1, 2, 6, 6, 2, 2]}]), "record 1.*cycle"),
        ('<!DOCTYPE s [<!ENTITY a "aa">]><sentences>&a;</sentences>', "entities"),
        ("<sentences>" + "<a>" * 500 + "</a>" * 500 + "</sentences>", "nested"),
        ("[" * 100_000, "nested"),
        ("[" * 200 + "]" * 200, "nested"),
        (b"\xd0\xcf\x11\xe0rest", "old.*Excel"),
        (b"PK\x03\x04rest", "not a readable xlsx"),
        ("<table>\n<tr><th>Review</th></tr><tr><td>Good tea</td></tr></table>", "HTML table"),
        ("Good_Review,Bad_Review\nThe tea was hot.,The cup was dirty.\n", "in 'Good_Review' and 'Bad_Review'"),
        ("id,type,message\n1,praise,Good tea\n2,comment,Bad tea\n", "columns are: 'id', 'type', 'message'"),
        ("type,message\ncomment,\npraise,Fine\n", "columns are: 'type', 'message'"),
        ("type,message\npraise,Good tea\ncomment,Nice\npraise,Fine\n", "columns are: 'type', 'message'"),
        ('{"text": "Good tea", "aspects": ["tea"], "labels": ["a", "b"]}', "1 aspects, but 2 values"),
        (SAMPLES["csv in gzip"][:-12], "cut short"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "holds 2 files"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_names_the_file_the_place_and_the_cause(file, content, message):
    with pytest.raises(InputError, match=f"data.*{message}"):
        read_examples(file(content))


def test_options_settle_what_is_ambiguous(file, caplog):
    path = file("a:b:c\nGood tea:tea:5\nGood tea:milk:1\n")
    options = {"text_column": "a", "aspect_column": "B", "label_column": "c", "separator": ":", "skip_bad_rows": True}
    assert found(path, **options) == [("Good tea", "tea", "5")]
    assert "skipped 1 bad rows" in caplog.text


def test_a_frame_is_read_as_a_table():
    frame = pandas.DataFrame({"text": ["Good tea", None], "aspect": ["tea", pandas.NA], "label": [1.0, None]})
    first, second = examples_of_frame(frame, ReadOptions())
    assert (first.aspects[0].label, first.aspects[0].span, second.text, second.aspects) == ("1", (5, 8), "", ())
    with pytest.raises(InputError, match="The DataFrame, row 0: The aspect 'tea' is not in"):
        examples_of_frame(frame.assign(text="No"), ReadOptions())


@strategies.composite
def damaged(draw, sample):
    """A sample with a few stretches replaced, which gets deeper into a reader than noise does."""
    content = bytearray(sample if isinstance(sample, bytes) else sample.encode())
    syntax = strategies.sampled_from(
        [b"", b"\n", b"\t", b'"', b"null", b"[]", b"{}", b"-1", b"99", b"1e999", b"_", b"\r"]
    )
    for _ in range(draw(strategies.integers(1, 3))):
        start = draw(strategies.integers(0, len(content)))
        content[start : start + draw(strategies.integers(0, 8))] = draw(syntax | strategies.binary(max_size=3))
    return bytes(content)


def check_rows_or_our_error(path, kind):
    with suppress(InputError):
        for example in read_examples(path, format=kind):
            spans = [part.span for aspect in example.aspects for part in (aspect, *aspect.opinions) if part.span]
            assert all(0 <= start < end <= len(example.text) for start, end in spans)
    with suppress(InputError):
        table = table_of(Source(path, ReadOptions(format=kind)))
        assert all(len(row.cells) == len(table.columns) for row in table.rows())


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=15)
@given(data=strategies.data())
def test_a_damaged_file_gives_rows_or_our_error(file, name, data):
    path = file(data.draw(damaged(SAMPLES[name])))
    for kind in (None, name.split()[0]):
        check_rows_or_our_error(path, kind)


@settings(max_examples=20)
@given(strategies.sampled_from(list(SAMPLES.values())) | strategies.binary(max_size=80))
def test_any_file_gives_rows_or_our_error_in_every_reader(file, content):
    for kind in (None, *FORMATS):
        check_rows_or_our_error(file(content), kind)
