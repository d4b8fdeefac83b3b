"""Train the two models that ship in aspectgraph/bundled, score them, and write their card.

A stopped run goes on when it is started again. The weights stay in git's history, so commit them rarely.
"""

import argparse

from bundling.card import write_card
from bundling.corpus import Corpus
from bundling.finishing import save_if_better
from bundling.stages import ON_CPU, ON_GPU, fit, new_model, stored_model
from bundling.teaching import taught
from bundling.validation import Validation

from aspectgraph.devices import choose_device
from aspectgraph.environment import keep_freed_memory
from aspectgraph.pipeline.hub import BUNDLED_MODELS


def train() -> None:
    corpus, on_gpu = Corpus(), choose_device().type == "cuda"
    labelled, validation = corpus.labelled(), Validation(corpus)
    if on_gpu:
        teacher = fit("teacher", new_model("teacher"), labelled, validation, *ON_GPU["teacher"])
    else:
        teacher = stored_model("bundled")
    unlabelled = corpus.unlabelled(9000 if on_gpu else 2500)
    sources = {name: taught(teacher, name, sentences) for name, sentences in (labelled | unlabelled).items()}
    models = {
        name: fit(
            name,
            (new_model if on_gpu else stored_model)(name),
            sources,
            validation,
            *(ON_GPU if on_gpu else ON_CPU)[name],
        )
        for name in BUNDLED_MODELS
    }
    for name, model in models.items():  # Only now, so that a run that is resumed has the same teacher.
        save_if_better(name, model, validation)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--card-only", action="store_true", help="Score the stored models, and train nothing.")
    keep_freed_memory()
    if not flags.parse_args().card_only:
        train()
    print(write_card())


if __name__ == "__main__":
    main()
