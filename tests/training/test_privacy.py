"""What training leaves behind of a private file. The people and their contacts are made up."""

import json

import pytest
from runs import HEADER
from samples import write_csv

import aspectgraph
from aspectgraph.datasets import AspectFileDataset

PRIVATE = ["jo@example.com", "07700900123", "7946", "sw1a", "quillfeather"]


@pytest.fixture(scope="module")
def left(tmp_path_factory, labelled_rows, nlp):
    """A folder that holds a run's cache and its model."""
    folder, contacts = tmp_path_factory.mktemp("private"), "Write to jo@example.com, or ring 07700900123 or 020 7946."
    texts = [
        f"Bad food. {contacts}",
        f"Awful food. {contacts}",
        "Slow food at 12 Quillfeather Road.",
        "Bad food at SW1A21.",
    ]
    path = write_csv(folder / "a.csv", HEADER, [*labelled_rows, *((text, "food", "negative") for text in texts)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASPECTGRAPH_CACHE", str(folder / "cache"))
        aspectgraph.train(path, out=folder / "m", parser=nlp.path, vectors=None, gru_size=4, epochs=1, fit_all=True)
    return folder


def test_the_model_folder_holds_no_contact_and_no_word_of_one_customer(left):
    saved = b"".join(path.read_bytes() for path in (left / "m").iterdir()).lower()
    assert [word for word in PRIVATE if word.encode() in (left / "m" / "vocabulary.json").read_bytes()] == []
    assert b"quillfeather" not in saved
    assert {"food", "awful", "ring"} <= set(json.loads((left / "m" / "vocabulary.json").read_text())["words"])


def test_only_its_owner_can_open_the_cache_of_its_texts(left):
    copies = [path for path in (left / "cache").rglob("*") if path.is_file() and b"Quillfeather" in path.read_bytes()]
    assert copies
    assert all(path.is_relative_to(left / "cache" / "private") for path in copies)
    assert (left / "cache" / "private").stat().st_mode & 0o777 == 0o700


def test_a_dataset_of_a_private_file_gives_a_model_no_contact_and_no_sentence(tmp_path):
    text = "Write to jo@example.com or 07700900123 about tea"
    (path := tmp_path / "mine.csv").write_text(f"text,aspect,label\n{text},tea,negative\n")
    assert list(AspectFileDataset(tmp_path, path).vocabulary.words) == ["<unk>", "about", "or", "tea", "to", "write"]
