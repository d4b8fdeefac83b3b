"""Placing aspects under the user's topics, by the model's own word embeddings."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.errors import InputError, ModelError
from aspectgraph.graphs.vocabulary import Index
from aspectgraph.inference.predictions import Prediction
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.encoders.pieces import PieceEncoder
from aspectgraph.models.encoders.recurrent import GRUEncoder
from aspectgraph.models.encoders.transformer import TransformerEncoder
from aspectgraph.progress import notice
from aspectgraph.reviews.embeddings import unit
from aspectgraph.reviews.words import ENGLISH, Kind, Word, weighed, words_in
from aspectgraph.text.inflections import stem

OTHER = "other"
# The numbers were chosen on training and validation data; `benchmarks/reviews/topics.py` scores them.
_HEAD_WORD = 0.5  # The weight of an aspect's last word, beside the whole aspect.
_TARGET_TO_WORD, _OPINION_TO_WORD, _TARGET_TO_CENTRE, _SENTENCE_TO_CENTRE = 0.2, 0.15, 0.35, 0.3
_COVERED = 0.5  # A topic covers a subject if its words are so similar, on average, to their nearest words there.
_FLOOR, _MARGIN = 0.15, 0.13  # The least score of a topic, and the lead that makes another subject win as `other`.
# "Tiffany was so helpful" is about the staff, but a first name lies near nothing save other first names.
_FIRST_NAMES = "john mary david sarah michael anna james laura peter maria kevin emily susan brian lisa steve julie tom"
_PERSON, _NAME_DEVIATIONS = "staff host person", 1.2
_CAPITALISED = re.compile(r"[A-Z][a-z]+( (and|&) [A-Z][a-z]+)?")

Embed = Callable[[Sequence[str]], Tensor]


def _means(table: Tensor, ids: Callable[[str], list[int]], phrases: Sequence[str]) -> Tensor:
    bags = [ids(phrase) for phrase in phrases]
    flat = torch.tensor([i for bag in bags for i in bag], dtype=torch.long)
    return functional.embedding_bag(flat, table, torch.tensor(np.cumsum([0, *map(len, bags[:-1])])))


def _content_ids(words: Index, phrase: str) -> list[int]:
    """In a table such as GloVe's, "the" and "was" would outweigh the rest of a sentence."""
    from spacy.lang.en.stop_words import STOP_WORDS

    return [words[word] for word in re.findall(r"\w+", phrase) if word in words and word not in STOP_WORDS]


def _embeddings(module: nn.Module) -> tuple[Embed, Iterable[str]]:
    """The function from phrases to the mean of their input embeddings, and the tokens that have one.

    It runs on the CPU, since a forked worker can't use a GPU.
    """
    encoder = getattr(module, "encoder", None)
    if isinstance(encoder, PieceEncoder):
        embed = partial(_means, encoder.piece_table.cpu(), lambda phrase: sum(encoder.pieces_of(phrase.split()), []))
        return embed, encoder.tokenizer.get_vocab()
    if isinstance(encoder, TransformerEncoder):
        pieces, table = encoder.pairs.tokenizer, encoder.transformer.get_input_embeddings().weight.cpu()
        # In RoBERTa and its kin, a whole word begins with a space.
        embed = partial(_means, table, lambda phrase: pieces.encode(f" {phrase}", add_special_tokens=False).ids)
        return embed, (token.lstrip("Ġ▁") for token in pieces.get_vocab())
    if isinstance(module, AspectClassifier) and isinstance(encoder, GRUEncoder):
        words, vectors = module.vocabulary.words, encoder.words
        if vectors is not None and not vectors.weight.requires_grad:
            return partial(_means, vectors.weight.cpu(), partial(_content_ids, words)), words
    raise ModelError(
        "Topics need pre-trained word embeddings, and this model has none. "
        "Use the bundled model, one trained with `vectors=` or a transformer; or list the terms with `synonyms=`."
    )


def _subjects() -> list[list[str]]:
    lines = Path(__file__).with_name("subjects.txt").read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def _with_subjects(seeds_of: list[np.ndarray], subjects: list[np.ndarray]) -> list[np.ndarray]:
    """The word vectors of each topic, and then of each subject that no topic covers.

    Where several topics cover a subject, as "mains" and "desserts" do food, each word goes to the nearest.
    """
    topics, uncovered = list(seeds_of), []
    for subject in subjects:
        similar = [seeds @ subject.T for seeds in seeds_of]
        covering = [topic for topic, pairs in enumerate(similar) if pairs.max(axis=1).mean() > _COVERED]
        if not covering:
            uncovered.append(subject)
            continue
        nearest = np.argmax([similar[topic].max(axis=0) for topic in covering], axis=0)
        for place, topic in enumerate(covering):
            topics[topic] = np.concatenate([topics[topic], subject[nearest == place]])
    return topics + uncovered


class Topics:
    """Gives each prediction the nearest of some topics, or `other`.

    A topic is a set of words: its name, its seeds, and the words of each common subject that those cover. The
    remaining subjects compete for `other`. An opinion is read by the words that say what happened, as the report's
    problems are, and one that has none is `other`. Nothing depends on the other texts, so neither does a row's topic.
    """

    def __init__(self, module: nn.Module, seeds: Mapping[str, Sequence[str] | str]) -> None:
        if not isinstance(seeds, Mapping) or not seeds:
            raise InputError('`topics=` needs names with seed words, as in {"price": ["cost", "value", "bill"]}.')
        self.names = list(seeds)
        listed = [[name, *([words] if isinstance(words, str) else words)] for name, words in seeds.items()]
        if not all(isinstance(word, str) for words in listed for word in words):
            raise InputError("In `topics=`, each name and seed word must be a string.")
        terms = [list(dict.fromkeys(map(_spelling, words))) for words in listed]
        self._seeds = {_singular(term): name for name, words in zip(self.names, terms, strict=True) for term in words}

        self._embed, tokens = _embeddings(module)
        seeds_of = [self._vectors(words) for words in terms]
        for name, vectors in zip(self.names, seeds_of, strict=True):
            if not vectors.any():
                notice(f"The model knows none of the words of the topic {name!r}, so it gets only those very words.")
        groups = _with_subjects(seeds_of, [self._vectors(words) for words in _subjects()])
        self._words, self._starts = np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])
        self._centres = unit(np.stack([words.sum(axis=0) for words in groups]))
        self._first_name = self._vectors(_FIRST_NAMES.split()).sum(axis=0)
        lexicon = self._vectors(sorted({t for t in tokens if t.isalpha() and t.islower() and len(t) > 2}))
        usual = lexicon @ self._first_name
        self._name_like = usual.mean() + _NAME_DEVIATIONS * usual.std()

    @torch.no_grad()
    def _vectors(self, phrases: Sequence[str]) -> np.ndarray:
        """Unit vectors; zeros for a phrase of unknown words."""
        # A tokenizer refuses half an emoji.
        vectors = self._embed([phrase.lower().encode(errors="replace").decode() for phrase in phrases])
        return unit(vectors.float().cpu().numpy())

    def seeded(self, aspect: str) -> str | None:
        """The topic that has this term, or its plural or singular, as its name or a seed word."""
        return self._seeds.get(_singular(_spelling(aspect)))

    def _mean(self, words: Sequence[tuple[Word, float]]) -> np.ndarray:
        """The unit mean of some words with their weights; zeros if there are none."""
        if not words:
            return np.zeros_like(self._first_name)
        return unit(np.array([weight for _, weight in words]) @ self._vectors([word.spelling for word, _ in words]))

    def _topic(self, text: str, found: Prediction, language: str) -> str:
        span = None if found.start is None or found.end is None else (found.start, found.end)
        if span and (topic := self.seeded(found.aspect)):
            return topic
        phrase = found.opinion and (found.opinion.start, found.opinion.end)
        # A word that the user gave as a seed says something, even if it is as vague as "time" or "app".
        words = [
            word._replace(kind=Kind.CONTENT) if _singular(word.spelling) in self._seeds else word
            for word in words_in(text, found.context, language)
        ]
        if not (weights := weighed(words, span, phrase)):
            return OTHER
        named, said = ([one for one in weights if one[0].overlaps(part)] for part in (span, phrase))
        sentence, opinion, target = self._mean(weights), self._mean(said), self._mean(named)
        if language == ENGLISH and _CAPITALISED.fullmatch(found.aspect) and target @ self._first_name > self._name_like:
            target = self._vectors([_PERSON])[0]
        else:
            target = unit(target + _HEAD_WORD * self._mean(named[-1:])) if named else opinion if said else sentence
        scores = (
            _TARGET_TO_WORD * np.maximum.reduceat(self._words @ target, self._starts)
            + _OPINION_TO_WORD * np.maximum.reduceat(self._words @ opinion, self._starts)
            + (self._centres @ (_TARGET_TO_CENTRE * target + _SENTENCE_TO_CENTRE * sentence)).clip(min=0)
        )
        topics, others = np.split(scores, [len(self.names)])
        return self.names[topics.argmax()] if topics.max() > (others - _MARGIN).max(initial=_FLOOR) else OTHER

    def place(self, text: str, predictions: Iterable[Prediction], language: str = ENGLISH) -> None:
        """Set the `group` of each of one text's predictions."""
        for found in predictions:
            found.group = self._topic(text, found, language)


_LAST: WeakKeyDictionary[nn.Module, tuple[object, Topics]] = WeakKeyDictionary()


def topics_for(module: nn.Module, seeds: Mapping[str, Sequence[str]]) -> Topics:
    """A model's last topics are kept, since they take half a second to build."""
    if (kept := _LAST.get(module)) is None or kept[0] != seeds:
        kept = _LAST[module] = deepcopy(seeds), Topics(module, seeds)
    return kept[1]


def _spelling(term: str) -> str:
    return " ".join(term.lower().replace("_", " ").split())


def _singular(term: str) -> str:
    return " ".join(map(stem, term.split()))
