import pytest
from forests import FOOD, TWO_ROOTS, forests
from hypothesis import given, strategies
from torch_geometric.data import Data

from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs import Parse, SyntaxGraphBuilder, Vocabulary, reroot
from aspectgraph.graphs.parsers.parser import parse_of_doc

TEXT = "The food is good but the service is slow."


def named_edges(graph, vocabulary):
    names = vocabulary.relations.names
    return {
        (a, b, names[kind]) for a, b, kind in zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True)
    }


def words_of(graph, mask):
    return [graph.text[start:end] for start, end in graph.offsets[mask].tolist()]


@given(forests(), strategies.data())
def test_a_graph_is_the_rerooted_tree_with_stop_nodes(heads, data):
    n = len(heads)
    parse = Parse(["w"] * n, heads, [f"rel{i}" for i in range(n)])
    word, build = data.draw(strategies.integers(0, n - 1)), SyntaxGraphBuilder()
    graph = build(parse, (2 * word, 2 * word + 1))
    tree = {(head, i, name) for i, (head, name) in enumerate(zip(*reroot(heads, parse.relations, word), strict=True))}
    assert type(graph) is Data
    assert graph.validate()
    assert (graph.num_nodes, graph.num_edges) == (2 * n, 2 * n - 1)
    assert named_edges(graph, build.vocabulary) == {e for e in tree if e[0] >= 0} | {
        (i, n + i, "ext") for i in range(n)
    }
    assert graph.stop_mask.tolist() == [False] * n + [True] * n
    assert graph.aspect_mask.nonzero().flatten().tolist() == [word] == graph.root_mask.nonzero().flatten().tolist()
    assert graph.edge_index[1].tolist() == [node for node in range(2 * n) if node != word]


def test_a_null_target_keeps_the_first_root_and_joins_the_rest():
    build = SyntaxGraphBuilder()
    graph = build(TWO_ROOTS, None)
    assert not graph.aspect_mask.any()
    assert graph.root_mask.nonzero().tolist() == [[0]]
    assert {(0, 2, "join"), (0, 1, "punct")} <= named_edges(graph, build.vocabulary)


def test_text_doc_and_parse_give_one_graph(nlp):
    build = SyntaxGraphBuilder()
    first, *others = (build(source, (4, 8)) for source in (TEXT, nlp(TEXT), parse_of_doc(nlp(TEXT))))
    assert (1, 2, "r#nsubj") in named_edges(first, build.vocabulary)
    assert all(named_edges(graph, build.vocabulary) == named_edges(first, build.vocabulary) for graph in others)


@pytest.mark.parametrize("as_doc", [False, True])
def test_whitespace_is_no_word_and_offsets_stay(nlp, as_doc):
    text = "  The \xa0food\n\n is  good.\t"
    graph = SyntaxGraphBuilder()(nlp(text) if as_doc else text, (7, 11))
    assert words_of(graph, ~graph.stop_mask) == ["The", "food", "is", "good", "."]
    assert words_of(graph, graph.aspect_mask) == ["food"]


def test_a_span_that_cuts_a_token_takes_all_of_it():
    graph = SyntaxGraphBuilder()("A strict dress code.", (9, 18))
    assert words_of(graph, graph.aspect_mask) == ["dress", "code"]


@pytest.mark.parametrize("span", [(40, 50), (-1, 3), (4, 4), (8, 4), (3, 4), "food", (1.5, 3)])
def test_a_bad_span_is_refused(span):
    with pytest.raises(InputError, match="span"):
        SyntaxGraphBuilder()(Parse(["The", "food"], [1, -1], ["det", "root"]), span)


def test_a_pipeline_in_another_language_works_if_it_has_a_parser():
    import spacy
    from spacy.training import Example

    german = spacy.blank("de")
    with pytest.raises(InputError, match="no parser"):
        SyntaxGraphBuilder(parser=german)("Das Essen", (4, 9))
    german.add_pipe("parser", config={"min_action_freq": 1})
    gold = {"heads": [1, 2, 2], "deps": ["nk", "sb", "ROOT"]}
    german.initialize(lambda: [Example.from_dict(german.make_doc("Das Essen schmeckt"), gold)])
    graph = SyntaxGraphBuilder(parser=german)("Das Essen schmeckt süß", (4, 9))
    assert (graph.num_nodes, graph.num_edges) == (8, 7)


def test_a_missing_parser_says_what_to_do(offline):
    with pytest.raises(ResourceError, match="Install it"):
        SyntaxGraphBuilder(parser="xx_core_none_sm")("a", (0, 1))


def test_a_given_vocabulary_is_kept_and_saves(tmp_path):
    vocabulary = Vocabulary().add([TWO_ROOTS])
    vocabulary.save(tmp_path / "v.json")
    graph = SyntaxGraphBuilder(vocabulary)(FOOD, (4, 8))
    assert graph.word[:11].tolist() == [0] * 10 + [vocabulary.words["."]]
    assert (1, 2, "r#<unk>") in named_edges(graph, vocabulary)
    assert Vocabulary.load(tmp_path / "v.json") == vocabulary != Vocabulary()
