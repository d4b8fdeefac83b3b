import json
import shutil

import pandas
import pytest
from runs import HEADER, TEXT, Bag, records
from torch.testing import assert_close
from torch_geometric.loader import DataLoader

import aspectgraph
from aspectgraph.datasets import AspectFileDataset
from aspectgraph.errors import InputError, ModelError


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, labelled, vectors):
    return AspectFileDataset(tmp_path_factory.mktemp("root"), labelled, vectors=vectors)


def test_a_trained_model_tells_the_two_aspects_apart(trained, labelled):
    model = aspectgraph.load(trained)
    assert [(p.aspect, p.label) for p in model.predict(TEXT)] == [("food", "positive"), ("service", "negative")]
    scores = aspectgraph.evaluate(model, labelled)
    assert scores.n == 224
    assert min(scores.accuracy, scores.span_f1, scores.span_sentiment_f1) > 0.9
    assert model.vocabulary.words.names[1:] == sorted(model.vocabulary.words.names[1:])
    assert "unseen" in model.vocabulary.words
    assert "labelled.csv" in (trained / "README.md").read_text()
    assert sorted(path.name for path in trained.iterdir()) == [
        *("README.md", "config.json", "metrics.jsonl", "model.safetensors", "vocabulary.json")
    ]


def test_a_plain_module_trains_and_a_folder_imports_nothing(labelled, tmp_path):
    model = aspectgraph.train(labelled, Bag, tmp_path / "m", epochs=2, width=7)
    assert aspectgraph.load(tmp_path / "m").predict(TEXT, ["food"]) == model.predict(TEXT, ["food"])
    config = tmp_path / "m" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"arch": "this:Bag"}))
    with pytest.raises(ModelError, match="arch=TheClass"):
        aspectgraph.load(tmp_path / "m")
    assert aspectgraph.load(tmp_path / "m", arch=Bag).module.words.embedding_dim == 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arch", "extra"), [("sagcn", {}), ("sagcn", {"placeholder": True}), ("pair", {}), ("repwalk", {"tagger": True})]
)
def test_a_transformer_model_moves_and_loads_offline(arch, extra, labelled, tiny_bert, vectors, tmp_path, offline):
    encoder = shutil.copytree(tiny_bert, tmp_path / "encoder")
    model = aspectgraph.train(
        labelled, arch, tmp_path / "a", preset="small", encoder=encoder, epochs=1, vectors=vectors, **extra
    )
    shutil.rmtree(encoder)
    moved = aspectgraph.load((tmp_path / "a").rename(tmp_path / "b"))
    text = "The wine list is good " + "and the staff is slow " * 8
    assert moved.predict(text, ["wine list"]) == (found := model.predict(text, ["wine list"]))
    assert found[0].windowed
    assert aspectgraph.evaluate(moved, labelled) == aspectgraph.evaluate(model, labelled)
    assert {"sagcn": 3 <= len(found[0].evidence) <= 6, "pair": not found[0].evidence, "repwalk": found[0].evidence}[
        arch
    ]
    assert "<svg" in found[0].to_svg()


def test_a_frame_gives_the_files_model(labelled, labelled_rows, small):
    frame = pandas.DataFrame(labelled_rows, columns=["said", "aspect", "label"])
    ours = aspectgraph.train(frame, text_column="said", epochs=1, device="cpu", **small)
    assert_close(
        ours.module.state_dict(), aspectgraph.train(labelled, epochs=1, device="cpu", **small).module.state_dict()
    )


@pytest.mark.slow
def test_a_pyg_dataset_trains_a_model_that_takes_its_graphs_and_raw_text(dataset, small, tmp_path):
    seen = []
    aspectgraph.train(dataset, out=tmp_path / "m", epochs=12, on_epoch=seen.append, **small)
    model = aspectgraph.load(tmp_path / "m", device="cpu")
    assert seen == records(tmp_path / "m" / "metrics.jsonl")
    assert [p.label for p in model.predict(TEXT, ["food", "service"])] == ["positive", "negative"]
    batch = next(iter(DataLoader(dataset, len(dataset))))
    assert (model.module(batch).argmax(dim=1) == batch.y).float().mean() > 0.9


def test_a_transform_meets_each_training_graph_in_each_epoch_and_no_other(dataset, labelled_rows):
    met, held = [], pandas.DataFrame(labelled_rows[:8], columns=HEADER)
    transform = lambda graph: met.append(graph.text) or graph  # noqa: E731
    aspectgraph.train(
        list(dataset[:40]), Bag, validation=held, transform=transform, vocabulary=dataset.vocabulary, epochs=2
    )
    assert sorted(met) == sorted(2 * [graph.text for graph in dataset[8:40] if graph.text not in set(held.text)])


def test_a_transforms_result_is_what_is_learned(labelled, small):
    model = aspectgraph.train(labelled, transform=lambda graph: graph.update({"y": graph.y * 0}), epochs=2, **small)
    assert {p.label for p in model.predict(TEXT, ["food", "service"])} == {"negative"}


def test_the_features_encoder_takes_its_width_from_the_dataset(dataset, tmp_path):
    model = aspectgraph.train(dataset, out=tmp_path / "m", encoder="features", epochs=2)
    assert model.module.config.in_channels == 12
    assert aspectgraph.evaluate(tmp_path / "m", dataset) == aspectgraph.evaluate(model, dataset)


def test_what_graphs_cannot_do_is_refused(dataset, labelled):
    cases = {
        "`vocabulary=`": (list(dataset[:9]), {}),
        "whole texts": (dataset, {"tagger": True}),
        "parses each text again": (dataset, {"placeholder": True}),
        "reads data.x": (labelled, {"encoder": "features"}),
        "one PyG dataset": ([dataset, labelled], {}),
        "A DataLoader can't": (DataLoader(dataset), {}),
        "returned no graph": (dataset, {"transform": lambda graph: None}),
        "no labelled graphs": (dataset[:0], {}),
    }
    for message, (data, options) in cases.items():
        with pytest.raises(InputError, match=message):
            aspectgraph.train(data, **({} if "encoder" in options else {"vectors": None, "gru_size": 4}), **options)
