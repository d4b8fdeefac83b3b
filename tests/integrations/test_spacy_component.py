import json
import re
import shutil
import subprocess
import sys

import pytest
from samples import ROOT

import aspectgraph

TEXT = "The food is good but the service is slow."


@pytest.mark.slow
def test_the_spacy_component_reuses_the_parse_and_is_saved(nlp, shipped_name, tmp_path, monkeypatch):
    import spacy

    expected = aspectgraph.load(shipped_name, parser=nlp).predict(TEXT)
    monkeypatch.setattr("aspectgraph.graphs.parsers.parser.Parser._parse", None)
    nlp.add_pipe("aspectgraph", config={"model": shipped_name})
    try:
        docs = [nlp(TEXT), *nlp.pipe([TEXT, ""])]
        nlp.to_disk(tmp_path / "pipeline")
    finally:
        nlp.remove_pipe("aspectgraph")
    assert len(docs.pop().spans["aspects"]) == 0
    config = tmp_path / "pipeline" / "config.cfg"  # As the first release wrote it.
    config.write_text(re.sub(r"(?m)^(implicit|targets) = .*\n", "", config.read_text()))
    docs += [spacy.load(tmp_path / "pipeline")(TEXT), spacy.tokens.Doc(nlp.vocab).from_bytes(docs[0].to_bytes())]
    for doc in docs:
        assert [(s.text, s.label_) for s in doc.spans["aspects"]] == [("food", "positive"), ("service", "negative")]
        assert [s._.confidence for s in doc.spans["aspects"]] == pytest.approx(
            [p.confidence for p in expected], abs=1e-5
        )


@pytest.mark.parametrize(("language", "message"), [("de", "language is 'de'"), ("en", "dependency labels")])
def test_the_spacy_component_warns_of_another_parser(language, message):
    import spacy

    pipeline = spacy.blank(language)
    pipeline.add_pipe("parser").add_label("sb" if language == "en" else "nsubj")
    with pytest.warns(UserWarning, match=message):
        pipeline.add_pipe("aspectgraph")


def test_the_spacy_component_reads_typed_text_under_any_name(nlp):
    text = "The <b>soup</b> wasn’t good."
    nlp.add_pipe("aspectgraph", "sentiment", config={"aspects": ["soup"], "implicit": True})
    try:
        doc = nlp(text)
    finally:
        nlp.remove_pipe("sentiment")
    [span], [expected] = doc.spans["aspects"], aspectgraph.load(parser=nlp).predict(text, ["soup"])
    assert (span.label_, span._.confidence) == ("negative", pytest.approx(expected.confidence, abs=1e-4))
    assert (span._.opinion and span._.opinion[0]) == (expected.opinion and expected.opinion.text)
    assert "aspects_implicit" in doc.spans


@pytest.mark.slow
def test_spacys_own_processes_do_not_hang():
    script = f"""
import torch
from aspectgraph.graphs.parsers.parser import Parser
torch.set_num_threads(2)
nlp = Parser().nlp
nlp.add_pipe("aspectgraph")
list(nlp.pipe([{TEXT!r}] * 64))
print(sum(len(doc.spans["aspects"]) for doc in nlp.pipe([{TEXT!r}] * 128, n_process=2, batch_size=64)))
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True, timeout=240).strip() == "256"


@pytest.mark.slow
def test_a_saved_pipeline_opens_with_its_own_copy_of_a_first_format_model(nlp, tmp_path):
    import spacy

    stored = ROOT / "tests" / "promises" / "format-1" / "repwalk"
    nlp.add_pipe("aspectgraph")
    try:
        nlp.to_disk(tmp_path)
    finally:
        nlp.remove_pipe("aspectgraph")
    shutil.rmtree(tmp_path / "aspectgraph")
    shutil.copytree(stored, tmp_path / "aspectgraph")
    expected = json.loads((stored / "expected.json").read_text())["probabilities"]
    doc = spacy.load(tmp_path)(TEXT)
    found = {span.text: span._.probabilities for span in doc.spans["aspects"]}
    assert found == {aspect: pytest.approx(shares, abs=1e-4) for aspect, shares in expected.items()}


def test_the_component_goes_through_bytes_with_its_model(nlp):
    stored = ROOT / "tests" / "promises" / "format-1" / "repwalk"
    expected = json.loads((stored / "expected.json").read_text())["probabilities"]
    try:
        data = nlp.add_pipe("aspectgraph", config={"model": str(stored)}).to_bytes()
        nlp.replace_pipe("aspectgraph", "aspectgraph").from_bytes(data)
        doc = nlp(TEXT)
    finally:
        nlp.remove_pipe("aspectgraph")
    found = {span.text: span._.probabilities for span in doc.spans["aspects"]}
    assert found == {aspect: pytest.approx(shares, abs=1e-4) for aspect, shares in expected.items()}
