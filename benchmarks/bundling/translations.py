"""M-ABSA's translations, each with its own terms and with what the teacher says of its English line.

They have no trees and no opinion words. A word that has a counterpart in the English line takes its labels.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from aspectgraph.datasets.catalog import mabsa_split
from aspectgraph.datasets.corpus import parse_of, with_parses
from aspectgraph.datasets.splits import sentence_keys
from aspectgraph.environment import cache_root
from aspectgraph.graphs.contexts import NULL
from aspectgraph.graphs.examples import Aspect, Example, Parse
from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.models.encoders.pieces import PieceEncoder
from aspectgraph.models.execution import evaluating
from aspectgraph.models.one_pass import CONVENTIONS, OnePass
from aspectgraph.models.tagger import OUTSIDE
from aspectgraph.text.splitter import split
from aspectgraph.training.sentence_labels import SentenceLabels, TargetLabels, sentence_labels
from bundling.corpus import Corpus
from bundling.reviews import HOME
from bundling.teacher import mixed, taught

TRANSLATED = ["ar", "da", "de", "es", "fr", "hr", "id", "nl", "pt", "ru", "sk", "sv", "tr"]
# The seventh holds comments on lectures, which are no reviews.
_DOMAINS = ("coursera", "food", "hotel", "laptop", "phone", "restaurant")
_MOST_WORDS, _ENGLISH_LINES, _LINES_EACH = 30, 4000, 1300
# A translated term often takes in its article, which an English one never does.
_ARTICLE = re.compile(
    r"(?:(?:l[ae]s?|los|el|un[ae]?|[oa]s?|uma?|d[aei][esrnm]|de|het|een|eine?[nrm]?) |l['’] ?)(?=\w)", re.IGNORECASE
)
_OPINIONS = CONVENTIONS.index("opinions")


def features_of(encoder: PieceEncoder, sentences: Sequence[SentenceLabels]) -> list[np.ndarray]:
    """`[words, channels]` for each sentence."""
    lengths, found = np.array([len(sentence.parse) for sentence in sentences]), {}
    with evaluating(encoder):
        for numbers in plan_batches(lengths, np.arange(len(lengths)), 64):
            x = encoder.encode(encoder.tokenize([sentences[number].parse.words for number in numbers]))
            found |= zip(numbers, np.split(x.cpu().numpy(), lengths[numbers].cumsum()), strict=False)
    return [found[number] for number in range(len(sentences))]


def counterparts(words: np.ndarray, english: np.ndarray) -> np.ndarray:
    """From their features, the English word for each word if each is the other's nearest, and otherwise -1."""
    similarity = words @ english.T / np.outer(np.linalg.norm(words, axis=1), np.linalg.norm(english, axis=1))
    nearest = similarity.argmax(1)
    return np.where(similarity.argmax(0)[nearest] == np.arange(len(words)), nearest, -1)


def _line_labels(line: Example) -> SentenceLabels | None:
    """A target for each aspect, in order, or nothing. A line with no aspect may be one that nobody labelled."""
    is_labelled, whole = bool(line.aspects), [(0, len(parse_of(line)))]
    [labels] = sentence_labels(line, whole, SENTIMENTS, ["opinions"] * is_labelled, implicit=is_labelled)
    return labels if len(labels.targets) == len(line.aspects) else None


def own_labels(translation: Example, language: str, original: Example) -> SentenceLabels | None:
    """What a translation says of itself, unless it has lost a term or much of the parsed `original`."""

    def without_article(aspect: Aspect) -> Aspect:
        article = aspect.span and _ARTICLE.match(translation.text, *aspect.span)
        return replace(aspect, span=(article.end(), aspect.span[1])) if article else aspect

    words, starts, ends, *_ = split([translation.text], [language])
    ours, theirs = ([(a.span is None, a.label) for a in line.aspects] for line in (translation, original))
    if ours != theirs or not 0.5 < len(words) / len(parse_of(original)) < 2:
        return None
    roots = [-1] * len(words), ["ROOT"] * len(words)
    parse = Parse(words, *roots, text=translation.text, starts=starts.tolist(), ends=ends.tolist())
    return _line_labels(Example(translation.text, tuple(map(without_article, translation.aspects)), parse))


def carried_over(english: SentenceLabels, own: SentenceLabels, counterpart: np.ndarray) -> SentenceLabels:
    """A translation's labels, from its `own` terms and from the taught `english` line."""

    def carried(values: np.ndarray, unknown: float) -> np.ndarray:
        return np.concatenate([values, np.full_like(values[:1], unknown)])[counterpart]

    # The words may change their order, so which of them begins a term is decided anew.
    outside = carried(english.marks[:, :, OUTSIDE], np.nan)
    goes_on = np.concatenate([np.zeros_like(outside[:1], bool), outside[:-1] < 0.5])
    marks = np.nan_to_num(np.stack([outside, (1 - outside) * ~goes_on, (1 - outside) * goes_on], 2))
    if own.targets:
        true = own.marks[:, _OPINIONS]
        marks[:, _OPINIONS] = np.where(counterpart[:, None] >= 0, mixed(true, marks[:, _OPINIONS]), true)
        marks[true[:, OUTSIDE] == 0] = true[true[:, OUTSIDE] == 0, None]
    # The teacher lists the given targets first. Of those that it adds, only the NULL target has a known place here.
    pairs = [(target.words, said) for target, said in zip(own.targets, english.targets, strict=False)]
    pairs += [(NULL, said) for said in english.targets[len(own.targets) :] if said.words == NULL]
    targets = [TargetLabels(words, said.label, carried(said.opinion, np.nan)) for words, said in pairs]
    return SentenceLabels(own.parse, marks, english.implicit, targets, carried(english.features, 0), has_tree=False)


def translations(corpus: Corpus, teacher: OnePass, aligner: PieceEncoder) -> dict[str, list[SentenceLabels]]:
    """Some training lines of each language, English too. The `aligner`'s features tell which words correspond."""
    root, rng = cache_root() / "datasets", Random(0)
    lines = mabsa_split(root, "en", "train", _DOMAINS)
    usable = [
        number
        for number, line in enumerate(lines)
        if 0 < len(line.text.split()) <= _MOST_WORDS and corpus.held.isdisjoint(sentence_keys(line.text))
    ]
    numbers = sorted(rng.sample(usable, _ENGLISH_LINES))
    parsed = dict(zip(numbers, with_parses([lines[n] for n in numbers], corpus.parser, HOME / "parses"), strict=True))
    true = {number: labels for number, line in parsed.items() if (labels := _line_labels(line))}
    english = dict(zip(true, taught(teacher, "mabsa-en", list(true.values()), features=True), strict=True))
    found = {"mabsa-en": list(english.values())}
    features = dict(zip(english, features_of(aligner, found["mabsa-en"]), strict=True))
    for language in TRANSLATED:
        lines, chosen = mabsa_split(root, language, "train", _DOMAINS), rng.sample(list(english), _LINES_EACH)
        own = {number: labels for number in chosen if (labels := own_labels(lines[number], language, parsed[number]))}
        found[f"mabsa-{language}"] = [
            carried_over(english[number], labels, counterparts(x, features[number]))
            for (number, labels), x in zip(own.items(), features_of(aligner, list(own.values())), strict=True)
        ]
    return found
