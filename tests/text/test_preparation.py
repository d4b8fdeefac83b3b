from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.text.emoji import VERDICTS
from aspectgraph.text.markup import RULES
from aspectgraph.text.non_answers import is_non_answer
from aspectgraph.text.preparation import prepare, spelling
from aspectgraph.text.splitter import split

TYPED = {
    **{f"It wasn{mark}t good.": "It wasn't good." for mark in [*'’‘`´ʼ′;"\x92', "", "â€™", "\\'", "''", " '", " ' "]},
    "It wasn&#39;t, wasn&amp;#x27;t, wasn&rsquo;t.": "It wasn't, wasn't, wasn't.",
    "I cant, I WON'T and I DIDNT; it’s the chef’s.": "I can't, I Won't and I Didn't; it's the chef's.",
    "I 've said it ' s fine -LRB- `` ok '' -RRB-": "I've said it's fine ( \" ok \" )",
    "THE FOOD WASN'T GOOD. I LEFT.": "The food wasn't good. I left.",
    "RUDE WAITER": "Rude waiter",
    "Nice, but DO NOT GO THERE. Ever.": "Nice, but do not go there. Ever.",
    "Good.<br /><br />The <b class='x'>tea</b> &amp; cake": "Good. The tea & cake",
    "<ul><li>Good tea</li><li>bad cake</li></ul>": "Good tea. bad cake",
    "Good tea\r\nBad cake": "Good tea. Bad cake",
    "good tea\nbad cake": "good tea. bad cake",
    "- Good tea\n  - bad cake\n": "Good tea. bad cake",
    "Pros:\n1. Tea\n2) Cake": "Pros: Tea . Cake",
    "• Good tea • Bad cake": "Good tea. Bad cake",
    "We all thought that the wine\nlist was poor.": "We all thought that the wine list was poor.",
    "We ordered from\nRome.": "We ordered from Rome.",
    "It was great.service was bad!Tea,cake": "It was great. service was bad! Tea, cake",
    "The pasta😍 was good👍🏽. Rude waiter 🙄": "The pasta was good. Rude waiter",
    "Good tea 😍 Bad cake": "Good tea. Bad cake",
    "Wifi 👍 Breakfast 👎🏽👎🏽": "Wifi great. Breakfast bad",
    "parking 👎 sea view 😍": "parking bad. sea view lovely",
    "The showers🤢, and the bar staff were 👌!": "The showers disgusting, and the bar staff were great!",
    "Dirty towels 👍": "Dirty towels",
    "I ❤️ the 🍕": "I love the 🍕",
    "😍": "lovely",
    "Buy it at https://shop.example/faq?item=ab,cd for less.": "Buy it at for less.",
    "Fine (see [this](https://a.example/best_(lid)), www.a.example/x or bit.ly/3x).": "Fine (see this, or ).",
    "&gt; the fan is loud\n&gt; and it is hot\n\nMine is silent.": "Mine is silent.",
    "&gt; loud fan\n&gt; and hot\n\nMine is silent.": "loud fan. and hot. Mine is silent.",
    "> Loud fan\n> Dim screen\n> Heavy lid\n\nAvoid it.": "Loud fan. Dim screen. Heavy lid. Avoid it.",
    "Mine is silent.\n\n> The fan screams all day.": "Mine is silent.",
    "> The fan is loud.\n> It is hot.": "The fan is loud. It is hot.",
    "My reasons:\n> The fan is loud.\n\nAvoid it.": "My reasons: The fan is loud. Avoid it.",
    "It leaks.\n\nOn 2 May at 09:14, Shop wrote:\nOur pumps are superb.": "It leaks.",
    "See below\n--- Forwarded message ---\nFrom: Ann\nSubject: Leak\n\nIt drips": "See below. Leak . It drips",
    "It leaks.\nThanks,\nAnn\n\nGet Outlook for iOS": "It leaks.",
    "Kind host.\\nHard bed\\nNo view": "Kind host. Hard bed. No view",
    "A bright lamp… Read more": "A bright lamp…",
    "✅ Trip Verified | Kind crew": "Kind crew",
    "Extra charges ✅ Lost bags ✅": "Extra charges. Lost bags",
    "The host was kindBreakfast was cold": "The host was kind Breakfast was cold",
    "Mine is silent.\n\nOn Monday, Sam wrote:\n> loud fan": "Mine is silent.",
    "Pros:\n\n> quiet fan\n\nCons:\n> Heavy lid": "Pros: quiet fan. Cons: Heavy lid",
    "(Translated by Google) Kind host.\n\n(Original)\nNetter Wirt.": "Kind host.",
    "Netter Wirt.\n\n(Translated by Google)\nKind host.": "Kind host.",
    " pi\xadzza\u200b \u202e\x1b\tgood\xa0": "pizza good",
}
CLEAN = [
    "The USB port isn't GREAT, and I want an SSD.",
    "See amazon.com, node.js, a@b.info and/or ab@c.com for 3.5 stars, e.g. this.",
    "I <3 it, as a < b > c, at R&D; “good” and ‘bad’ ... so-so...really",
    "YouTube, easyJet, my iPhone, PlayStation and annaSmith@example.com",
    "It was slow :( and the wait was <3 hours (see a:)",
    "Drop this class or transfer :)",
    "I had the 🍕",
    "- It was n't the chef 's fault, nor size 'm'.",
    "🍕",
]
PIECES = [*TYPED, *CLEAN, *(rule.example[0] for rule in RULES)]
PIECES += [*" \n\r\t.,!'’-•<>&;İß😍\ud800\u200b\u2029", "<p>", "&lt;", "nt", "DO", "n", "1.", "x" * 401]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join)


@pytest.mark.parametrize(("typed", "clean"), [*TYPED.items(), *zip(CLEAN, CLEAN, strict=True)])
def test_typed_text_becomes_clean_text(typed, clean):
    assert prepare(typed).text == clean


@pytest.mark.parametrize(
    ("typed", "clean"),
    [("The pool :)", "The pool great"), ("pool :-) gym :(", "pool great. gym bad"), ("Our host <3", "Our host lovely")],
)
def test_a_smiley_after_a_bare_noun_is_its_verdict(typed, clean):
    assert prepare(typed).text == clean


def test_glued_lines_are_sentences():
    assert len(split(["The host was kindBreakfast was coldThe end"]).sentence_ptr) - 1 == 3


def test_english_contractions_are_mended_only_in_english():
    assert prepare("l’ami dont je parle", "fr").text == "l'ami dont je parle"


@settings(max_examples=600)
@given(texts)
def test_words_keep_their_order_and_their_place(text):
    found = split([text])
    assert "".join(found.words) == prepare(text).text.replace(" ", "")
    edges = [edge for span in zip(found.starts, found.ends, strict=True) for edge in span]
    assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])
    assert found.sentence_ptr.tolist() == sorted(
        {0, *found.sentence_ptr, len(found.words)} & {*range(len(found.words) + 1)}
    )
    for word, start, end in zip(found.words, found.starts, found.ends, strict=True):
        assert start < end
        if word.isalpha() and "&" not in text and text[start] not in VERDICTS:
            letters = iter(text[start:end].lower())
            assert all(letter in letters for letter in word.lower())
            assert (text[start] + text[end - 1]).lower() == (word[0] + word[-1]).lower()


@pytest.mark.parametrize("text", [*TYPED, *CLEAN])
def test_a_slice_spells_its_word(text):
    found = split([text])
    spelt = [spelling(text[start:end]).lower() for start, end in zip(found.starts, found.ends, strict=True)]
    assert spelt == [word.lower() for word in found.words]


def test_the_splitter_and_the_parser_find_the_same_words(nlp):
    some = [*TYPED, *CLEAN, "", "<br>", " ".join(TYPED)]
    found = split(some)
    for (first, last), parse in zip(pairwise(found.text_ptr), Parser(nlp)(some), strict=True):
        own = [list(column[first:last]) for column in (found.words, found.starts, found.ends)]
        assert own == [parse.words, parse.starts, parse.ends]


@given(st.lists(texts, max_size=4))
def test_a_text_is_split_alike_whatever_shares_its_chunk(some):
    together = split(some)
    for number, text in enumerate(some):
        alone, (first, last) = split([text]), together.text_ptr[number : number + 2]
        assert (together.words[first:last], list(together.starts[first:last])) == (alone.words, list(alone.starts))
        assert list(together.sentence_bounds(number) - first) == list(alone.sentence_ptr)


def test_lines_are_sentences_to_the_parser(nlp):
    (parse,) = Parser(nlp)(["Pros:\n- tea\n- cake<br>Coffee"])
    assert parse.heads.count(-1) == 4


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee paid approx. 3.50 for 8 oz. of tea. ", "it was bad!!! ", "Why?"],
        ['He said "no." ', "We left... and sulked... ", "Never again (ever!) for us."],
        ["Good tea\n", "Bad cake and the\nworst coffee."],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    found = split([text])
    assert [found.starts[first] for first in found.sentence_ptr[:-1]] == [text.index(one) for one in sentences]


def test_non_answers_are_told_from_short_answers():
    assert all(map(is_non_answer, ["n/a", " NIL. ", "No further comments!", "[removed]", "--", "Nothing else to say"]))
    assert not any(map(is_non_answer, ["No complaints", "Nothing works", "Deleted.", "None of it was hot", "👎", "5"]))
