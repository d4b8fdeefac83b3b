from collections import Counter

import pytest

import aspectgraph
from aspectgraph.datasets import AspectSentiment, catalog
from aspectgraph.datasets.catalog import CATALOG, load_split
from aspectgraph.datasets.formats.opinions import mabsa_examples
from aspectgraph.datasets.splits import sentence_key
from aspectgraph.errors import InputError

COUNTS = {
    ("rest14", "train", None): (2164, 805, 633),
    ("rest14", "train", "v1"): (2164, 807, 637),
    ("rest14", "test", None): (728, 196, 196),
    ("laptop14", "train", None): (987, 866, 460),
    ("laptop14", "train", "v1"): (994, 870, 464),
    ("laptop14", "test", None): (341, 128, 169),
    ("twitter", "train", None): (1561, 1560, 3127),
    ("twitter", "test", None): (173, 173, 346),
    ("rest16", "train", None): (1620, 709, 88),
    ("rest16", "test", None): (597, 190, 38),
    ("mams", "train", None): (3380, 2764, 5042),
    ("mams", "val", None): (403, 325, 604),
    ("mams", "test", None): (400, 329, 607),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "split", "release"), COUNTS)
def test_published_counts(public_data, root, name, split, release):
    counts = Counter(a.label for e in load_split(root, name, split, release) for a in e.aspects if a.is_graded)
    assert counts == dict(zip(("positive", "negative", "neutral"), COUNTS[name, split, release], strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rows", "cases"), [("arts-rest", 3530, 1120), ("arts-laptop", 1877, 638)])
def test_arts_counts(public_data, root, name, rows, cases):
    groups = [aspect.group for example in load_split(root, name, "test") for aspect in example.aspects]
    assert (len(groups), len(set(groups))) == (rows, cases)


@pytest.mark.slow
def test_validation_sentences_agree_across_datasets(public_data, root):
    def keys(name, split):
        return {sentence_key(example.text) for example in load_split(root, name, split)}

    assert not keys("rest14", "val") & (keys("rest16", "fit") | keys("rest14-corenlp", "fit"))
    assert len(keys("rest14", "val") & keys("rest16", "val")) > 50


def test_every_named_file_is_pinned():
    files = {file for entry in CATALOG.values() for split in entry.splits for file in entry.files_of(split)}
    files |= {file for entry in CATALOG.values() for file in entry.releases.values()}
    assert all(len(catalog.sources()[file]["commit"]) == 40 for file in files)


@pytest.mark.parametrize(
    ("name", "split", "release"), [("rest15", "train", None), ("arts-rest", "val", None), ("mams", "train", "v1")]
)
def test_an_unknown_name_split_or_release(tmp_path, name, split, release):
    with pytest.raises(InputError, match="no (dataset|split|release)"):
        AspectSentiment(tmp_path, name, split, release=release)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "split", "opinions"),
    [
        ("memd-books", "train", 3184),
        ("roast-phones", "train", 6930),
        ("aste-rest14", "test", 994),
        ("dmaste-fashion", "train", 3241),
    ],
)
def test_no_opinion_of_the_source_is_lost(public_data, root, name, split, opinions):
    assert sum(len(a.opinions) for example in load_split(root, name, split) for a in example.aspects) == opinions


@pytest.mark.slow
def test_reviews_without_a_split_are_split_whole(public_data, root):
    sizes = {split: len(load_split(root, "oats-food", split)) for split in ("train", "fit", "val", "test")}
    assert sizes == {"train": 7142, "fit": 7142, "val": 937, "test": 834}


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOG)
def test_each_test_set_has_the_three_sentiments_at_most(public_data, root, name):
    if name.startswith("mabsa") and not (public_data / "mabsa").is_dir():
        pytest.skip("needs M-ABSA among the benchmark files")
    aspects = [aspect for example in load_split(root, name, "test") for aspect in example.aspects]
    labels = {part.label for aspect in aspects for part in (aspect, *aspect.opinions)}
    assert {"positive", "negative"} <= labels <= {"positive", "negative", "neutral", "conflict"}


def test_corenlps_aspects_start_on_punctuation_only_where_the_labelled_terms_do(public_data, tmp_path):
    def on_punctuation(dataset):
        terms = [e.text[slice(*a.span)] for e in load_split(tmp_path, dataset, "test") for a in e.aspects]
        return [sentence_key(term) for term in terms if not term[0].isalnum()]

    assert on_punctuation("laptop14-corenlp") == on_punctuation("laptop14")
    assert on_punctuation("rest14-corenlp") == []


def test_a_translated_term_keeps_its_apostrophe_and_every_line_its_place():
    lines = [
        "L'écran est net.####[['L'écran', 'DISPLAY#QUALITY', 'POS'], ['NULL', 'LAPTOP#GENERAL', 'NEU ']]",
        "Rien.####[]",
        "Le son est nul.####[['sound', 'sound', 'negative']]",
    ]
    examples = mabsa_examples("\n".join(lines) + "\n")
    assert [[(a.span, a.label) for a in e.aspects] for e in examples] == [[((0, 7), "pos"), (None, "neu")], [], []]


def test_a_dataset_takes_the_parser_of_its_language():
    names = ["rest14", "mabsa-de", "mabsa-zh", "mabsa-tr"]
    assert [CATALOG[name].parser for name in names] == ["en_core_web_sm", "de_core_news_sm", "zh_core_web_sm", None]


def test_an_english_parser_is_not_trained_on_another_language():
    with pytest.raises(InputError, match="de_core_news_sm"):
        aspectgraph.train("mabsa-de")
