"""Grouping a file's complaints by what went wrong, and its praise by what went well."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from aspectgraph.reviews.embeddings import Embed, bundled_embeddings, unit
from aspectgraph.reviews.report.features import Features, Opinion
from aspectgraph.reviews.report.names import Member, Name, name_of
from aspectgraph.reviews.report.reviews import GENERAL, Mention, Review
from aspectgraph.reviews.report.wording import Wording
from aspectgraph.reviews.words import weighed

LEAST_REVIEWS = 30  # With fewer that say what happened, a side is not grouped.
# The groups are found in a sample, and then every opinion is placed, so the time grows linearly.
_SAMPLE, _BLOCK, _MEMBERS_READ = 4000, 10_000, 300
# The numbers were chosen on the data that `benchmarks/reviews/problems.py` leaves for that. These four are cosines.
_SAME_START, _SAME_CENTRE, _MEMBER, _MEMBER_WITHOUT_THE_NAME = 0.25, 0.5, 0.38, 0.6
_ROUNDS, _SHARPNESS = 6, 1.25
_SMALLEST, _SMALLEST_SHARE = 4, 0.003
_NONE = -1
# The group of each of some opinions, by the number of its review and its mention.
Groups = dict[tuple[int, Mention], str]


def _linked(vectors: np.ndarray, similarity: float) -> np.ndarray:
    """Average-linkage clustering, which needs neither a number of groups nor a random start."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), int)
    distances = squareform((1 - vectors @ vectors.T).clip(min=0), checks=False)
    return fcluster(linkage(distances, "average"), 1 - similarity, "distance")


def _nearest(similarities: np.ndarray) -> np.ndarray:
    return np.where(similarities.max(axis=1) >= _MEMBER, similarities.argmax(axis=1), _NONE)


def _large_groups(features: Features, rows: np.ndarray, groups: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each group that has enough reviews."""
    least = max(_SMALLEST, _SMALLEST_SHARE * len(rows))
    members = {int(group): rows[groups == group] for group in np.unique(groups[groups != _NONE])}
    return {group: own for group, own in members.items() if len(np.unique(features.reviews[own])) >= least}


def _centres(features: Features, groups: Sequence[np.ndarray]) -> np.ndarray:
    """The power favours a group's main words. A plain mean drifts towards whatever all the reviews say."""
    means = np.stack([features.weights[rows].mean(axis=0) for rows in groups])
    return unit(means**_SHARPNESS @ features.vectors)


def _tight_groups(features: Features, rows: np.ndarray) -> list[np.ndarray]:
    """As in k-means, but groups with like centres merge, and an opinion that is near no centre stays out."""
    vectors = features.of(rows)
    groups = list(_large_groups(features, rows, _linked(vectors, _SAME_START)).values())
    for _ in range(_ROUNDS):
        if not groups:
            break
        same = _linked(_centres(features, groups), _SAME_CENTRE)
        merged = [np.concatenate([groups[i] for i in np.flatnonzero(same == one)]) for one in np.unique(same)]
        groups = list(_large_groups(features, rows, _nearest(vectors @ _centres(features, merged).T)).values())
    return groups


def _placed(features: Features, groups: Sequence[np.ndarray], names: Sequence[Name]) -> np.ndarray:
    """Each opinion's group. It must be very near the centre, or near it and have a word like one of the name's."""
    centres, count = _centres(features, groups), len(features.reviews)
    like_name = np.stack([features.like(name.columns).any(axis=1) for name in names], axis=1)
    placed = []
    for rows in np.array_split(np.arange(count), count // _BLOCK + 1):
        similarities = features.of(rows) @ centres.T
        fits = (features.weights[rows] @ like_name > 0) | (similarities >= _MEMBER_WITHOUT_THE_NAME)
        placed.append(_nearest(similarities * fits))
    return np.concatenate(placed)


def _ungrouped(reviews: Sequence[Review], label: str) -> list[tuple[int, Mention]]:
    return [
        (number, mention)
        for number, review in enumerate(reviews)
        for mention in sorted(review.mentions, key=Mention.identity)
        if mention.label == label and mention.group is None
    ]


def _opinions(reviews: Sequence[Review], wording: Wording, label: str) -> Iterator[Opinion]:
    """The words of a large file would fill the memory, so they are read anew each time."""
    for number, mention in _ungrouped(reviews, label):
        words = weighed(wording.words(reviews[number], mention), mention.aspect, mention.opinion)
        yield Opinion(number, wording.language(reviews[number]), mention, words)


def _general(reviews: Sequence[Review], wording: Wording, label: str) -> Groups:
    return {(one.review, one.mention): GENERAL for one in _opinions(reviews, wording, label) if not one.words}


def _problems(reviews: Sequence[Review], wording: Wording, embed: Embed, label: str, min_confidence: float) -> Groups:
    """The sure opinions make the groups, and the unsure ones are then placed too."""
    said = _ungrouped(reviews, label)
    sure = np.flatnonzero([mention.confidence >= min_confidence for _, mention in said])
    if len({said[row][0] for row in sure}) < LEAST_REVIEWS:
        return {}
    features, sample = Features(_opinions(reviews, wording, label), embed), sure[:_SAMPLE]

    def member(row: int) -> Member:
        review, mention = reviews[said[row][0]], said[row][1]
        return Member(row, review.text, wording.language(review), mention, wording.words(review, mention))

    groups, names = [], []
    for rows in _tight_groups(features, sample):
        if name := name_of(list(map(member, rows[:_MEMBERS_READ])), features):
            groups.append(rows)
            names.append(name)
    if not groups:
        return {}
    placed = _placed(features, groups, names)
    large = _large_groups(features, sample, placed[sample])
    return {one: names[group].text for one, group in zip(said, placed.tolist(), strict=True) if group in large}


def _shuffled(review: Review) -> tuple[object, ...]:
    """An order that is as if random, and owes nothing to the order of the file's rows."""
    return zlib.crc32(review.text.encode(errors="replace")), review.text, sorted(map(Mention.identity, review.mentions))


def _with_groups(reviews: Sequence[Review], groups: Groups) -> list[Review]:
    def with_group(number: int, mention: Mention) -> Mention:
        return mention._replace(group=groups[number, mention]) if (number, mention) in groups else mention

    return [
        review._replace(mentions=[with_group(number, mention) for mention in review.mentions])
        for number, review in enumerate(reviews)
    ]


def grouped(reviews: Sequence[Review], sides: Sequence[str], min_confidence: float, *, find: bool) -> list[Review]:
    """The reviews, in which the bare verdicts have the group `GENERAL`. With `find`, the other opinions get problems.

    An opinion that has a group keeps it, and one that fits none keeps `None`. `sides` are the labels to group.
    """
    order = sorted((i for i, review in enumerate(reviews) if review.mentions), key=lambda i: _shuffled(reviews[i]))
    shuffled = [reviews[i] for i in order]
    wording = Wording(shuffled)
    embed = bundled_embeddings(wording.languages) if find else None
    for label in sides:
        shuffled = _with_groups(shuffled, _general(shuffled, wording, label))
        if embed:
            shuffled = _with_groups(shuffled, _problems(shuffled, wording, embed, label, min_confidence))
    changed = dict(zip(order, shuffled, strict=True))
    return [changed.get(i, review) for i, review in enumerate(reviews)]
