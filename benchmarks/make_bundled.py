"""Train the two models that ship in aspectgraph/bundled, score them, and write their card.

A stopped run goes on when it is started again. The weights stay in git's history, so commit them rarely.
"""

import argparse

from bundling import stages
from bundling.card import write_card
from bundling.corpus import Corpus
from bundling.finishing import save
from bundling.validation import Validation

from aspectgraph.memory import keep_freed_memory
from aspectgraph.pipeline.hub import BUNDLED_MODELS


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--card-only", action="store_true", help="Score the stored models, and train nothing.")
    keep_freed_memory()
    if not flags.parse_args().card_only:
        corpus = Corpus()
        labelled, validation = corpus.labelled(), Validation(corpus)
        taught = stages.teaching(stages.teacher(labelled, validation), corpus, labelled)
        for name, student in (("bundled", stages.default), ("bundled-fast", stages.fast)):
            save(student(labelled, taught, validation), validation, BUNDLED_MODELS[name])
    print(write_card())


if __name__ == "__main__":
    main()
