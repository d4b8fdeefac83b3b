"""A name for a group of opinions: the phrase that many of them use, and that best says what they have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aspectgraph.reviews.embeddings import unit
from aspectgraph.reviews.report.features import Features
from aspectgraph.reviews.report.reviews import Mention
from aspectgraph.reviews.words import ENGLISH, Kind, Word

_MOST_WORDS, _MOST_KEYS = 5, 3
_SECOND_PHRASE_UNDER, _LONGEST_NAME, _LEAST_FOR_A_BARE_NOUN = 0.4, 44, 12
_OPENERS = frozenset(["too", "keep", "keeps", "kept"])
_PARTICLES, _TAKE_IN = frozenset(["out", "up", "down", "off", "back"]), frozenset(["log", "sign", "check", "lock"])
_NEW_CLAUSE = frozenset("and but or because so when which if then while as i we they he she that".split())  # noqa: SIM905
# The verdicts that a name may have. Others are rude, or mean little out of their sentence.
_VERDICTS = {
    "negative": ("poor", "bad", "terrible", "horrible", "awful", "useless", "disappointing"),
    "positive": ("good", "great", "excellent", "nice", "lovely", "amazing", "fantastic", "wonderful", "perfect"),
}


class Member(NamedTuple):
    """An opinion of the group, with its row in the features and the words of its sentence."""

    row: int
    text: str
    language: str
    mention: Mention
    words: list[Word]


class Phrase(NamedTuple):
    """What "blocked my account" and "account was blocked" have in common. `columns` are its words in the features."""

    columns: frozenset[int]
    is_negated: bool
    has_opener: bool
    has_verdict: bool
    has_product: bool


class Use(NamedTuple):
    """One use of a phrase. It is not whole if it cuts a compound, as "poor customer" cuts "poor customer service"."""

    review: int
    written: str
    in_opinion: bool
    is_whole: bool


class Name(NamedTuple):
    """`is_opinion` if it is mostly part of the model's opinion phrases, as "keeps crashing" is and "website" is not."""

    text: str
    columns: frozenset[int]
    is_opinion: bool


def _completes(word: Word, following: Word, language: str) -> bool:
    """Whether a small word belongs to the one before it, as in "logged out" or "funktioniert nicht"."""
    if language != ENGLISH:
        return following.kind is Kind.NEGATION
    return following.spelling in _PARTICLES or (following.spelling in ("in", "into") and word.key in _TAKE_IN)


def _runs(member: Member) -> Iterator[tuple[list[Word], bool]]:
    """The runs of words that could be a name, each with whether it is whole."""
    text, words, is_english = member.text, member.words, member.language == ENGLISH
    joined = [i > 0 and text[words[i - 1].end : word.start] in (" ", "-") for i, word in enumerate(words)] + [False]
    for first, opener in enumerate(words):
        if opener.spelling == "without" or (opener.kind is Kind.FILLER and opener.spelling not in _OPENERS):
            continue
        # Without the "not" just before or after it, a phrase would say the opposite.
        before = words[first - 1 - joined[first - 1] : first] if joined[first] else []
        if opener.overlaps(member.mention.opinion) and opener.kind is not Kind.NEGATION:
            before = before + [word for word in words[:first] if word.overlaps(member.mention.opinion)]
        is_cut = any(word.kind is Kind.NEGATION for word in before)
        for last in range(first, min(first + (1 if is_cut else _MOST_WORDS), len(words))):
            word, run = words[last], words[first : last + 1]
            if (last > first and not joined[last]) or (is_english and word.spelling in _NEW_CLAUSE):
                break
            if word.kind is Kind.VERDICT and is_english:
                is_said_of = last > first and words[last - 1].spelling in ("is", "are", "was", "were")
                if word.spelling not in _VERDICTS.get(member.mention.label, ()) or not (last == first or is_said_of):
                    break
            following = words[last + 1] if joined[last + 1] else None
            if word.kind not in (Kind.FILLER, Kind.NEGATION):
                yield run, not (following and (following.counts or _completes(word, following, member.language)))
            elif last > first and words[last - 1].counts and _completes(words[last - 1], word, member.language):
                yield run, True


def _uses(members: Sequence[Member], features: Features) -> dict[Phrase, list[Use]]:
    uses = defaultdict(list)
    for member in members:
        for run, is_whole in _runs(member):
            columns = frozenset(features.columns.get((member.language, word.key), -1) for word in run if word.counts)
            if not 0 < len(columns) <= _MOST_KEYS or -1 in columns:
                continue
            kinds = {word.kind for word in run}
            if kinds <= {Kind.WEAK, Kind.FILLER}:
                continue
            has_opener = run[0].spelling in _OPENERS
            in_opinion = any(word.overlaps(member.mention.opinion) for word in run if word.kind is not Kind.FILLER)
            written = member.text[run[0].start : run[-1].end].lower().replace("’", "'")
            phrase = Phrase(columns, Kind.NEGATION in kinds, has_opener, Kind.VERDICT in kinds, Kind.PRODUCT in kinds)
            uses[phrase].append(Use(features.reviews[member.row], written, in_opinion, is_whole))
    return uses


def _wording(uses: Sequence[Use]) -> str:
    """The commonest way to write the phrase, with a liking for short ones and for what has happened, in -ed."""
    counts = Counter(use.written for use in uses)

    def liking(written: str) -> float:
        return counts[written] * (2 if re.search(r"ed\b", written) else 1) * 0.6 ** len(written.split())

    return max(sorted(counts), key=liking)


def _is_negated(member: Member) -> bool:
    return any(word.kind is Kind.NEGATION and word.overlaps(member.mention.opinion) for word in member.words)


def _candidates(members: Sequence[Member], features: Features, least: int) -> list[Name]:
    """The phrases that `least` reviews or more use, the best first."""
    centre = unit(features.of(np.array([member.row for member in members])).mean(axis=0))
    negated = np.mean([_is_negated(member) for member in members])
    scores = {}
    for phrase, uses in _uses(members, features).items():
        whole = [use for use in uses if use.is_whole]
        reviews = len({use.review for use in whole})
        if reviews < least or len(whole) < 0.4 * len(uses):
            continue
        text, in_opinion = _wording(whole), np.mean([use.in_opinion for use in whole])
        nearness = max(float(unit(features.vectors[sorted(phrase.columns)].sum(axis=0)) @ centre), 0.2)
        score = (reviews - 1) ** 0.35 * nearness**2 * (0.35 + in_opinion)
        score *= 0.25 if " " not in text else 0.9 ** max(len(text.split()) - 3, 0)
        score *= 1.2**phrase.has_opener * 0.7**phrase.has_verdict * 0.5**phrase.has_product
        # "Can't cancel" must not name a group in which most say that a driver cancelled.
        score *= 0.4 + 1.6 * negated if phrase.is_negated else 1
        scores[Name(text, phrase.columns, bool(in_opinion >= 0.5))] = score
    return sorted(scores, key=lambda name: (-scores[name], name.text))


def name_of(members: Sequence[Member], features: Features) -> Name | None:
    """`None` for a loose group: one in which no two reviews share a phrase, or a small one that shares only a noun.

    A second phrase follows the best one if that leaves most members out ("no showers, no toilets"), or names a thing
    and says nothing of it ("website: doesn't work").
    """
    if not (candidates := _candidates(members, features, 2)):
        return None
    first, joint, others = candidates[0], ": ", members
    if first.is_opinion:
        says_it = (features.weights[[member.row for member in members]] @ features.like(first.columns) > 0).all(axis=1)
        if says_it.mean() >= _SECOND_PHRASE_UNDER:
            return first
        joint, others = ", ", [one for one, said in zip(members, says_it, strict=True) if not said]
    like_first = np.asarray(features.like(first.columns).any(axis=1))
    for second in _candidates(others, features, max(3, len(members) // 20)):
        is_new = not like_first[sorted(second.columns)].all()
        if second.is_opinion and is_new and " " in second.text and len(first.text + second.text) <= _LONGEST_NAME:
            if first.text in second.text:
                return second
            return Name(f"{first.text}{joint}{second.text}", first.columns | second.columns, True)
    return first if first.is_opinion or len(members) >= _LEAST_FOR_A_BARE_NOUN else None
