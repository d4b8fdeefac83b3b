"""`report --answers`: what the page counts, as a table in which an analyst can rename a problem or move a row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from aspectgraph.reviews.inputs import Input
from aspectgraph.reviews.report.reading import Part
from aspectgraph.reviews.report.reviews import GENERAL, Mask, Review, mentions_by_part
from aspectgraph.reviews.topics import OTHER
from aspectgraph.tables.answers import our_names
from aspectgraph.tables.writers import Output


def with_tidy_groups(reviews: Sequence[Review], mask: Mask) -> list[Review]:
    """Groups that a person typed are one if they differ only in case or spacing, and `other` is no group."""
    counts = Counter(mention.group for review in reviews for mention in review.mentions)
    spellings: dict[str, str | None] = {OTHER: None, GENERAL.casefold(): None}
    tidy: dict[str | None, str | None] = {}
    for group in sorted(filter(None, counts), key=lambda group: (-counts[group], group)):
        name = " ".join(group.split())
        tidy[group] = spellings.setdefault(name.casefold(), mask(name))
    return [
        review._replace(mentions=[one._replace(group=tidy[one.group]) if one.group else one for one in review.mentions])
        for review in reviews
    ]


def groups_by_part(parts: Sequence[Part], owned: Sequence[Sequence[int]], reviews: Sequence[Review]) -> list[list[str]]:
    """The `group` of each mention of each part. `owned` has the positions of each review's parts."""
    groups: list[list[str]] = [[] for _ in parts]
    for review, own in zip(reviews, owned, strict=True):
        found = {one.identity(): one.group for one in review.mentions if one.group != GENERAL}
        for place, mentions in zip(own, mentions_by_part([parts[i].review for i in own]), strict=True):
            groups[place] = [found.get(mention.identity()) or OTHER for mention in mentions]
    return groups


def regrouped(data: Input, groups: Sequence[Sequence[str]]) -> Output:
    """A file of answers as it came, with the groups in its `group` column, which is added if it has none."""
    has_groups = "group" in (names := our_names(data.files[0].table))
    at = names.index("group") if has_groups else len(data.columns)

    def rows() -> Iterator[list[Any]]:
        for row, own in zip(data.rows(), groups, strict=True):
            yield [*row.cells[:at], own[0] if own else None, *row.cells[at + 1 :]]

    return Output([*data.columns[:at], "group", *data.columns[at + 1 :]], rows(), {}, data.types[:at])
