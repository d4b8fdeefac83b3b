"""How often `--topics` gives a target its labelled category, on MEMD's hotels and restaurants.

python benchmarks/topics.py [--model DIR] [--splits train,val]
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from torch import nn

import aspectgraph
from aspectgraph.datasets.catalog import load_split
from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.inference.topics import OTHER, Topics

# A topic is the part of a category before its "#". Its seeds are its three commonest targets in the training split,
# apart from names, pronouns, variants of an earlier seed, and words that another topic has more often.
# The restaurants' Location has only two such, and borrows the hotels' third.
SEEDS = {
    "memd-hotel": {
        "Hotel": ["place", "apartment", "home"],
        "Location": ["location", "neighborhood", "view"],
        "Service": ["host", "communication", "check-in"],
        "Rooms": ["room", "bed", "bathroom"],
        "Room_Amenities": ["amenities", "stairs", "rooftop"],
        "Facilities": ["parking", "wifi", "facilities"],
        "Food_Drinks": ["breakfast", "coffee", "snacks"],
    },
    "memd-restaurant": {
        "Food": ["food", "menu", "chicken"],
        "Service": ["service", "staff", "server"],
        "Restaurant": ["place", "restaurant", "spot"],
        "Ambience": ["atmosphere", "decor", "ambience"],
        "Drinks": ["coffee", "drinks", "beer"],
        "Location": ["location", "view", "neighborhood"],
    },
}
Case = tuple[str, Prediction, str]


def cases(root: Path, name: str, splits: Sequence[str]) -> Iterator[Case]:
    """Each labelled opinion, as a text, a prediction with the labelled spans, and the right topic."""
    for example in (example for split in splits for example in load_split(root, name, split)):
        text = example.text
        for aspect in example.aspects:
            start, end = aspect.span or (None, None)
            for said in aspect.opinions:
                found = Prediction(
                    text[start:end] if aspect.span else "NULL", start, end, "", 1, {}, [], (0, len(text))
                )
                found.opinion = Evidence(text[slice(*said.span)], *said.span, 1) if said.span else None
                yield text, found, said.category.partition("#")[0]


def share(topics: Topics, some: Sequence[Case], wanted: str | None = None) -> float:
    for text, found, _ in some:
        topics.place(text, [found])
    return sum(found.group == (wanted or right) for _, found, right in some) / len(some)


def score(module: nn.Module, seeds: dict[str, list[str]], labelled: list[Case]) -> str:
    topics = Topics(module, seeds)
    implicit = [case for case in labelled if case[1].start is None]
    named = [case for case in labelled if case[1].start is not None and not topics.seeded(case[1].aspect)]
    by_topic = {name: some for name in seeds if (some := [case for case in named if case[2] == name])}
    without = {name: Topics(module, {k: v for k, v in seeds.items() if k != name}) for name in by_topic}
    figures = {
        f"targets that are no seed ({len(named):,})": share(topics, named),
        "  the same, as a mean over the topics": sum(share(topics, some) for some in by_topic.values()) / len(by_topic),
        "  always guessing the commonest topic": max(Counter(case[2] for case in named).values()) / len(named),
        "  `other` once their topic is left out, as a mean over the topics": (
            sum(share(without[name], some, OTHER) for name, some in by_topic.items()) / len(by_topic)
        ),
        f"opinions that name no aspect ({len(implicit):,})": share(topics, implicit),
    }
    return "\n".join(f"  {value:6.1%}  {name}" for name, value in figures.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--splits", default="test")
    parser.add_argument("--root", type=Path, default=Path("data"), help="Where downloads go.")
    given = parser.parse_args()
    module = aspectgraph.load(given.model, device="cpu").module
    for name, seeds in SEEDS.items():
        print(f"{name}\n{score(module, seeds, list(cases(given.root, name, given.splits.split(','))))}")


if __name__ == "__main__":
    main()
