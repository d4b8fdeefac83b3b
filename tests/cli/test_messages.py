import pytest

from aspectgraph.cli import with_flags

FLAGS = {
    "train": {"--set", "--overwrite", "--from", "--text-column", "--tagger", "--epochs"},
    "predict": {"--batch-size", "--text-column", "--implicit", "--no-implicit"},
}


@pytest.mark.parametrize(
    ("command", "keyword", "typed"),
    [
        ("train", "`overwrite=True`", "--overwrite"),
        ("train", "`from_=`", "--from"),
        ("train", '`text_column="none"`', "--text-column none"),
        ("train", "`epochs=`", "--epochs"),
        ("train", "`batch_size=`", "--set batch_size"),
        ("train", "`calibrate=False`", "--set calibrate=false"),
        ("predict", "`batch_size=`", "--batch-size"),
        ("predict", "`tagger=True`", "--tagger"),
        ("predict", "`gru_size=8`", "--set gru_size=8"),
        ("predict", "`implicit=False`", "--no-implicit"),
        ("predict", "`on_epoch=` and `pipe`", "`on_epoch=` and `pipe`"),
    ],
)
def test_a_keyword_is_shown_as_it_is_typed(command, keyword, typed):
    assert with_flags(f"Pass {keyword}.", FLAGS, command) == f"Pass {typed}."
