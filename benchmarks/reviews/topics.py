"""How often `--topics` gives a target its labelled category, on four public datasets.

python benchmarks/reviews/topics.py [--model DIR] [--splits train,val]
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from torch import nn

import aspectgraph
from aspectgraph.datasets.catalog import load_split
from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.reviews.topics import OTHER, Topics

# A topic is the part of a category before a "#" or a space.
# Its seeds are its three commonest targets in the training split,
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
    # These two chose none of the method's numbers. Their seeds are the commonest targets, names and slips included.
    "oats-hotels": {
        "HOTEL": ["resort", "lobby", "stay"],
        "ROOMS": ["bathroom", "suite", "bedroom"],
        "SERVICE": ["staff", "concierge", "front desk"],
        "LOCATION": ["located", "victoria 4", "doorman"],
        "FOOD_DRINKS": ["breakfast", "food", "dinner"],
        "FACILITIES": ["pool", "restaurant", "bar"],
        "ROOM_AMENITIES": ["beds", "shower", "amenities"],
    },
    "roast-phones": {
        "phone": ["mobile", "performance", "device"],
        "camera": ["picture", "video", "camara"],
        "battery": ["charging", "charger", "charge"],
        "hardware": ["sound", "speaker", "fingerprint sensor"],
        "display": ["screen", "touch", "refresh rate"],
        "software": ["ui", "apps", "miui"],
        "company": ["samsung", "redmi", "nokia"],
        "cpu": ["processor", "a15 bionic", "processer"],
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
                yield text, found, re.split("[# ]", said.category)[0]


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
        labelled = [case for case in cases(given.root, name, given.splits.split(",")) if case[2] in seeds]
        print(f"{name}\n{score(module, seeds, labelled)}")


if __name__ == "__main__":
    main()
