"""What both bundled models promise. The sentences are model-written."""

import copy
import pickle
import re
from pathlib import Path

import pytest
import torch
from samples import ROOT
from torch_geometric.explain import Explainer, GNNExplainer

import aspectgraph
from aspectgraph.graphs import SyntaxGraphBuilder
from aspectgraph.pipeline.hub import BUNDLED

TEXT = "The food is good but the service is slow."


@pytest.fixture
def no_spacy_pipeline(monkeypatch):
    monkeypatch.setattr("aspectgraph.graphs.parsers.parser.find_pipeline", None)


def said(predictions):
    return [(p.aspect, p.label) for p in predictions]


def test_opinions_are_quoted_and_implicit_ones_come_when_asked(shipped, no_spacy_pipeline):
    text = "The room was not very clean. We won't be coming back."
    room, unnamed = shipped.predict(text, implicit=True)
    assert said([room, unnamed]) == [("room", "negative"), ("NULL", "negative")]
    assert shipped.predict(text) == [room]
    assert (room.opinion.text, unnamed.opinion.text) == ("not very clean", "won't be coming back")
    assert (unnamed.start, text[slice(*unnamed.context)]) == (None, "We won't be coming back.")
    assert said(shipped.predict(text, ["bed"], implicit=True)) == [("NULL", "negative")]


def test_a_mere_mention_is_found_by_one_convention_alone(shipped):
    text = "We sat at the bar and looked at the menu, and the waiter was very rude."
    mentions, opinions = (shipped.predict(text, targets=kind) for kind in ("mentions", "opinions"))
    assert ("menu", "neutral") in said(mentions)
    assert said(opinions) == [("waiter", "negative")]


def test_sentences_fragments_and_inflections_need_no_pipeline(shipped, no_spacy_pipeline):
    text = "The prices are fair. The pizza? Awful. I left."
    prices, pizza = shipped.predict(text, ["price", "pizza"], inflections=True)
    assert [text[slice(*p.context)] for p in (prices, pizza)] == ["The prices are fair.", "The pizza? Awful."]
    assert said([prices, pizza]) == [("prices", "positive"), ("pizza", "negative")]


def test_the_answer_to_a_fragment_is_no_second_complaint(shipped):
    assert said(shipped.predict("The pizza? Awful.", ["pizza"], implicit=True)) == [("pizza", "negative")]
    assert said(shipped.predict("Awful.", implicit=True)) == [("NULL", "negative")]


def test_each_sentence_is_encoded_once(shipped, monkeypatch):
    encoder, sentences = shipped.module.encoder, []
    monkeypatch.setattr(encoder, "encode", lambda ids, read=encoder.encode: sentences.extend(ids.lengths) or read(ids))
    assert len(shipped.predict(f"{TEXT} We will never go back there.", implicit=True)) == 3
    assert sorted(sentences) == [7, 10]


@pytest.mark.parametrize("span", [(25, 32), (0, 8), None])
def test_the_pass_gives_what_the_module_gives_on_that_graph(shipped, span):
    [found], [parse] = shipped.predict(TEXT, [span]), shipped.predictor.parser([TEXT])
    with torch.no_grad():
        trace = shipped.module.trace(graph := SyntaxGraphBuilder(shipped.vocabulary)(parse, span))
    assert list(found.probabilities.values()) == pytest.approx(
        shipped.pipeline.calibrated(trace.logits)[0].tolist(), abs=1e-4
    )
    assert found.picture.edges.T.ravel()[graph.edge_index[1]] == pytest.approx(
        trace.edge_probabilities.numpy(), abs=1e-4
    )


def test_a_given_parser_is_walked(shipped_name, nlp):
    model = aspectgraph.load(shipped_name, parser=nlp)
    food, service, unnamed = model.predict(f"{TEXT} We won't be coming back.", implicit=True)
    assert said([food, service, unnamed]) == [("food", "positive"), ("service", "negative"), ("NULL", "negative")]
    assert food.picture.parse.relations == [word.dep_ for word in nlp(TEXT)]
    assert unnamed.context == (42, 66)


@pytest.mark.parametrize("rambling", ["and so on " * 150, "and we sat down and then we talked for a while and " * 40])
def test_an_endless_sentence_is_windowed_and_loses_no_aspect(shipped, rambling):
    text = f"{rambling}the soup was awful {rambling}"
    assert [found.aspect for found in shipped.predict(text)] == ["soup"]
    [asked] = shipped.predict(text, ["soup"])
    assert asked.windowed
    assert asked.label == "negative"
    assert asked.opinion.text == "awful"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["whole", "compact", "int8", "pickled"])
def test_other_forms_give_the_same_answers(shipped, shipped_name, way, tmp_path):
    if way in ("whole", "compact"):
        shipped.save(tmp_path / "m", compact=way == "compact")
        other = aspectgraph.load(tmp_path / "m")
    elif way == "int8":
        other = aspectgraph.load(shipped_name, int8=True)
    else:
        other = aspectgraph.Analyzer(pickle.loads(pickle.dumps(copy.deepcopy(shipped.pipeline))))
    ours, theirs = (model.predict(f"{TEXT} We won't be coming back.", implicit=True) for model in (shipped, other))
    assert said(ours) == said(theirs)
    assert len(ours) == 3
    assert [p.confidence for p in theirs] == pytest.approx(
        [p.confidence for p in ours], abs=0.03 if way == "int8" else 1e-4
    )


@pytest.mark.slow
def test_workers_give_the_same_answers(shipped):
    texts = [TEXT, "We won't be coming back.", ""] * 200
    alone, forked = (list(map(said, shipped.pipe(texts, workers=n, implicit=True))) for n in (0, 2))
    assert alone == forked
    assert alone[1] == [("NULL", "negative")]


@pytest.mark.slow
def test_pygs_explainer_keeps_the_edge_to_the_opinion_and_masking_it_matters_most(shipped):
    module, graph = copy.deepcopy(shipped.module), SyntaxGraphBuilder(shipped.vocabulary)(TEXT, (25, 32))
    config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    explainer = Explainer(module, GNNExplainer(epochs=60, lr=0.1), "model", config, edge_mask_type="object")
    inputs = module.node_features(graph).detach(), graph.edge_index
    good, slow = (graph.edge_index[1] == 10 + word for word in (3, 8))
    assert explainer(*inputs, graph=graph).edge_mask[slow] > 0.9

    def complaint(kept):
        with torch.no_grad():
            return explainer.get_masked_prediction(*inputs, edge_mask=kept.float(), graph=graph).log_softmax(1)[0, 0]

    assert complaint(~slow) < complaint(~good)


def test_a_real_folder_of_that_name_wins_and_the_models_stay_small(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    aspectgraph.load(trained).save("bundled-fast")
    assert not aspectgraph.load("bundled-fast").pipeline.finds_opinions
    multilingual = sum(path.stat().st_size for path in (BUNDLED / "multilingual").rglob("*"))
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) - multilingual < 40_000_000
    assert 0 < multilingual <= 25_000_000


def test_a_verdict_after_a_pronoun_goes_to_an_aspect_that_has_none_of_its_own(shipped):
    text = "My wife chose the gnocchi. They were rubbery and bland."
    [found] = shipped.predict(text, ["gnocchi"], implicit=True)
    assert (found.label, found.context) == ("negative", (0, len(text)))
    [own] = shipped.predict("The gnocchi were superb. It is a pity that we were rushed.", ["gnocchi"])
    assert (own.label, own.context) == ("positive", (0, 24))


def test_a_line_without_a_stop_is_read_in_batches_of_bounded_size(fast, monkeypatch):
    repwalk, walked = fast.module, []
    monkeypatch.setattr(
        repwalk, "walk", lambda x, heads, *a, walk=repwalk.walk: walked.append(len(heads)) or walk(x, heads, *a)
    )
    [found] = fast.pipe(["good tea " * 400], ["tea"], batch_size=2)
    assert len(found) == 400
    assert max(walked) <= 2 * 512


# Kinds that the patterns teach, in words that they don't hold.
KINDS = [
    ("I bought the kettle in May. It corroded within a week.", "kettle", "negative"),
    ("Haircut 9/10, parking 2/10.", "parking", "negative"),
    ("Why does the printer mangle every page?", "printer", "negative"),
    ("The bakery used to be wonderful but has gone downhill.", "bakery", "negative"),
    ("The brisket is worth its weight in gold.", "brisket", "positive"),
    ("Oh great, the lift is broken yet again.", "lift", "negative"),
]


@pytest.mark.parametrize(("text", "aspect", "label"), KINDS)
def test_what_people_really_write(shipped, text, aspect, label):
    assert said(shipped.predict(text, [aspect])) == [(aspect, label)]


KEPT = "generous portions, cosy terrace, crispy dumplings, speedy checkout, spacious lockers, fluffy towels"
KEPT += ", witty newsletter, sturdy handles"


def test_praise_that_is_put_as_a_request_is_misread_as_often_as_the_card_says(shipped, shipped_name):
    """Each is praise. A better model lowers the figure, here and in the card's limits."""
    found = [shipped.predict(f"Please keep the {thing}.", [thing.split()[1]])[0].label for thing in KEPT.split(", ")]
    assert found.count("negative") == {"bundled": 7, "bundled-fast": 3}[shipped_name]


def test_no_example_here_or_in_the_readme_is_a_training_pattern():
    patterns = (ROOT / "benchmarks" / "bundling" / "patterns.txt").read_text().lower()
    phrases = {re.sub(r"[^a-z']+", " ", part).strip() for part in re.split(r"[\n,|=]", patterns)}
    quoted = re.findall(r'"([A-Z][^"\n]+[.?])"', (ROOT / "README.md").read_text() + Path(__file__).read_text())
    sentences = {re.sub(r"[^a-z']+", " ", one.lower()).strip() for text in quoted for one in re.split(r"[.?] ", text)}
    assert len(sentences) > 20
    assert not {one for one in sentences if " " in one} & phrases
