import copy
import pickle
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.loader import DenseDataLoader
from torch_geometric.nn import DenseGCNConv
from torch_geometric.transforms import ToDense

from aspectgraph.datasets import AspectFileDataset, AspectSentiment
from aspectgraph.graphs import Parse
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.pretrained import features_in_context
from aspectgraph.models import RepWalk


@pytest.fixture(scope="module")
def make(tmp_path_factory, labelled, vectors):
    root = tmp_path_factory.mktemp("root")
    return lambda **options: AspectFileDataset(root, labelled, **{"vectors": vectors} | options)


def assert_batches_are_its_graphs(dataset):
    batches = list(dataset.batches(50))
    assert sorted(torch.cat([batch.graph_id for batch in batches]).tolist()) == list(range(len(dataset)))
    for batch in batches:
        collated = Batch.from_data_list([dataset[i] for i in batch.graph_id.tolist()])
        for key, value in collated.items():
            assert torch.equal(batch[key], value) if torch.is_tensor(value) else batch[key] == value


@pytest.mark.parametrize("chosen", [None, [7], [9, 2, 100]])
def test_a_copy_batches_its_own_graphs(make, chosen):
    dataset = make()[:120]
    for copied in (dataset.copy(chosen), dataset.copy(chosen).to("cpu")):
        assert [graph.text for graph in copied] == [dataset[i].text for i in chosen or range(120)]
        assert torch.equal(copied[0].x, dataset[(chosen or [0])[0]].x)
        assert_batches_are_its_graphs(copied)
    for other in (copy.deepcopy(dataset), pickle.loads(pickle.dumps(dataset))):
        assert_batches_are_its_graphs(other)


def test_batches_follow_edits_to_the_dataset(make):
    dataset = make()
    model = RepWalk(dataset.vocabulary, vectors=None, gru_size=4).eval()
    dataset[1].word[0] = 3
    batch = next(dataset.batches(4, by_length=False))
    assert_close(model(batch), torch.cat([model(graph) for graph in dataset[:4]]))
    with pytest.warns(UserWarning):
        dataset.data.y = torch.zeros_like(dataset.y)
    assert not next(dataset.to("cpu").batches(100)).y.any()
    assert_batches_are_its_graphs(dataset)


@pytest.mark.parametrize("when", ["transform", "pre_transform"])
def test_dense_batches(make, when):
    dataset, sparse = make(**{when: ToDense(30)}), make()
    batch = next(iter(DenseDataLoader(dataset, batch_size=40)))
    assert DenseGCNConv(12, 5)(batch.x, batch.adj, batch.mask).shape == (40, 30, 5)
    assert torch.equal(batch.aspect_mask[batch.mask], sparse[:40].aspect_mask)
    assert batch.adj.sum() == sum(graph.num_edges for graph in sparse[:40])


def test_force_reload_parses_anew_into_processed_paths(make, labelled, monkeypatch):
    dataset, calls = make(), []
    [path] = map(Path, dataset.processed_paths)
    assert path.is_file()
    assert dataset.raw_paths == [str(labelled)]
    monkeypatch.setattr(
        Parser, "__call__", lambda _, texts: calls.append(1) or [Parse([t], [-1], ["x"]) for t in texts]
    )
    assert make()[0].num_nodes > 2
    assert not calls
    assert make(force_reload=True)[0].num_nodes == 2
    path.unlink()


def test_a_transformers_features_are_x(make, tiny_bert):
    from transformers import AutoModel, AutoTokenizer

    dataset = make(vectors=tiny_bert)
    graph, model, tokenizer = dataset[5], AutoModel.from_pretrained(tiny_bert), AutoTokenizer.from_pretrained(tiny_bert)
    hidden = model(**tokenizer(graph.text, return_tensors="pt")).last_hidden_state[0, 1:-1]
    assert_close(graph.x, torch.cat([hidden, 0 * hidden]))
    assert len(dataset.processed_paths) == 2
    assert_batches_are_its_graphs(dataset[:60])


def test_features_past_the_limit_and_of_several_pieces_or_none(tiny_bert, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    words = ["good"] * 29 + ["foods", "\u200b", "bad"]
    table, _ = features_in_context(tiny_bert, [Parse(words, [-1] * 32, ["root"] * 32)], tmp_path, torch.device("cpu"))
    model, ids = (
        AutoModel.from_pretrained(tiny_bert),
        AutoTokenizer.from_pretrained(tiny_bert)(" ".join(words)).input_ids,
    )
    first, second = (
        model(torch.tensor([[2, *part, 3]])).last_hidden_state[0, 1:-1] for part in (ids[1:31], ids[31:-1])
    )
    assert_close(table, torch.cat([first[:29], (first[29:] + second[:1]) / 2, 0 * first[:1], second[1:]]))


@pytest.mark.slow
def test_opinion_mask_marks_the_opinions_words(public_data, tmp_path):
    from aspectgraph.datasets import read_examples

    dataset = AspectSentiment(tmp_path, "aste-laptop14", "val")
    aspect = read_examples(dataset.raw_paths[0])[0].aspects[0]
    marked = dataset[0].offsets[dataset[0].opinion_mask]
    assert (marked.min(), marked.max()) == (aspect.opinions[0].span[0], aspect.opinions[-1].span[1])
    assert "opinion_mask" not in AspectSentiment(tmp_path, "laptop14-corenlp", "test")[0]
