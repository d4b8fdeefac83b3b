import pytest

from aspectgraph.graphs import Parse
from aspectgraph.graphs.contexts import MAX_WORDS, contexts_of, with_placeholders
from aspectgraph.graphs.parsers.parser import Parser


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
