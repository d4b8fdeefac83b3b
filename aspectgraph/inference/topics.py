"""Placing aspects under the user's topics, by the model's own word embeddings."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.errors import InputError, ModelError
from aspectgraph.graphs.parsers.inflecting import stem
from aspectgraph.graphs.vocabulary import Index
from aspectgraph.inference.predictions import Prediction
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.encoders.pieces import PieceEncoder
from aspectgraph.models.encoders.recurrent import GRUEncoder
from aspectgraph.models.encoders.transformer import TransformerEncoder
from aspectgraph.progress import notice

OTHER = "other"
# The numbers were chosen on MEMD's training and validation splits; `benchmarks/topics.py` scores them.
_HEAD, _OPINION = 0.5, 0.25
_NEIGHBOURS, _ROUNDS = 30, 2
_FLOOR, _COVERED, _MARGIN = 0.05, 0.5, 0.12
# Nearness alone hardly tells what fits no topic. So common subjects that no topic covers compete, for `other`.
_RIVALS = (
    "price cost money, delivery shipping package, staff service manager host, food meal chicken, drinks wine coffee, "
    "room bed bathroom, location neighborhood street, parking car traffic, atmosphere music decor, clean dirty smell, "
    "size fit length, fabric material plastic, color design style, battery charger power, screen keyboard camera, "
    "software app website, internet wifi signal, story characters author, refund warranty return, wait queue minutes"
)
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


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


class Topics:
    """Gives each prediction the nearest of some topics, or `other`.

    A topic is the mean of its name and seed words, widened by the model's words that lie nearest to them. An aspect
    is read with its opinion and its sentence. Nothing depends on the other texts, so neither does a row's topic.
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
        lexicon = self._vectors(sorted({t for t in tokens if t.isalpha() and t.islower() and len(t) > 2}))
        self._topics = self._widened(terms, lexicon)
        for name, topic in zip(self.names, self._topics, strict=True):
            if not topic.any():
                notice(f"The model knows none of the words of the topic {name!r}, so it gets only those very words.")
        unnamed = [words for words in map(str.split, _RIVALS.split(",")) if not any(map(self.seeded, words))]
        rivals = self._widened(unnamed, lexicon) if unnamed else self._topics[:0]
        self._rivals = rivals[(rivals @ self._topics.T).max(axis=1) < _COVERED]
        self._first_name = self._vectors(_FIRST_NAMES.split()).sum(axis=0)
        usual = lexicon @ self._first_name
        self._name_like = usual.mean() + _NAME_DEVIATIONS * usual.std()

    @torch.no_grad()
    def _vectors(self, phrases: Sequence[str]) -> np.ndarray:
        """Unit vectors; zeros for a phrase of unknown words."""
        # A tokenizer refuses half an emoji.
        vectors = self._embed([phrase.lower().encode(errors="replace").decode() for phrase in phrases])
        return _unit(vectors.float().cpu().numpy())

    def _widened(self, groups: list[list[str]], lexicon: np.ndarray) -> np.ndarray:
        centres = _unit(np.stack([self._vectors(words).sum(axis=0) for words in groups]))
        for _ in range(_ROUNDS):
            similar = lexicon @ centres.T
            # A word widens only the group that it is nearest to.
            claimed = np.where(similar == similar.max(axis=1, keepdims=True), similar, 0)
            nearest = np.argsort(-claimed, axis=0, kind="stable")[:_NEIGHBOURS]
            kept = np.take_along_axis(claimed, nearest, axis=0) > 0
            centres = _unit(centres + _unit((lexicon[nearest] * kept[..., None]).sum(axis=0)))
        return centres

    def seeded(self, aspect: str) -> str | None:
        """The topic that has this term, or its plural or singular, as its name or a seed word."""
        return self._seeds.get(_singular(_spelling(aspect)))

    def _topic(self, text: str, found: Prediction) -> str:
        aspect = "" if found.start is None else found.aspect
        if aspect and (topic := self.seeded(aspect)):
            return topic
        opinion = found.opinion.text if found.opinion else ""
        phrases = [aspect, "".join(aspect.split()[-1:]), _PERSON, opinion, text[slice(*found.context)]]
        whole, head, person, said, sentence = self._vectors(phrases)
        is_name = _CAPITALISED.fullmatch(aspect) and whole @ self._first_name > self._name_like
        meaning = _unit((person if is_name else _unit(whole + _HEAD * head)) + _OPINION * said + sentence)
        scores = self._topics @ meaning
        least = (self._rivals @ meaning - _MARGIN).max(initial=_FLOOR)
        return self.names[scores.argmax()] if scores.max() > least else OTHER

    def place(self, text: str, predictions: Iterable[Prediction]) -> None:
        """Set the `group` of each of one text's predictions."""
        for found in predictions:
            found.group = self._topic(text, found)


def _spelling(term: str) -> str:
    return " ".join(term.lower().replace("_", " ").split())


def _singular(term: str) -> str:
    return " ".join(map(stem, term.split()))
