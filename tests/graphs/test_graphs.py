import numpy as np
import pytest
import torch
from forests import FOOD, TWO_ROOTS, forests
from hypothesis import given, strategies
from torch_geometric.data import Batch, Data

from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs import AddStopNodes, ContractAspect, Parse, Reroot, SyntaxGraphBuilder, Vocabulary, reroot
from aspectgraph.graphs.contexts import MAX_WORDS, contexts_of, with_placeholders
from aspectgraph.graphs.parsers.parsing import Parser, parse_of_doc
from aspectgraph.graphs.sampling import plan_batches
from aspectgraph.graphs.store import GraphStore
from aspectgraph.graphs.vectors import WordVectors

TEXT = "The food is good but the service is slow."


def named_edges(graph, vocabulary):
    names = vocabulary.relations.names
    return {
        (a, b, names[kind]) for a, b, kind in zip(*graph.edge_index.tolist(), graph.edge_type.tolist(), strict=True)
    }


def words_of(graph, mask):
    return [graph.text[start:end] for start, end in graph.offsets[mask].tolist()]


def test_reroot_turns_the_path_and_can_turn_it_back():
    turned = reroot([1, 2, -1], ["det", "nsubj", "root"], root=1)
    assert turned == ([1, -1, 1], ["det", "root", "r#nsubj"])
    assert reroot(*turned, root=2) == ([1, 2, -1], ["det", "nsubj", "root"])


@pytest.mark.parametrize(
    ("heads", "root", "message"),
    [([1, 0, -1], 0, "cycle"), ([0], 0, "cycle"), ([5, -1], 0, "head 5"), ([-1, 0], 2, "root 2"), ([-2], 0, "head -2")],
)
def test_reroot_refuses_what_is_no_tree(heads, root, message):
    with pytest.raises(InputError, match=message):
        reroot(heads, ["x"] * len(heads), root)


@given(forests(), strategies.data())
def test_a_graph_is_the_rerooted_tree_with_stop_nodes(heads, data):
    n = len(heads)
    parse = Parse(["w"] * n, heads, [f"rel{i}" for i in range(n)])
    word, build = data.draw(strategies.integers(0, n - 1)), SyntaxGraphBuilder()
    graph = build(parse, (2 * word, 2 * word + 1))
    tree = {(head, i, name) for i, (head, name) in enumerate(zip(*reroot(heads, parse.relations, word), strict=True))}
    assert type(graph) is Data and graph.validate()
    assert (graph.num_nodes, graph.num_edges) == (2 * n, 2 * n - 1)
    assert named_edges(graph, build.vocabulary) == {e for e in tree if e[0] >= 0} | {
        (i, n + i, "ext") for i in range(n)
    }
    assert graph.stop_mask.tolist() == [False] * n + [True] * n
    assert graph.aspect_mask.nonzero().flatten().tolist() == [word]


def test_a_null_target_keeps_the_first_root_and_joins_the_rest():
    build = SyntaxGraphBuilder()
    graph = build(TWO_ROOTS, None)
    assert not graph.aspect_mask.any()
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


def test_our_matrix_products_leave_the_parses_as_they_are(nlp, labelled_rows):
    texts = [text for text, _, _ in labelled_rows]
    for ours, doc in zip(Parser()(texts), nlp.pipe(texts), strict=True):
        assert (ours.heads, ours.tags) == (parse_of_doc(doc).heads, [token.tag_ for token in doc])


def test_a_long_text_is_parsed_in_pieces_that_fit_together():
    parser, sentence = Parser(), "The  prices were high. "
    [whole], [one] = parser([sentence * 800], lemmas=True), parser([sentence], lemmas=True)
    assert (whole.words, whole.lemmas) == (one.words * 800, one.lemmas * 800)
    assert whole.starts == [start + i * len(sentence) for i in range(800) for start in one.starts]
    assert whole.heads == [head if head < 0 else head + 5 * i for i in range(800) for head in one.heads]


def test_the_parser_forgets_strings(monkeypatch):
    monkeypatch.setattr("aspectgraph.graphs.parsers.parsing._MAX_NEW_STRINGS", 50)
    parser = Parser()
    fresh = len(parser.nlp.vocab.strings)
    parser([f"zq{i}x" for i in range(100)])
    assert len(parser.nlp.vocab.strings) == fresh


def test_a_missing_parser_says_what_to_do(offline):
    with pytest.raises(ResourceError, match="ASPECTGRAPH_OFFLINE.*spacy download"):
        SyntaxGraphBuilder(parser="xx_core_none_sm")("a", (0, 1))


def test_a_given_vocabulary_is_kept_and_saves(tmp_path):
    vocabulary = Vocabulary().add([TWO_ROOTS])
    vocabulary.save(tmp_path / "v.json")
    graph = SyntaxGraphBuilder(vocabulary)(FOOD, (4, 8))
    assert graph.word[:11].tolist() == [0] * 10 + [vocabulary.words["."]]
    assert (1, 2, "r#<unk>") in named_edges(graph, vocabulary)
    assert Vocabulary.load(tmp_path / "v.json") == vocabulary != Vocabulary()


@given(strategies.lists(strategies.integers(0, 2), min_size=1, max_size=6))
def test_a_cut_batch_equals_a_collated_one(chosen):
    vocabulary, cases = Vocabulary().add([FOOD, TWO_ROOTS]), [(FOOD, (4, 8)), (TWO_ROOTS, None), (FOOD, (25, 34))]
    store = GraphStore([contexts_of(parse, [span])[0] for parse, span in cases], vocabulary, vocabulary.label_names)
    graphs = [SyntaxGraphBuilder(vocabulary)(*cases[i], vocabulary.label_names[i]) for i in chosen]
    cut, collated = store.batch(np.array(chosen)), Batch.from_data_list(graphs)
    assert set(cut.keys()) == set(collated.keys())
    for key, value in collated.items():
        assert torch.equal(cut[key], value) if torch.is_tensor(value) else cut[key] == value


def test_batches_hold_each_graph_once_and_keep_sentences_together():
    sentence = np.repeat(np.arange(50), 2)
    plan = plan_batches(sentence % 17 + 3, sentence, 8, np.random.default_rng(0))
    assert sorted(np.concatenate(plan)) == list(range(100))
    assert all(len(set(sentence[batch])) == len(batch) // 2 for batch in plan)


@pytest.mark.parametrize(
    ("text", "term", "context"),
    [
        ("We came late. The pizza? Burnt. We left at ten.", "pizza", "The pizza? Burnt."),
        ("We came late. The pizza was cold. We left at ten.", "pizza", "The pizza was cold."),
        ("I hated one thing here. The pizza.", "pizza", "I hated one thing here. The pizza."),
    ],
)
def test_an_aspect_gets_its_sentence_and_a_fragment_its_neighbour(text, term, context):
    start = text.index(term)
    [found] = contexts_of(Parser()([text])[0], [(start, start + len(term))], whole_words=0)
    assert (found.parse.text, found.shift, found.windowed) == (context, text.index(context), False)


def test_an_endless_sentence_is_windowed():
    n = 2000
    parse = Parse(["w"] * n, range(-1, n - 1), ["dep"] * n)
    contexts = contexts_of(parse, [(2 * i, 2 * i + 1) for i in range(n)])
    assert all(c.windowed and len(c.parse) <= MAX_WORDS for c in contexts)
    assert [c.shift + c.parse.starts[c.words[0]] for c in contexts] == parse.starts
    assert len({id(c.parse) for c in contexts}) < n / 100


def test_a_placeholder_makes_the_aspect_one_word():
    parser = Parser()
    [context] = with_placeholders(contexts_of(parser(["The wine list is thin."])[0], [(4, 13)]), parser)
    parse = context.parse
    assert [parse.text[a:b] for a, b in zip(parse.starts, parse.ends, strict=True)] == [
        "The",
        "wine list",
        "is",
        "thin",
        ".",
    ]
    assert (context.words, parse.relations[1]) == ((1, 2), "nsubj")


@pytest.mark.parametrize("header", ["", "4 2\n"])
@pytest.mark.parametrize("ending", ["\n", " \r\n"])
def test_vectors_files(tmp_path, header, ending):
    lines = [". . . 9 9", "The 1 2", "the 3 4", "Paris 5 6"]
    (tmp_path / "v.txt").write_bytes((header + ending.join(lines)).encode())
    vectors = WordVectors(tmp_path / "v.txt")
    assert vectors.commonest(5) == [". . .", "the", "paris"]
    assert vectors.table(Vocabulary(["the", "paris", "zzz"])).tolist() == [[0, 0], [3, 4], [5, 6], [0, 0]]


def test_a_pipelines_vectors_keep_the_order_of_their_keys(tmp_path):
    import spacy

    blank = spacy.blank("en")
    blank.vocab.vectors = spacy.vectors.Vectors(data=np.array([[1, 1], [2, 2]], "f"), strings=blank.vocab.strings)
    for word, row in (("common", 1), ("rare", 0)):
        blank.vocab.vectors.add(blank.vocab.strings.add(word), row=row)
    blank.to_disk(tmp_path / "pipeline")
    vectors = WordVectors(tmp_path / "pipeline")
    assert vectors.commonest(2) == ["common", "rare"]
    assert vectors.table(Vocabulary(["common"]))[1].tolist() == [2, 2]


def test_a_bad_vectors_line_is_named(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\nb 3 4\nc 5 x\n")
    with pytest.raises(InputError, match="line 3"):
        WordVectors(tmp_path / "v.txt")


def chain():
    marked = torch.tensor([False, True, False, True])
    edges = torch.tensor([[0, 1, 2], [1, 2, 3]])
    return Data(x=torch.arange(4.0)[:, None], edge_index=edges, edge_type=torch.tensor([0, 1, 2]), aspect_mask=marked)


def test_transforms_reroot_and_add_stop_nodes_without_touching_their_input():
    tree = chain()
    graph = AddStopNodes(6)(Reroot(3)(tree))
    assert graph.edge_index.tolist() == [[1, 1, 2, 0, 1, 2, 3], [0, 2, 3, 4, 5, 6, 7]]
    assert graph.edge_type.tolist() == [3, 1, 2, 6, 6, 6, 6]
    assert graph.x.flatten().tolist() == [0, 1, 2, 3, 0, 0, 0, 0]
    assert graph.stop_mask.tolist() == [False] * 4 + [True] * 4
    assert tree.edge_index.tolist() == chain().edge_index.tolist()


def test_contraction_merges_a_disconnected_aspect():
    graph = ContractAspect()(chain())
    assert graph.x.flatten().tolist() == [0, 2, 2]
    assert graph.edge_index.tolist() == [[0, 1, 2], [1, 2, 1]]
    assert graph.aspect_mask.tolist() == [False, True, False]
