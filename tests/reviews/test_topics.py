import pytest
from reports import predicted

from aspectgraph.errors import InputError, ModelError
from aspectgraph.graphs import Vocabulary
from aspectgraph.models import RepWalk
from aspectgraph.reviews.topics import Topics

SEEDS = {"food": ["pasta", "soup", "bread"], "service": ["staff", "waitress", "manager"]}


def topic_of(topics, text, aspect, opinion=None):
    topics.place(text, [found := predicted(text, aspect, "negative", opinion)])
    return found.group


def test_aspects_names_and_implicit_opinions_get_the_nearest_topic_or_other(bundled):
    topics = Topics(bundled.module, SEEDS)
    assert topic_of(topics, "The sausage was cold.", "sausage") == "food"
    assert topic_of(topics, "The receptionist was rude.", "receptionist") == "service"
    assert topic_of(topics, "Jennifer was rude.", "Jennifer") == "service"
    assert topic_of(topics, "So tasty and delicious.", None, "delicious") == "food"
    assert topic_of(topics, "The battery died.", "battery") == "other"
    assert topic_of(topics, "The Managers ate soup with bread and pasta.", "Managers") == "service"


def test_a_transformer_lends_its_input_embeddings(tiny_bert):
    topics = Topics(RepWalk(Vocabulary(), encoder=tiny_bert), {"a": ["pizza"], "b": ["screen"]})
    assert [topic_of(topics, f"{word} {word}", f"{word} {word}") for word in ("pizza", "screen")] == ["a", "b"]


def test_what_cannot_work_is_refused(bundled):
    with pytest.raises(ModelError, match="pre-trained word embeddings"):
        Topics(RepWalk(Vocabulary(["soup"]), vectors=None), SEEDS)
    for seeds in ({}, ["food"], {"food": [1]}):
        with pytest.raises(InputError, match="topics="):
            Topics(bundled.module, seeds)


def test_a_topic_takes_in_its_subjects_words_and_two_topics_share_them_out(bundled):
    seeds = {"mains": ["pasta", "steak", "burger"], "sweets": ["cake", "pie", "dessert"], "venue": ["place", "cafe"]}
    topics = Topics(bundled.module, seeds)
    placed = {term: topic_of(topics, f"The {term} was fine.", term) for term in ("pork", "cookies", "establishment")}
    assert placed == {"pork": "mains", "cookies": "sweets", "establishment": "venue"}


def test_a_vague_opinion_has_no_topic_and_the_product_decides_none(bundled):
    seeds = {"redesign": ["update", "layout"], "crashes": ["crash", "freeze"], "sign-in": ["login", "password"]}
    topics = Topics(bundled.module, seeds | {"speed": ["time", "wait"]})
    assert topic_of(topics, "This app is rubbish.", "app", "rubbish") == "other"
    assert topic_of(topics, "Just awful.", None, "awful") == "other"
    assert topic_of(topics, "The app freezes every morning.", "app", "freezes") == "crashes"
    assert topic_of(topics, "It takes too much time.", None, "too much time") == "speed"
