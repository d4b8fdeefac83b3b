"""A name for a group of opinions: the phrase that many of them use, and that best says what they have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from aspectgraph.reviews.embeddings import unit
from aspectgraph.reviews.report.features import Features
from aspectgraph.reviews.report.reviews import Mention
from aspectgraph.reviews.words import ENGLISH, Kind, Word

_MOST_WORDS, _MOST_KEYS = 5, 3
_FITS, _IS_SUBJECT = 0.4, 0.55  # The shares of the members that must say a name, and have a subject.
_PHRASES_TRIED, _LEAST_FOR_A_BARE_NOUN = 12, 8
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
    """What "blocked my account" and "account was blocked" have in common. `columns` are its words in the features,
    and `main` those of them that are not weak."""

    columns: frozenset[int]
    is_negated: bool
    has_opener: bool
    has_verdict: bool
    has_product: bool
    main: frozenset[int]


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
    is_negated: bool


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


def _written(member: Member, words: Sequence[Word]) -> str:
    return " ".join(member.text[words[0].start : words[-1].end].lower().replace("’", "'").split())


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
            main = frozenset(features.columns[member.language, word.key] for word in run if word.kind is Kind.CONTENT)
            # "Banned for no reason" doesn't say that they were not banned.
            is_negated = Kind.NEGATION in kinds and not (len(run) > 2 and run[-2].spelling == "no")
            phrase = Phrase(columns, is_negated, has_opener, Kind.VERDICT in kinds, Kind.PRODUCT in kinds, main)
            uses[phrase].append(Use(features.reviews[member.row], _written(member, run), in_opinion, is_whole))
    return uses


def _wording(uses: Sequence[Use]) -> str:
    """The commonest way to write the phrase, with a liking for short ones and for what has happened, in -ed."""
    counts = Counter(use.written for use in uses)

    def liking(written: str) -> float:
        return counts[written] * (2 if re.search(r"ed\b", written) else 1) * 0.6 ** len(written.split())

    return max(sorted(counts), key=liking)


def _is_negated(member: Member) -> bool:
    return any(word.kind is Kind.NEGATION and word.overlaps(member.mention.opinion) for word in member.words)


def _candidates(members: Sequence[Member], features: Features) -> list[Name]:
    """The phrases that two reviews or more use, the best first."""
    centre = unit(features.of(np.array([member.row for member in members])).mean(axis=0))
    negated = np.mean([_is_negated(member) for member in members])
    scores = {}
    for phrase, uses in _uses(members, features).items():
        whole = [use for use in uses if use.is_whole]
        reviews = len({use.review for use in whole})
        if reviews < 2 or len(whole) < 0.4 * len(uses):
            continue
        text, in_opinion = _wording(whole), np.mean([use.in_opinion for use in whole])
        nearness = max(float(unit(features.vectors[sorted(phrase.columns)].sum(axis=0)) @ centre), 0.2)
        score = (reviews - 1) ** 0.35 * nearness**2 * (0.35 + in_opinion)
        score *= 0.25 if " " not in text else 0.9 ** max(len(text.split()) - 3, 0)
        score *= 1.2**phrase.has_opener * 0.7**phrase.has_verdict * 0.5**phrase.has_product
        # "Can't cancel" must not name a group in which most say that a driver cancelled.
        score *= 0.4 + 1.6 * negated if phrase.is_negated else 1
        scores[Name(text, phrase.main or phrase.columns, bool(in_opinion >= 0.5), phrase.is_negated)] = score
    return sorted(scores, key=lambda name: (-scores[name], name.text))


def _saying(name: Name, members: Sequence[Member], features: Features) -> np.ndarray:
    """Whether each member has all the name's words, or words like them, and its negation if it has one."""
    has_words = (features.weights[[member.row for member in members]] @ features.like(name.columns) > 0).all(axis=1)
    return has_words & np.array([_is_negated(member) or not name.is_negated for member in members])


def _faults(subject: Name, members: Sequence[Member], features: Features) -> list[str]:
    """The commonest short opinion phrases that say something more than the subject does."""
    like_subject = np.asarray(features.like(subject.columns).any(axis=1))
    language = list(features.columns)[min(subject.columns)][0]
    uses = defaultdict(list)
    for member in (member for member in members if member.language == language):
        said = [word for word in member.words if word.overlaps(member.mention.opinion)]
        columns = [features.columns.get((member.language, word.key)) for word in said if word.counts]
        new = frozenset(column for column in columns if column is not None and not like_subject[column])
        kept = [word for word in said if word.counts or word.kind is Kind.NEGATION or word.spelling in _OPENERS]
        if new and len(new) == len(columns) and len((written := _written(member, kept)).split()) <= _MOST_KEYS:
            uses[new, _is_negated(member)].append(Use(features.reviews[member.row], written, True, True))
    faults: dict[frozenset[int], str] = {}
    counts = {key: len({use.review for use in own}) for key, own in uses.items()}
    for key in sorted(uses, key=lambda key: (-counts[key], _wording(uses[key]))):
        if counts[key] >= 2 and (text := _wording(uses[key]))[:5] != subject.text[:5]:  # No "censorship: censored".
            faults.setdefault(key[0], text)
    return list(faults.values())[:2]


def name_of(members: Sequence[Member], features: Features) -> Name | None:
    """A name that is true of most members; `None` for a loose group, which has none.

    That is the best phrase if enough of them say it ("keeps crashing"). Failing that, it is their subject with its
    commonest faults ("breakfast: pricey, limited"), or two phrases ("too small, poor quality").
    """
    ranked = _candidates(members, features)
    candidates = ranked[:_PHRASES_TRIED] + [name for name in ranked[_PHRASES_TRIED:] if " " not in name.text][:3]
    says = {name: _saying(name, members, features) for name in candidates}
    fitting = [name for name in candidates if says[name].mean() >= _FITS]
    if fitting and fitting[0] == candidates[0] and fitting[0].is_opinion:
        return fitting[0]
    subject = next((name for name in fitting if not name.is_opinion and says[name].mean() >= _IS_SUBJECT), None)
    if subject and (faults := _faults(subject, members, features)):
        return subject._replace(text=f"{subject.text}: {', '.join(faults)}")
    if opinion := next((name for name in fitting if name.is_opinion and " " in name.text), None):
        return opinion
    if subject:
        return subject if len(members) >= _LEAST_FOR_A_BARE_NOUN else None
    for first, second in combinations([name for name in candidates if " " in name.text][:4], 2):
        has_word = features.weights[[member.row for member in members]] @ features.like(first.columns | second.columns)
        if not first.columns & second.columns and (has_word > 0).any(axis=1).mean() >= _FITS:
            return first._replace(text=f"{first.text}, {second.text}", columns=first.columns | second.columns)
    return None
