import pandas
import pytest
import torch
from runs import HEADER, Bag
from torch_geometric.loader import DataLoader

import aspectgraph
from aspectgraph.datasets import AspectFileDataset
from aspectgraph.errors import InputError


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, labelled, vectors):
    return AspectFileDataset(tmp_path_factory.mktemp("root"), labelled, vectors=vectors)


def test_a_file_a_frame_and_graphs_with_other_ids_score_alike(trained, labelled, labelled_rows, dataset):
    model = aspectgraph.load(trained)
    assert dataset.vocabulary != model.vocabulary
    expected = aspectgraph.evaluate(model, labelled)
    assert aspectgraph.evaluate(model, pandas.DataFrame(labelled_rows, columns=HEADER)) == expected
    for graphs in (dataset, dataset.shuffle(), dataset[:100] + dataset[100:]):
        scores = aspectgraph.evaluate(model, graphs)
        assert (scores.confusion, scores.span_f1) == (expected.confusion, None)
        assert scores.calibration_error == pytest.approx(expected.calibration_error, abs=1e-5)
    with pytest.raises(InputError, match="number their words differently"):
        aspectgraph.evaluate(model, list(dataset))


def test_a_bare_module_is_scored_as_it_is_and_stays_in_its_mode(dataset, labelled):
    module, batch = Bag(dataset.vocabulary), next(iter(DataLoader(dataset, len(dataset))))
    expected = (module.eval()(batch).argmax(dim=1) == batch.y).double().mean().item()
    assert aspectgraph.evaluate(module.train(), dataset).accuracy == pytest.approx(expected)
    assert module.training
    with pytest.raises(InputError, match="module.vocabulary = "):
        aspectgraph.evaluate(module, labelled)
    module.vocabulary = dataset.vocabulary
    assert aspectgraph.evaluate(module, labelled).accuracy == pytest.approx(expected)
    module.out = torch.nn.Linear(4, 2)
    with pytest.raises(InputError, match=r"shape \[224, 2\]"):
        aspectgraph.evaluate(module, dataset)


def test_minus_one_zero_and_one_are_sentiments_unless_that_is_a_guess(trained, labelled, labelled_rows):
    model, frame = aspectgraph.load(trained), pandas.DataFrame(labelled_rows, columns=HEADER)

    def numbered(*numbers):
        return frame.assign(label=frame.label.map(dict(zip(model.labels, numbers, strict=True))))

    assert aspectgraph.evaluate(model, numbered(-1, 0, 1)) == aspectgraph.evaluate(model, labelled)
    for numbers, message in (((0, 0, 1), "neutral or negative"), ((0, 1, 2), "knows only")):
        with pytest.raises(InputError, match=message):
            aspectgraph.evaluate(model, numbered(*numbers))
