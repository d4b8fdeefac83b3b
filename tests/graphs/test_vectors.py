import numpy as np
import pytest

from aspectgraph.errors import InputError
from aspectgraph.graphs import Vocabulary
from aspectgraph.graphs.vectors import WordVectors


@pytest.mark.parametrize("header", ["", "4 2\n"])
@pytest.mark.parametrize("ending", ["\n", " \r\n"])
def test_vectors_files(tmp_path, header, ending):
    lines = [". . . 9 9", "The 1 2", "the 3 4", "Paris 5 6"]
    (tmp_path / "v.txt").write_bytes((header + ending.join(lines)).encode())
    vectors = WordVectors(tmp_path / "v.txt")
    assert vectors.commonest(5) == [". . .", "the", "paris"]
    assert vectors.table(Vocabulary(["the", "paris", "zzz"])).tolist() == [[0, 0], [3, 4], [5, 6], [0, 0]]


def test_a_pipelines_vectors_keep_the_order_of_their_keys(tmp_path):
    import spacy

    blank = spacy.blank("en")
    blank.vocab.vectors = spacy.vectors.Vectors(data=np.array([[1, 1], [2, 2]], "f"), strings=blank.vocab.strings)
    for word, row in (("common", 1), ("rare", 0)):
        blank.vocab.vectors.add(blank.vocab.strings.add(word), row=row)
    blank.to_disk(tmp_path / "pipeline")
    vectors = WordVectors(tmp_path / "pipeline")
    assert vectors.commonest(2) == ["common", "rare"]
    assert vectors.table(Vocabulary(["common"]))[1].tolist() == [2, 2]


def test_a_bad_vectors_line_is_named(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\nb 3 4\nc 5 x\n")
    with pytest.raises(InputError, match="line 3"):
        WordVectors(tmp_path / "v.txt")
