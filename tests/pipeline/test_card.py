from dataclasses import replace

from huggingface_hub import ModelCard

import aspectgraph
from aspectgraph.pipeline.card import model_card


def test_a_trained_model_has_the_hubs_metadata(trained):
    data = ModelCard.load(trained / "README.md").data
    assert (data.library_name, data.pipeline_tag, data.language) == ("aspectgraph", "text-classification", ["en"])
    assert data.base_model is None


def test_norwegian_is_not_read_as_false(bundled):
    assert ModelCard(model_card(replace(bundled.pipeline, training={"languages": ["no"]}))).data.language == ["no"]


def test_a_copy_of_a_bundled_model_has_a_card_that_stands_by_itself(shipped, tmp_path):
    shipped.save(tmp_path / "copy", compact=True)
    card = ModelCard.load(tmp_path / "copy" / "README.md")
    assert (tmp_path / "copy" / "README.md").read_text().startswith(model_card(shipped.pipeline))
    assert card.data.base_model == "sentence-transformers/all-MiniLM-L6-v2"
    assert "labelled by Pontiki" in card.text
    assert "before commercial use" in card.text


def test_a_module_from_your_own_loop_gets_a_card(trained, tmp_path):
    aspectgraph.Analyzer.from_module(aspectgraph.load(trained).module).save(tmp_path / "own")
    assert "its data is not recorded" in ModelCard.load(tmp_path / "own" / "README.md").text
