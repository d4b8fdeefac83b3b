import pytest
from runs import HEADER
from samples import write_csv

import aspectgraph
from aspectgraph.datasets.splits import sentence_hash, sentence_key
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.training.data import Loader, training_data


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["good", "bad", " Good"], ["bad", "good"]),
        (["10", "2", "1"], ["1", "2", "10"]),
        (["Positive", "NEG", "positive "], ["negative", "positive"]),
    ],
)
def test_any_label_set_keeps_its_names(labelled_rows, small, tmp_path, names, expected):
    rows = [(text, aspect, names[i % 3]) for i, (text, aspect, _) in enumerate(labelled_rows)]
    assert aspectgraph.train(write_csv(tmp_path / "a.csv", HEADER, rows), epochs=1, **small).labels == expected


def test_a_tiny_file_whose_validation_lacks_a_class(small, tmp_path):
    rows = [(f"Such {word} tea.", "tea", word) for word in ("good", "bad", "odd")]
    assert all(sentence_hash(text) % 10 for text, _, _ in rows)
    model = aspectgraph.train(write_csv(tmp_path / "a.csv", HEADER, rows), epochs=1, **small)
    assert (model.labels, model.pipeline.training["val_aspects"]) == (["bad", "good", "odd"], 1)


@pytest.mark.slow
def test_several_datasets_leave_out_each_others_held_out_sentences(public_data, monkeypatch):
    monkeypatch.setattr(Loader, "parsed", Loader.read)
    loader, names = Loader(Parser()), ["rest14", "rest16", "mams"]
    held = {sentence_key(e.text) for name in names for split in ("val", "test") for e in loader.read(name, split)}
    unfiltered = {sentence_key(e.text) for name in names for e in loader.read(name, "fit")}
    assert unfiltered & held
    assert {sentence_key(e.text) for e in training_data(loader, "rest14+rest16,mams").fit} == unfiltered - held
