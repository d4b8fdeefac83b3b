from contextlib import suppress

import pytest
from hypothesis import given, strategies

from aspectgraph.errors import InputError
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.reviews.synonyms import read_synonyms


@given(strategies.binary(max_size=40) | strategies.text('ab 1.:,{}"[]\n', max_size=30).map(str.encode))
def test_any_bytes_give_vectors_or_synonyms_or_our_error(tmp_path_factory, content):
    (path := tmp_path_factory.mktemp("any") / "file").write_bytes(content)
    with suppress(InputError):
        assert WordVectors(path).commonest(1)
    with suppress(InputError):
        assert read_synonyms(path)


@pytest.mark.parametrize(
    "line",
    [
        "price: cost, value",
        "price: cost;value",
        "price:\tcost\tvalue",
        '"price: cost"," value"',
        "- price: [cost, value]",
    ],
)
def test_a_line_as_people_and_spreadsheets_write_it(file, line):
    assert read_synonyms(file(f"```\n{line}\n,,\nstaff\n```")) == {"price": ["cost", "value"], "staff": []}


def test_terms_without_a_name_are_refused(file):
    with pytest.raises(InputError, match="line 1: Write a name"):
        read_synonyms(file("cost, value"))
