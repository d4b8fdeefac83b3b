"""Train the models that ship in aspectgraph/bundled, score them, and write their card.

A stopped run goes on when it is started again. The weights stay in git's history, so commit them rarely.
"""

import argparse

from bundling.card import write_card
from bundling.corpus import OATS, Corpus
from bundling.multilingual import train_multilingual
from bundling.stages import ON_CPU, ON_GPU, fit_english, new_model, save_if_better, stored_model
from bundling.teacher import taught
from bundling.validation import Validation

from aspectgraph.devices import choose_device
from aspectgraph.environment import keep_freed_memory
from aspectgraph.pipeline.hub import BUNDLED_MODELS

# The teacher is not asked about text that was made by rule, whose labels are sure, nor about what is seldom seen.
_UNASKED = ("written", "joined", *OATS, "aste-rest14", "aste-laptop14")


def train_english() -> None:
    corpus, on_gpu = Corpus(), choose_device().type == "cuda"
    labelled, validation = corpus.labelled(), Validation(corpus)
    if on_gpu:
        teacher = fit_english("teacher", new_model("teacher"), labelled, validation, *ON_GPU["teacher"])
    else:
        teacher = stored_model("bundled")
    sources = labelled | corpus.unlabelled(9000 if on_gpu else 2500)
    sources |= {name: taught(teacher, name, own) for name, own in sources.items() if name not in _UNASKED}
    start, plans = (new_model, ON_GPU) if on_gpu else (stored_model, ON_CPU)
    models = {name: fit_english(name, start(name), sources, validation, *plans[name]) for name in BUNDLED_MODELS}
    for name, model in models.items():  # Only now, so that a run that is resumed has the same teacher.
        save_if_better(name, model, validation)


def main() -> None:
    trainers = {"english": train_english, "multilingual": train_multilingual}
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--only", choices=trainers, help="Make only the two English models, or only the third.")
    flags.add_argument("--card-only", action="store_true", help="Score the stored models, and train nothing.")
    given = flags.parse_args()
    keep_freed_memory()
    groups = [given.only] if given.only else list(trainers)
    for group in () if given.card_only else groups:
        trainers[group]()
    print(write_card(groups))


if __name__ == "__main__":
    main()
