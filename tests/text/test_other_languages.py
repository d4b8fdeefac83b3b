"""Texts in other languages are split by rules of their own, and English rules leave them alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectgraph.graphs.parsers.language import language_of
from aspectgraph.text.other_languages import with_negation, words_of
from aspectgraph.text.splitter import split
from aspectgraph.text.terms import Terms


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("fr", "L’application dont j'ai besoin plante.", "L' application dont j' ai besoin plante ."),
        ("it", "Dall'ultimo aggiornamento l'app è lenta!", "Dall' ultimo aggiornamento l' app è lenta !"),
        ("de", "Die E-Mail kam im Mai, z.B. für 9,99€.", "Die E-Mail kam im Mai , z.B. für 9,99 € ."),
        ("es", "¡Qué mala app! ¿Y el soporte?", "¡ Qué mala app ! ¿ Y el soporte ?"),
        ("tr", "Amazon'un kargosu hızlı.", "Amazon 'un kargosu hızlı ."),
        ("ar", "الخدمة سيئة جدًا، لماذا؟", "الخدمة سيئة جدًا ، لماذا ؟"),
        ("ru", "Что-то не работает...", "Что-то не работает ..."),
        ("id", "Anak-anak suka.", "Anak-anak suka ."),
    ],
)
def test_words(language, text, words):
    assert split([text], [language]).words == words.split()


@given(st.text("lq'u.-@zB1,:)ًé n't", max_size=20).map(lambda text: text.replace(" ", "")))
def test_the_words_spell_their_run(run):
    assert "".join(words_of(run)) == run


def test_each_text_follows_its_own_language():
    texts = ["I dont like it.", "", "Le prix dont  j'ai peur."]
    found = split(texts, ["en", "fr", "fr"])
    assert found.words[:6] == split(texts[:1]).words
    assert [texts[2][a:b] for a, b in zip(found.starts[6:], found.ends[6:], strict=True)] == found.words[6:]


@pytest.mark.parametrize(
    ("language", "text", "sentences"),
    [("de", "Es dauert ca. 3 Tage bzw. Wochen. Zu lang.", 2), ("ar", "لماذا؟ الخدمة سيئة.", 2)],
)
def test_sentences(language, text, sentences):
    assert len(split([text], [language]).sentence_ptr) - 1 == sentences


@pytest.mark.parametrize(
    ("language", "text", "word", "phrase"),
    [
        ("de", "Essen nicht sehr gut", 3, "nicht sehr gut"),
        ("de", "App funktioniert nicht", 1, "funktioniert nicht"),
        ("de", "nicht nur gut", 2, "gut"),
        ("de", "leider nicht , gut", 3, "gut"),
        ("tr", "yemek iyi değil", 1, "iyi değil"),
        ("es", "no funciona", 1, "no funciona"),
        ("pt", "no geral bom", 2, "bom"),
    ],
)
def test_a_phrase_keeps_its_negation(language, text, word, phrase):
    first, last = with_negation(words := text.split(), word, word, language)
    assert " ".join(words[first : last + 1]) == phrase


def test_a_term_as_written_has_no_english_plural():
    terms, text = Terms(["mois"], plurals=True), "Pour moi, un mois."
    assert len(terms.find(text)[0]) == 2
    assert terms.find(text, as_written=True) == {0: [(13, 17)]}


@pytest.mark.parametrize(
    ("text", "language"),
    [("Not good", "en"), ("Das Bad war im Sommer schmutzig", "de"), ("L'application plante", "fr")],
)
def test_the_likeliest_language(text, language):
    assert language_of(text, ["en", "de", "fr", "nl"]) == language
