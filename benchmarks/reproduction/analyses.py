"""What RepWalk's Figures 6 and 7 measure, for one trained model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from aspectgraph import Analyzer
from aspectgraph.datasets.catalog import fetch
from aspectgraph.datasets.corpus import learnable_contexts, parse_of, store_of
from aspectgraph.environment import cache_root
from aspectgraph.graphs.examples import MAX_TEXT, Example
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.text.terms import find_term

OPINIONS = {"rest14": "opinion/rncrf/test_restaurant", "laptop14": "opinion/rncrf/test_laptop"}
SHARES = [step / 10 for step in range(11)]
KNOWN_WORDS = 50_000


def _opinion_recall(test: Sequence[Example], rankings: list[np.ndarray], dataset: str) -> list[float]:
    """The share of a sentence's opinion terms that have a word among the top 1, 2 or 3 of any of its aspects."""
    lines = fetch(OPINIONS[dataset], cache_root() / "datasets" / "opinion").read_text().splitlines()
    unread, hits = iter(rankings), []
    for example, line in zip(test, lines, strict=True):
        ranked = [next(unread) for aspect in example.aspects if aspect.is_graded]
        for entry in line.split(",") if ranked and line.strip() != "NIL" else ():
            spans = find_term(example.text, re.sub(r"[+-]?1\s*$", "", entry))
            words = {word for span in spans for word in range(*parse_of(example).cover(span))}
            if words:
                hits.append([any(words.intersection(order[:k].tolist()) for order in ranked) for k in (1, 2, 3)])
    return np.mean(hits, axis=0).tolist()


def analyse(model: Analyzer, dataset: str, test: Sequence[Example], seed: int) -> dict[str, Any]:
    module: Any = model.module
    contexts, aspects = learnable_contexts(test, MAX_TEXT)
    store = store_of(contexts, aspects, model.vocabulary).to(model.device)
    batch = store.batch(np.arange(len(store)))
    with torch.no_grad():
        trace = module.trace(batch)
        # By eqs. 3 and 5, the logits are the bias plus one term per word.
        terms = trace.weights[:, None] * (module.node_features(batch)[~batch.stop_mask] @ module.classifier.weight.t())
        bias = module.classifier.bias.cpu().numpy()
    weights, terms = (np.split(values.cpu().numpy(), store.word_ptr[1:-1]) for values in (trace.weights, terms))
    truth, rng = batch.y.cpu().numpy(), np.random.default_rng(seed)
    others = [np.setdiff1d(np.arange(len(w)), np.arange(*c.words)) for w, c in zip(weights, contexts, strict=True)]
    orders = {
        "highest": [words[np.argsort(-w[words], kind="stable")] for w, words in zip(weights, others, strict=True)]
    }
    orders |= {
        "lowest": [order[::-1] for order in orders["highest"]],
        "random": [rng.permutation(o) for o in others],
    }

    def accuracy(order: list[np.ndarray], share: float) -> float:
        logits = [
            t[words[round(share * len(words)) :]].sum(axis=0) + bias for t, words in zip(terms, order, strict=True)
        ]
        return float(np.mean(np.argmax(logits, axis=1) == truth))

    known = set(WordVectors().commonest(KNOWN_WORDS))
    spelled = [[word.lower() in known for word in context.parse.words if word.isalpha()] for context in contexts]
    clean, right = (
        np.array([all(words) for words in spelled]),
        (trace.logits.argmax(dim=1) == batch.y).cpu().numpy(),
    )
    found: dict[str, Any] = {
        "spelling": {
            "error_rate": 1 - float(np.mean([ok for words in spelled for ok in words])),
            "clean_share": float(clean.mean()),
            "clean_accuracy": float(right[clean].mean()),
            "other_accuracy": float(right[~clean].mean()),
        }
    }
    if dataset in OPINIONS:
        found["dropping"] = {name: [accuracy(order, share) for share in SHARES] for name, order in orders.items()}
        found["recall"] = {name: _opinion_recall(test, orders[name], dataset) for name in ("highest", "random")}
    return found
