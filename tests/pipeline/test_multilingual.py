"""The multilingual model is joined with its part on the Hub once, and reads each language by that language's rules."""

import json
import shutil
from collections import defaultdict

import pytest
import spacy
import torch
from safetensors.torch import load_file, save_file
from samples import write_csv

import aspectgraph
from aspectgraph.errors import ResourceError
from aspectgraph.pipeline import multilingual
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.reviews.report.problems import grouped
from aspectgraph.reviews.report.reviews import review_of
from aspectgraph.storage import sha256_of

TABLE = "embeddings.word_embeddings.weight"
REVIEWS = {
    "The staff were rude.": ("staff", "negative"),
    "Das Essen war ausgezeichnet.": ("Essen", "positive"),
    "L'application est beaucoup trop lente.": ("application", "negative"),
    "La habitación estaba muy sucia.": ("habitación", "negative"),
    "Доставка была очень быстрой.": ("Доставка", "positive"),
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The default model, parted as the multilingual one is. Gives its own part, and the Hub's folder."""
    own, published = shutil.copytree(BUNDLED_MODELS["bundled"], tmp_path / "own"), tmp_path / "hub"
    published.mkdir()
    tensors, name = load_file(BUNDLED_MODELS["bundled"] / "model.safetensors"), f"model.encoder.transformer.{TABLE}"
    table = tensors.pop(name) * tensors.pop(f"{name}:scale")
    save_file({TABLE: table, "pooler.dense.bias": torch.zeros(3)}, published / "model.safetensors")
    save_file(tensors, own / "model.safetensors")
    shutil.move(own / "encoder" / "tokenizer.json", published)
    config = json.loads((own / "config.json").read_text()) | {"weights_sha256": sha256_of(own / "model.safetensors")}
    (own / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(multilingual, "SHA256", {path.name: sha256_of(path) for path in published.iterdir()})
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name, **__: (published / name).resolve(True))
    monkeypatch.setenv("ASPECTGRAPH_CACHE", str(tmp_path / "cache"))
    return own, published


def test_after_its_first_use_it_needs_no_hub(hub):
    own, published = hub
    multilingual.whole_folder(own)
    shutil.rmtree(published)
    [found] = aspectgraph.load(multilingual.whole_folder(own)).predict("The staff were rude.")
    assert (found.aspect, found.label) == ("staff", "negative")


def test_a_damaged_cache_is_made_anew(hub):
    weights = multilingual.whole_folder(hub[0]) / "model.safetensors"
    sound = sha256_of(weights)
    weights.write_bytes(b"half")
    assert sha256_of(multilingual.whole_folder(hub[0]) / "model.safetensors") == sound


def test_a_file_that_is_not_the_published_one_is_refused(hub):
    (hub[1] / "tokenizer.json").write_text("{}")
    with pytest.raises(ResourceError, match="SHA-256 differs"):
        multilingual.whole_folder(hub[0])


def test_without_a_network_the_error_says_what_is_needed(hub, offline):
    shutil.rmtree(hub[1])
    with pytest.raises(ResourceError, match=r"480 MB of huggingface\.co/sentence-transformers/.*save\(folder\)"):
        multilingual.whole_folder(hub[0])


def test_the_package_holds_25_mb_of_it_at_most():
    assert 0 < sum(path.stat().st_size for path in multilingual.OWN_PART.rglob("*")) < 25e6


def test_it_claims_the_languages_that_the_advice_counts():
    config = json.loads((multilingual.OWN_PART / "config.json").read_text())
    assert config["training"]["languages"] == multilingual.LANGUAGES


def test_the_default_model_points_to_it(cli, tmp_path):
    write_csv(tmp_path / "reviews.csv", ["review"], [[text] for text in REVIEWS])
    assert "--model multilingual would read" in cli("predict", "reviews.csv", "--model", "bundled-fast").err


@pytest.fixture(scope="module")
def model():
    try:
        return aspectgraph.load("multilingual", device="cpu")
    except ResourceError:
        pytest.skip("needs the Hugging Face Hub")


@pytest.mark.slow
def test_a_mixed_table_needs_one_run_and_other_languages_stay_unread(model):
    import pandas as pd

    rows = model.predict_frame(pd.DataFrame({"review": [*REVIEWS, "この店の料理はとても美味しかったです。"]}))
    assert list(rows["status"]) == ["ok"] * 5 + ["other language"]
    assert list(zip(rows["aspect"], rows["prediction"], strict=True))[:5] == list(REVIEWS.values())


@pytest.mark.slow
def test_a_phrase_keeps_its_negation(model):
    [found] = model.predict("Das Zimmer war leider nicht sauber.", ["Zimmer"])
    assert "nicht sauber" in found.opinion.text


@pytest.mark.slow
def test_only_english_has_english_plurals(model):
    assert len(model.predict("The rooms were dirty.", ["room"])) == 1
    assert len(model.predict("Pour moi, attendre un mois pour une livraison est beaucoup trop long.", ["mois"])) == 1


@pytest.mark.slow
def test_the_spacy_component_needs_no_parser_and_is_saved_whole(model, tmp_path, monkeypatch):
    nlp = spacy.blank("de")
    nlp.add_pipe("aspectgraph", config={"model": "multilingual"})
    nlp.to_disk(tmp_path / "nlp")
    monkeypatch.setenv("ASPECTGRAPH_CACHE", str(tmp_path / "empty"))
    doc = spacy.load(tmp_path / "nlp")("Das Essen war ausgezeichnet.")
    [span] = doc.spans["aspects"]
    assert (span.text, span.label_) == ("Essen", "positive")
    assert not (tmp_path / "empty" / "models").exists()


@pytest.mark.slow
def test_a_reports_problem_joins_its_languages(model):
    """The reviews are model-written."""
    delivery = [
        "The delivery was far too slow, and that is a shame.",
        "Die Lieferung war leider auch diesmal viel zu langsam.",
        "La livraison était vraiment beaucoup trop lente pour nous.",
        "La entrega fue demasiado lenta para nosotros, otra vez.",
    ]
    rooms = [
        "The room was very dirty, and that is a shame.",
        "Das Zimmer war leider auch diesmal sehr schmutzig.",
        "La chambre était vraiment beaucoup trop sale pour nous.",
        "La habitación estaba demasiado sucia para nosotros, otra vez.",
    ]
    reviews = [review_of(text, "ok", model.predict(text)) for text in delivery + rooms] * 5
    found = defaultdict(set)
    for one in grouped(reviews, ["negative"], 0.5, find=True):
        found[one.mentions[0].group].add(one.text)
    assert sorted(map(sorted, found.values())) == sorted([sorted(delivery), sorted(rooms)])
    assert None not in found
