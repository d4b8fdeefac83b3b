import gzip
import tracemalloc

import pytest
from files import (
    cells,
    zipped,
)

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.readers import table_of
from aspectgraph.errors import InputError
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import MAX_LINE, Source


def test_a_late_windows_character_is_read(file):
    assert cells(file(("text\n" + "plain\n" * 30_000 + "It’s 5€\n").encode("cp1252")))[-1] == ["It’s 5€"]


def test_a_line_past_the_limit_is_refused(file):
    with pytest.raises(InputError, match="line 2.*characters long"):
        read_examples(file("text\n" + "x" * (MAX_LINE + 1)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "text", ["Tea \u202e", "A \x1b[2J é", "好吃 " * 30_000, "a" + "😍😍 " * 20_000, "Ã© ★★"], ids=len
)
def test_unicode_is_never_taken_for_another_encoding(file, caplog, encoding, text):
    assert cells(file(f"text\n{text}\n".encode(encoding))) == [[text]]
    assert not caplog.text


@pytest.mark.parametrize("rows", [1, 20_000])
def test_a_stray_byte_changes_nothing_else_and_is_never_silent(file, caplog, rows):
    found = cells(file(("text\n" + "café 😍\n" * rows).encode() + b"a\xa0b\x81\n"))
    assert found == [["café 😍"]] * rows + [["a\xa0b\ufffd"]]
    assert caplog.text.count("read as cp1252") == 1


@pytest.mark.parametrize(("text", "encoding"), [("Очень вкусно", "cp1251"), ("这家的服务很好吃", "gbk")])
def test_another_scripts_encoding_is_asked_for(file, text, encoding):
    with pytest.raises(InputError, match="`encoding=`"):
        cells(file(f"text\n{text}\n".encode(encoding)))


def test_a_small_file_of_countless_blank_lines_is_refused(file):
    with pytest.raises(InputError, match="expands"):
        cells(file(gzip.compress(b"\n" * 30_000_000, 6)))


@pytest.mark.slow
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped({"a.csv": content})])
def test_memory_does_not_grow_with_the_file(file, pack):
    def peak(rows):
        path = file(pack(b"id,text\n" + ("1," + "Good café. " * 200 + "\n").encode() * rows))
        tracemalloc.start()
        assert sum(1 for _ in table_of(Source(path, ReadOptions())).rows()) == rows
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) * 1.5 > peak(10_000)
