import pytest

from aspectgraph.graphs import Parse
from aspectgraph.text.inflections import stem
from aspectgraph.text.terms import Terms, find_term


@pytest.mark.parametrize(
    ("text", "term", "found"),
    [
        ("The chef´s soup", "chef's", ["chef´s"]),
        ("Fish &amp; chips, <b>fish</b> & CHIPS", "fish & chips", ["Fish &amp; chips", "fish</b> & CHIPS"]),
        ("Fish & chips", "fish &amp; chips", ["Fish & chips"]),
        ('<span class="x">A wide span</span>', "span", ["span"]),
        ("pizza😍 pizzas piz\xadza", "pizza", ["pizza", "piz\xadza"]),
        ("ha ha ha", "ha ha", ["ha ha"]),
        ("Tea.", "<br>", []),
    ],
)
def test_terms_are_found_through_every_spelling(text, term, found):
    assert [text[start:end] for start, end in find_term(text, term)] == found


def test_many_terms_keep_their_numbers():
    terms = Terms([f"part{n} list" for n in range(5000)])
    assert terms.find("part4999 list, part7 and part12 list") == {4999: [(0, 13)], 12: [(25, 36)]}


@pytest.mark.parametrize(
    "pair",
    "price:prices battery:batteries cookie:cookies pie:pies dish:dishes quiche:quiches glass:glasses size:sizes "  # noqa: SIM905
    "box:boxes shoe:shoes tomato:tomatoes taco:tacos knife:knives shelf:shelves glove:gloves menu:menus lens:lenses "
    "child:children bus:buses cheese:cheeses key:keys tv:tvs salesman:salesmen toe:toes".split(),
)
def test_a_plural_shares_its_singulars_stem(pair):
    assert len(set(map(stem, pair.split(":")))) == 1


def test_other_words_keep_their_own_stems():
    words = ["wine", "win", "plate", "plat", "news", "new", "toe", "to", "ramen", "raman", "gas", "ga"]
    assert len(set(map(stem, words))) == len(words)


def test_inflections_need_no_lemmas_but_use_them():
    text = "Prices, pricing, wine lists, rated, bought"
    terms = Terms(["price", "wine list", "rat", "buy"], plurals=True, verb_endings=True)
    assert terms.find(text) == {0: [(0, 6), (8, 15)], 1: [(17, 27)]}
    assert terms.find("bought", Parse(["bought"], [-1], ["ROOT"], lemmas=["buy"])) == {3: [(0, 6)]}
