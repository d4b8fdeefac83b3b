import hashlib
import json
import math
import shutil

import pytest
from runs import weights
from safetensors.torch import load_file, save_file
from samples import ROOT

import aspectgraph
from aspectgraph.errors import InputError, ModelError
from aspectgraph.pipeline.folder import load_pipeline, save_pipeline

STORED = ROOT / "tests" / "promises" / "format-1"


def edited(name, path, value):
    """Sets one field of a JSON file, named as `outer.inner`."""

    def harm(folder):
        place = whole = json.loads((folder / name).read_text())
        *outer, last = path.split(".")
        for key in outer:
            place = place[key]
        place[last] = value
        (folder / name).write_text(json.dumps(whole))

    return harm


def with_weight(value):
    def harm(folder):
        tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
        tensors["model.classifier.bias"][0] = value
        save_file(tensors, folder / "model.safetensors")
        edited("config.json", "weights_sha256", hashlib.sha256(weights(folder)).hexdigest())(folder)

    return harm


@pytest.mark.parametrize(
    ("model", "harm", "message"),
    [
        ("repwalk", edited("config.json", "format_version", 99), "newer.*Upgrade"),
        ("repwalk", edited("config.json", "labels", ["a", "b", "c"]), "vocabulary.json: it does not belong"),
        *(("repwalk", edited("config.json", "temperature", bad), "temperature") for bad in (0, -1, math.nan, math.inf)),
        ("repwalk", edited("config.json", "whole_words", -1), "whole_words"),
        ("repwalk", edited("config.json", "parser.name", None), "parser.name"),
        ("repwalk", edited("config.json", "training", []), "training"),
        ("repwalk", edited("config.json", "settings.gru_size", 3), "in the weights, not"),
        ("repwalk", edited("config.json", "settings.gru_size", 10**6), "in the weights, not"),
        ("repwalk", edited("config.json", "settings.word_size", 10**12), "in the weights, not"),
        ("repwalk", edited("config.json", "settings.gru_layers", 10**9), "gru_layers is 1000000000"),
        ("repwalk", edited("config.json", "tagger", {"size": 10**6, "word_size": 10**6}), "tagger"),
        ("repwalk", with_weight(math.nan), "model.safetensors: model.classifier.bias is not finite"),
        ("repwalk", with_weight(math.inf), "is not finite"),
        ("repwalk", shutil.rmtree, "not a saved model"),
        ("sagcn", edited("config.json", "settings.tree_layers", 10**10), "tree_layers is"),
        ("sagcn", edited("encoder/config.json", "num_hidden_layers", 10**9), "encoder/config.json: num_hidden_layers"),
        ("sagcn", edited("encoder/config.json", "vocab_size", 10**11), "in the weights, not"),
        ("sagcn", edited("encoder/pairs.json", "limit", 10**6), "encoder/pairs.json"),
        ("sagcn", edited("encoder/pairs.json", "padding", -1), "encoder/pairs.json: padding"),
        ("sagcn", edited("encoder/tokenizer.json", "model.vocab.far", 10**6), "encoder/tokenizer.json"),
    ],
)
def test_a_wrong_value_is_refused_by_name(tmp_path, model, harm, message):
    harm(folder := shutil.copytree(STORED / model, tmp_path / "model"))
    with pytest.raises(ModelError, match=message):
        load_pipeline(folder)


@pytest.mark.parametrize("content", [None, b"", b"{", b"[]", b"{}", b"\xff\0"])
def test_each_damaged_or_missing_file_gives_our_error(tmp_path, content):
    folder = shutil.copytree(STORED / "sagcn", tmp_path / "model", ignore=shutil.ignore_patterns("expected.json"))
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        sound = path.read_bytes()
        path.unlink() if content is None else path.write_bytes(content)
        with pytest.raises(ModelError, match=f"damaged.*{path.name}"):
            load_pipeline(folder)
        path.write_bytes(sound)


def test_weights_that_are_not_finite_replace_no_model(tmp_path):
    pipeline = load_pipeline(folder := shutil.copytree(STORED / "repwalk", tmp_path / "model"))
    pipeline.module.classifier.bias.data[0] = math.nan
    with pytest.raises(InputError, match="not finite"):
        save_pipeline(pipeline, folder)
    assert weights(folder) == weights(STORED / "repwalk")


def test_a_changed_tokenizer_is_refused(fast, tmp_path):
    fast.save(tmp_path / "m")
    path = tmp_path / "m" / "encoder" / "tokenizer.json"
    path.write_text(
        path.read_text().replace('"good":', '"zzz":').replace('"bad":', '"good":').replace('"zzz":', '"bad":')
    )
    with pytest.raises(ModelError, match="tokenizer.json: it has changed"):
        aspectgraph.load(tmp_path / "m")
