"""Train the model that ships in aspectgraph/bundled, score it, and write its card.

A stopped run goes on when it is started again. The weights stay in git's history, so commit them rarely.
"""

from dataclasses import replace

import aspectgraph
from aspectgraph.datasets.splits import sentence_key
from aspectgraph.environment import cache_root
from aspectgraph.graphs.parsing import Parser
from aspectgraph.inference.analyzer import BUNDLED
from aspectgraph.inference.folder import CARD
from aspectgraph.memory import keep_freed_memory
from aspectgraph.models import RepWalk
from aspectgraph.training.data import Loader, training_data
from aspectgraph.training.run import Run
from aspectgraph.training.settings import resolve

DATA = ["rest14", "laptop14", "rest16", "mams", "twitter"]
# The others mark fewer terms than these two do, or names rather than aspects.
TAGGER_DATA = ["rest14", "laptop14"]
SCORED = [*DATA, "arts-rest", "arts-laptop"]
# As many common words as fit within 15 MB. A review is always judged sentence by sentence.
SETTINGS = {"common_words": 36_000, "whole_words": 0, "tagger": True}

TEXT = """# The bundled model

RepWalk at the paper's sizes, with an aspect tagger, for English reviews. It labels an aspect negative,
neutral or positive, and needs the spaCy pipeline `en_core_web_sm`. `python benchmarks/make_bundled.py`
trains it and writes this card.

## Data

It learned from {fit:,} aspects in the training splits of:

{sources}

Every sentence in a validation or test split of any of them was left out. The tagger learned from
{tagger_data} alone. The {words:,} word vectors come from spaCy's `en_core_web_lg` (MIT), and are stored as
int8, like the other large matrices. Most of the data comes without stated terms, so check with its authors
before commercial use.

## Scores

These are of the stored model on the test splits, from one seed. Epoch {epoch} was selected, and the
confidence calibrated, on the validation splits together. Because it learned from several datasets, the
figures don't compare with the papers'.

| Test set | Aspects | Accuracy | Macro-F1 | Calibration error | Robustness | Span F1 | Span and sentiment F1 |
|---|--:|--:|--:|--:|--:|--:|--:|
{rows}

## Limits

It knows restaurants and laptops best. On other products the tagger misses terms, so name them with
`--aspects`, or fine-tune with `train --from bundled`. It is weakest on neutral mentions, which the
datasets label differently, and on sentences whose clauses disagree, as the ARTS rows show. It saw
few fragments, so it can misjudge one such as "Lovely staff, but the soup was awful."
"""


def _row(model: aspectgraph.Analyzer, name: str) -> str:
    scores = aspectgraph.evaluate(model, name)
    spans = (scores.span_f1, scores.span_sentiment_f1) if name in TAGGER_DATA else (None, None)
    cells = [
        f"{100 * x:.1f}" if x is not None else "" for x in (scores.accuracy, scores.macro_f1, scores.robustness, *spans)
    ]
    cells.insert(2, f"{scores.calibration_error:.3f}")
    return f"| `{name}` | {scores.n:,} | {' | '.join(cells)} |"


def main() -> None:
    keep_freed_memory()
    loader = Loader(Parser())
    data, spans = training_data(loader, DATA), training_data(loader, TAGGER_DATA)
    config, settings = resolve(RepWalk, None, SETTINGS, data.size)
    held = loader.held_out_keys(DATA)
    spans = replace(spans, fit=[example for example in spans.fit if sentence_key(example.text) not in held])
    run = Run(RepWalk, settings, config, data, loader.parser, tagger_data=spans)
    run.finish(cache_root() / "bundled", "auto", resume=True, overwrite=True).save(
        BUNDLED, overwrite=True, compact=True
    )

    model = aspectgraph.load()
    training = model._parts.training
    card = TEXT.format(
        fit=training["fit_aspects"],
        epoch=training["epoch"],
        sources="\n".join(f"- `{name}`: {credit}" for name, credit in data.credits.items()),
        tagger_data=" and ".join(f"`{name}`" for name in TAGGER_DATA),
        words=len(model.vocabulary.words),
        rows="\n".join(_row(model, name) for name in SCORED),
    )
    (BUNDLED / CARD).write_text(card, encoding="utf-8")
    print(card)


if __name__ == "__main__":
    main()
