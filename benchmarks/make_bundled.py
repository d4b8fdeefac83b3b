"""Distil the model that ships in aspectgraph/bundled, score it, and write its card.

A stopped run goes on when it is started again. The weights stay in git's history, so commit them rarely.
The tagger of the model that it replaces finds the reviews' aspects, so a second run learns from slightly other data.
"""

from bundling.card import write_card
from bundling.lessons import student
from bundling.teacher import train_teacher

from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.datasets.splits import all_keys
from aspectgraph.environment import cache_root
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.memory import keep_freed_memory
from aspectgraph.pipeline.locating import BUNDLED
from aspectgraph.training.data import Loader

# With a second GRU layer and a tenth of β, the weights land on words such as "the", and are no evidence.
SETTINGS = {
    "common_words": 35_000,  # As many as fit within 15 MB.
    "whole_words": 0,  # A review is always judged sentence by sentence.
    "tagger": True,
    "embedding_dropout": 0.45,
    "epochs": 6,
    "batch_size": 64,
    "lr": 2e-3,
    "schedule": "linear",
    "clip": 1.0,
    "weight_decay": 3e-6,
}


def main() -> None:
    keep_freed_memory()
    loader = Loader(Parser())
    held = all_keys(loader.held_out(CATALOG))
    run = student(loader, train_teacher(loader, held), held, SETTINGS)
    model = run.finish(cache_root() / "bundled" / "student", "auto", resume=True, overwrite=True)
    model.save(BUNDLED, overwrite=True, compact=True)
    print(write_card(run.data))


if __name__ == "__main__":
    main()
