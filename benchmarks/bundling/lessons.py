"""All that the student learns from: `distill`'s own stages, and then the sentences made by rule."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import aspectgraph
from aspectgraph.datasets.corpus import with_parses
from aspectgraph.datasets.splits import apart_from, sentence_hash
from aspectgraph.environment import cache_root
from aspectgraph.graphs.examples import Example
from aspectgraph.pipeline.folder import fingerprint
from aspectgraph.storage import atomic_file
from aspectgraph.training.data import Loader, TrainingData, training_data
from aspectgraph.training.distillation import student_run
from aspectgraph.training.run import Run
from aspectgraph.training.teaching import taught
from bundling import reviews
from bundling.variations import Variations, joined, other_nouns

BENCHMARKS = ["rest14", "laptop14", "rest16", "mams"]
PRODUCTS = ["dmaste-electronics", "dmaste-home", "dmaste-beauty"]
# Nothing of these is trained, selected or calibrated on.
UNSEEN = ["dmaste-toy", "dmaste-grocery"]
# Rest16 and MAMS mark terms by other rules than these do.
TAGGER_DATA = ["rest14", "laptop14"]


def _balanced(examples: Iterable[Example]) -> list[Example]:
    """DMASTE is 78% positive, so of the reviews that only praise, one in four stays."""
    return [e for e in examples if {a.label for a in e.aspects} != {"positive"} or sentence_hash(e.text) % 4 == 0]


def student(loader: Loader, teacher: Path, held: set[str], settings: dict[str, Any]) -> Run:
    """The student's run. No text in it has a sentence whose key is `held`."""
    folder, rng, model = cache_root() / "bundled", Random(0), aspectgraph.load(teacher)
    identity = fingerprint(teacher)

    def parsed(examples: Iterable[Example]) -> list[Example]:
        return with_parses(apart_from(examples, held), loader.parser, folder / "parses")

    def asked(examples: Iterable[Example]) -> list[Example]:
        return taught(model, identity, parsed(examples))

    sentences = reviews.review_sentences(loader, held)
    with atomic_file(file := folder / "reviews.txt") as temporary:
        temporary.write_text("\n".join(sentences["restaurants"] + sentences["electronics"]), encoding="utf-8")
    run = student_run(BENCHMARKS, teacher, [file], 1, 0, "auto", None, settings)
    fit, products = apart_from(run.data.fit, held), training_data(loader, PRODUCTS)

    restaurants, laptops = (apart_from(loader.parsed(name, "fit"), held) for name in ("rest14", "laptop14"))
    others = parsed(Example(text) for name in ("home", "pets") for text in sentences[name])
    tagged = {example.text: example for example in fit}
    electronics = [tagged.get(e.text, e) for e in parsed(map(Example, sentences["electronics"]))]
    vary = Variations(fit + products.fit + others, rng)
    fit += asked(other_nouns(laptops + electronics + others, rng))
    fit += asked(vary.edited([e for e in laptops * 3 + restaurants if len(e.text.split()) <= 25]))
    fit += asked(vary.fragments(laptops + restaurants + products.fit, 6000))
    fit += parsed(joined(fit, model.labels, 8000, rng))
    fit += _balanced(apart_from(products.fit, held))

    credits = {name: run.data.credits[name] for name in BENCHMARKS} | products.credits | reviews.CREDITS
    spans = training_data(loader, TAGGER_DATA)
    return replace(
        run,
        data=TrainingData(fit, run.data.val + products.val, credits, model.labels),
        tagger_data=replace(spans, fit=apart_from(spans.fit, held)),
    )
