"""A researcher's graphs and architectures, from training to serving, with nothing changed in silence."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from samples import ROOT

import aspectgraph
from aspectgraph.datasets import AspectFileDataset, AspectSentiment
from aspectgraph.errors import InputError, ModelError
from aspectgraph.training.train import plan_run

pytestmark = pytest.mark.slow
TEXT = "The food is great but the staff is awful."
SMALL = ["--set", "gru_size=16", "--set", "lr=0.02", "--vectors", "none", "--set", "word_size=16", "--epochs", 6]


def keep_what_follows_the_aspect(graph):
    """Every other word becomes unknown, so the plain graphs would give other probabilities."""
    graph.word = graph.word * (graph.aspect_mask.roll(2) | graph.aspect_mask.roll(3))
    return graph


def test_a_datasets_pre_transform_goes_with_the_model(labelled, small, tmp_path):
    changed, plain = (
        AspectFileDataset(tmp_path, labelled, pre_transform=one) for one in (keep_what_follows_the_aspect, None)
    )
    model = aspectgraph.train(changed, out=tmp_path / "m", epochs=4, **small)
    expected = aspectgraph.evaluate(model, changed)
    for data in (labelled, plain):
        assert aspectgraph.evaluate(model, data).calibration_error == pytest.approx(
            expected.calibration_error, abs=1e-5
        )
    graph, [[start, end]] = changed[0], changed[0].offsets[changed[0].aspect_mask].tolist()
    wanted = model.pipeline.calibrated(model.module(graph))[0].tolist()
    loaded = aspectgraph.load(tmp_path / "m", pre_transform=keep_what_follows_the_aspect)
    assert list(loaded.predict(graph.text, [(start, end)])[0].probabilities.values()) == pytest.approx(wanted, abs=1e-5)
    with pytest.raises(ModelError, match="keep_what_follows_the_aspect"):
        aspectgraph.load(tmp_path / "m")
    with pytest.raises(InputError, match="changed by <lambda>"):
        aspectgraph.evaluate(model, AspectFileDataset(tmp_path, labelled, pre_transform=lambda graph: graph))
    from_list = aspectgraph.train(list(changed), vocabulary=changed.vocabulary, epochs=1, **small)
    with pytest.raises(InputError, match="Pass that as `pre_transform=`"):
        from_list.predict(TEXT, ["food"])


def test_a_fit_split_gets_a_real_validation_set(public_data, tmp_path):
    data = plan_run(AspectSentiment(tmp_path, "laptop14", "fit"), vectors=None).data
    assert 0.08 < len(data.val) / len(data.fit + data.val) < 0.12
    assert not {example.text for example in data.val} & {example.text for example in data.fit}


def test_joint_datasets_share_one_vocabulary(public_data, tmp_path):
    joint, train = (AspectSentiment(tmp_path, "laptop14+rest14", split) for split in ("test", "train"))
    assert len(joint) == 638 + 1120
    assert joint.vocabulary == train.vocabulary
    assert len(train) > 5900


def test_x_has_the_vectors_of_words_outside_a_given_vocabulary(labelled, vectors, tmp_path):
    own = AspectFileDataset(tmp_path, labelled, vectors=vectors)
    other = AspectFileDataset(tmp_path, labelled, vectors=vectors, vocabulary=aspectgraph.graphs.Vocabulary(["the"]))
    assert torch.equal(own[0].x, other[0].x)
    assert own[0].x[~own[0].stop_mask].any(1).all()


def test_a_model_of_another_parsers_trees_takes_no_raw_text_unasked(labelled, labelled_rows, small, tmp_path):
    relations = ["det", "nsubj", "cop", "root", "cc", "det", "nsubj", "cop", "conj:but", "punct"]
    records = [
        {"token": words, "pos": ["NN"] * 10, "head": [2, 4, 4, 0, 9, 7, 9, 9, 4, 4], "deprel": relations}
        | {"aspects": [{"term": [term], "from": words.index(term), "to": words.index(term) + 1, "polarity": label}]}
        for text, term, label in labelled_rows
        if len(words := text.replace(".", " .").split()) == 10
    ]
    (path := tmp_path / "corenlp.json").write_text(json.dumps(records))
    model = aspectgraph.train(path, out=tmp_path / "m", epochs=1, **small)
    assert aspectgraph.evaluate(model, path).n == len(records)
    for use in (lambda: model.predict(TEXT, ["food"]), lambda: aspectgraph.evaluate(tmp_path / "m", labelled)):
        with pytest.raises(InputError, match="another parser's trees.*cop"):
            use()
    assert aspectgraph.load(tmp_path / "m", parser="en_core_web_sm").predict(TEXT, ["food"])


@pytest.mark.parametrize("changed", ["vectors", "data", "pre_transform"])
def test_an_old_run_is_not_reused_after_its_inputs_changed(changed, labelled, small, tmp_path):
    data, table, scale = tmp_path / "d.csv", tmp_path / "v.txt", {"by": 1}
    data.write_bytes(Path(labelled).read_bytes())
    table.write_text(Path(small["vectors"]).read_text())

    def scaled(graph):
        graph.tag = graph.tag * scale["by"]
        return graph

    def stop(_):
        raise KeyboardInterrupt

    settings = small | {"vectors": str(table), "epochs": 1, "pre_transform": scaled}
    with pytest.raises(KeyboardInterrupt):
        aspectgraph.train(data, out=tmp_path / "m", on_epoch=stop, **settings)
    aspectgraph.compare(data, "repwalk", seeds=1, out=tmp_path / "c", **settings)
    if changed == "pre_transform":
        scale["by"] = 0
    else:
        file, old, new = (table, "1", "2") if changed == "vectors" else (data, "neutral", "negative")
        file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match="unfinished run"):
        aspectgraph.train(data, out=tmp_path / "m", resume=True, **settings)
    with pytest.raises(InputError, match="tables would be lost"):
        aspectgraph.compare(data, "repwalk", seeds=1, out=tmp_path / "c", **settings)
    for written in (tmp_path / "c").glob("comparison.*"):
        written.unlink()
    aspectgraph.compare(data, "repwalk", seeds=1, out=tmp_path / "c", **settings)
    assert len((tmp_path / "c" / "runs.jsonl").read_text().splitlines()) == 2


def test_the_dense_example_works_in_every_command(cli, labelled, command):
    arch = ["--arch", f"{ROOT / 'examples' / 'dual_gcn.py'}:DualGCN"]
    assert "DualGCN" in cli("compare", labelled, "--arch", "cdt", *arch, "--seeds", 1, *SMALL).out
    assert cli("train", labelled, *arch, "--out", "m", *SMALL).status == 0
    model = ["--model", "m", *arch]
    assert json.loads(cli("evaluate", labelled, "--json", *model).out)["accuracy"] > 0.8
    for others in (["explain", TEXT], ["report", labelled], ["benchmark", "--data", labelled, "--seconds", 0]):
        assert cli(*others, *model).status == 0
    done = subprocess.run([*command, "predict", "-", *model], input=TEXT, capture_output=True, text=True, check=True)
    assert ",food,4,8,positive," in done.stdout
    assert ",staff,26,31,negative," in done.stdout


def test_the_lexicon_example_is_compared_saved_and_served(labelled, small, tmp_path):
    example, settings = runpy.run_path(ROOT / "examples" / "sentic_gcn.py"), {"vectors": small["vectors"], "epochs": 8}
    own = {"arch": example["SenticGCN"], "pre_transform": example["add_lexicon_weights"], "gru_size": 16, "lr": 0.02}
    table = aspectgraph.compare(labelled, {"CDT": "cdt", "Sentic": own}, seeds=1, **settings)
    assert len(table) == 2
    aspectgraph.train(labelled, out=tmp_path / "m", **own | settings)
    program = (
        "import aspectgraph, sentic_gcn as s;"
        f"m = aspectgraph.load({str(tmp_path / 'm')!r}, arch=s.SenticGCN, pre_transform=s.add_lexicon_weights);"
        f"print([p.label for p in m.predict({TEXT!r}, ['food', 'staff'])])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "examples", capture_output=True, text=True)
    assert done.stdout == "['positive', 'negative']\n", done.stderr


def test_graphs_of_mixed_making_or_with_fractions_as_labels_are_refused(labelled, small, tmp_path):
    plain = AspectFileDataset(tmp_path, labelled)
    changed = AspectFileDataset(tmp_path, labelled, pre_transform=keep_what_follows_the_aspect)
    with pytest.raises(InputError, match="the same `pre_transform`"):
        aspectgraph.train(torch.utils.data.ConcatDataset([plain, changed]), **small)
    with pytest.raises(InputError, match="y = 0.7"):
        aspectgraph.train([plain[0].update({"y": torch.tensor([0.7])})], vocabulary=plain.vocabulary, **small)
