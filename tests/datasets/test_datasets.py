from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
import torch
from samples import write_csv
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from aspectgraph.datasets import AspectFileDataset, AspectSentiment, read_examples
from aspectgraph.errors import InputError
from aspectgraph.graphs import reroot
from aspectgraph.graphs.parsers.parser import Parser


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def dataset(root, labelled, vectors):
    return AspectFileDataset(root, labelled, vectors=vectors)


@pytest.mark.slow
def test_splits_drop_no_row_and_share_a_vocabulary(public_data, root):
    splits = {split: AspectSentiment(root, "rest16", split) for split in ("train", "fit", "val", "test")}
    assert len(splits["train"]) == len(splits["fit"]) + len(splits["val"]) == 2417
    assert len({part.vocabulary.stamp for part in splits.values()}) == 1
    assert (len(splits["test"]), sum(not graph.aspect_mask.any() for graph in splits["test"])) == (825, 199)
    assert (splits["val"].label_names, splits["val"].num_classes) == (["negative", "neutral", "positive"], 3)


def test_our_trees_equal_the_repwalk_authors(public_data):
    import json

    path = public_data / "formats" / "Restaurants_Trial.json"
    for example, record in zip(read_examples(path), json.loads(path.read_text()), strict=True):
        for aspect, theirs in zip(example.aspects, record["aspects"], strict=True):
            heads, relations = reroot(example.parse.heads, example.parse.relations, example.parse.cover(aspect.span)[0])
            assert [head + 1 for head in heads] == theirs["head"]
            assert [name.replace("r#", "rev#") for name in relations] == theirs["deprel"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "aspects"),
    [
        ("Laptops_Test_Gold.xml.seg", 638),
        ("pyabsa_new.inference", 638),
        ("pyabsa_old.inference", 638),
        ("restaurants-trial.csv", 96),
        ("aste_14lap_test_triplets.txt", 463),
        ("ewt_review_363685.conllu", 0),
    ],
)
def test_real_files_in_other_formats(public_data, root, name, aspects):
    assert len(AspectFileDataset(root, public_data / "formats" / name)) == aspects


def test_fast_batches_honour_slices_and_equal_pygs(dataset):
    part = dataset.shuffle()[5:40]
    assert sorted(torch.cat([batch.graph_id for batch in part.batches(8, shuffle=True)]).tolist()) == list(range(35))
    for ours, theirs in zip(part.batches(8, by_length=False), DataLoader(part, batch_size=8), strict=True):
        assert all(torch.equal(ours[key], theirs[key]) for key in ("x", "edge_index", "edge_type", "y", "batch"))
    for batch in part.batches(8):
        assert torch.equal(batch.word, Batch.from_data_list([part[i] for i in batch.graph_id.tolist()]).word)
    assert dataset.num_features == 12
    assert not dataset[0].x[dataset[0].stop_mask].any()


def test_a_dataset_moves_to_a_device(dataset):
    batch = next(dataset.to("meta").batches(8))
    assert batch.x.is_meta
    assert batch.edge_index.is_meta
    assert dataset[0].x.is_cpu


def test_transforms_apply_and_never_go_stale(root, labelled):
    for value in (1, 2):
        made = AspectFileDataset(
            root,
            labelled,
            transform=lambda graph: graph.update({"late": graph.early * 10}),
            pre_transform=lambda graph, value=value: graph.update({"early": torch.tensor([value])}),
            pre_filter=lambda graph: graph.y.item() == 0,
        )
        batch = next(made.batches(4))
        assert (batch.late.tolist(), set(made.y.tolist())) == ([10 * value] * 4, {0})


def test_the_cache_is_used_and_follows_the_file_and_survives_damage(tmp_path, monkeypatch):
    path, header, parsed, parse = tmp_path / "a.csv", ["text", "aspect", "label"], [], Parser.__call__
    monkeypatch.setattr(Parser, "__call__", lambda self, texts: parsed.append(texts) or parse(self, texts))
    for text, label in (("Good tea", "a"), ("Good tea", "b"), ("Bad tea now", "b")):
        made = AspectFileDataset(tmp_path, write_csv(path, header, [(text, "tea", label), (text, "tea", "conflict")]))
        assert (len(made), made[0].text, made.label_names) == (1, text, [label])
    assert parsed == [["Good tea"], ["Bad tea now"]]
    for cached in (tmp_path / "processed").glob("*/*.json"):
        cached.write_bytes(cached.read_bytes()[:20])
    assert AspectFileDataset(tmp_path, path)[0].num_nodes == 6


def test_a_label_outside_the_given_vocabulary_is_refused(dataset, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text", "aspect", "label"], [("Good tea", "tea", "5")])
    with pytest.raises(InputError, match="'5' is not one of"):
        AspectFileDataset(tmp_path, path, vocabulary=dataset.vocabulary)


def _fill(root, path, barrier):
    torch.set_num_threads(1)
    barrier.wait()
    return AspectFileDataset(root, path).word.tolist()


def test_two_processes_fill_one_cache(tmp_path, labelled, dataset):
    with get_context("fork").Manager() as manager, ProcessPoolExecutor(2, get_context("fork")) as pool:
        barrier = manager.Barrier(2)
        results = list(pool.map(_fill, [tmp_path] * 2, [labelled] * 2, [barrier] * 2))
    assert results == [dataset.word.tolist()] * 2
    assert len(list((tmp_path / "processed").glob("*/*.json"))) == 1
