import json

import pytest
from files import cells

from aspectgraph.errors import InputError
from aspectgraph.tables.writers import Output, write_file


def written(path, *row):
    write_file(path, Output(["text", "more"][: len(row)], [list(row)], {}))
    return path


@pytest.mark.parametrize("extension", ["json", "jsonl"])
def test_json_is_strict_at_every_depth(tmp_path, extension):
    text = written(tmp_path / f"a.{extension}", float("nan"), {"a": [float("inf"), (1.5, float("nan"))]}).read_text()
    assert json.loads(text.strip("[]\n"), parse_constant=pytest.fail) == {
        "text": None,
        "more": {"a": [None, [1.5, None]]},
    }


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet"])
def test_half_an_emoji_keeps_the_offsets(tmp_path, extension):
    assert cells(written(tmp_path / f"a.{extension}", "Hot \ud83d tea 😍")) == [["Hot \ufffd tea 😍"]]


def test_excels_limit_counts_an_emoji_twice(tmp_path):
    assert cells(written(tmp_path / "a.xlsx", "😍" * 16_383)) == [["😍" * 16_383]]
    with pytest.raises(InputError, match="32,767"):
        written(tmp_path / "a.xlsx", "😍" * 16_384)
