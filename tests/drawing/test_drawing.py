from xml.etree import ElementTree

from aspectgraph.drawing.terminal import shaded
from aspectgraph.graphs import SyntaxGraphBuilder
from aspectgraph.progress import notice

TEXT = "The food is good but the service is slow."


def texts_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_drawing_shows_each_edge_with_its_own_probability(bundled):
    [found] = bundled.predict(TEXT, ["service"])
    graph = SyntaxGraphBuilder(bundled.vocabulary)(TEXT, (25, 32))
    edges = zip(graph.edge_type.tolist(), bundled.module.trace(graph).edge_probabilities.tolist(), strict=True)
    labels = {f"{bundled.vocabulary.relations.names[kind]} {p:.2f}".removeprefix("ext ") for kind, p in edges}
    assert labels | {"food", "slow"} <= set(texts_in(found._repr_svg_()))


def test_the_terminal_shades_the_evidence_and_underlines_the_aspect(bundled):
    [found], [steering] = (bundled.predict(text, ["food"]) for text in (TEXT, TEXT + "\x1b[2J"))
    text = shaded(found.picture, found.label)
    styles = {text.plain[span.start : span.end]: str(span.style) for span in text.spans}
    assert "on #1f6fb5" in styles["good"]
    assert "underline" in styles["food"]
    assert "\x1b" not in shaded(steering.picture, steering.label).plain


def test_explain_writes_well_formed_svg(cli, tmp_path):
    outcome = cli(
        "explain",
        "The <b> food & \x07 is good but the service is slow.",
        "-o",
        "out.svg",
        "--aspect",
        "food",
        "--aspect",
        "service",
    )
    assert outcome.status == 0
    assert "negative" in outcome.out
    assert texts_in((tmp_path / "out.svg").read_text()).count("&") == 2
    assert cli("explain", TEXT, "--aspect", "wine").status == 2


def test_a_text_cannot_steer_the_terminal(cli, caplog):
    steering = "\x1b]0;x\x07\x9b\u202e\u2066\r"
    notice(f"In {steering}")
    shown = caplog.text + cli("explain", f"The food {steering} is good.", "--aspect", "food", "--implicit").out
    assert "good" in shown
    assert set(steering[:1] + steering[5:]).isdisjoint(shown)
