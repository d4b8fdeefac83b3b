"""What the bundled models are selected and calibrated on: validation splits, walked on their own trees."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from aspectgraph.evaluation.metrics import Judged, overlap_scores
from aspectgraph.graphs.contexts import NULL
from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.models.execution import evaluating
from aspectgraph.models.one_pass import HeadOutputs, OnePass
from aspectgraph.progress import notice
from aspectgraph.training.one_pass import outputs_of
from aspectgraph.training.sentence_labels import SentenceLabels, rows_of
from aspectgraph.training.tasks import best_temperature
from bundling.corpus import MEMD, MENTIONS, Corpus

# No model is trained on these domains' labels.
OTHER = ["dmaste-book", "dmaste-grocery"]
# A missed complaint costs a user more than a missed praise, so the share that is found counts so much beside the F1.
COMPLAINTS = 0.15
_THRESHOLDS = (0.2, 0.225, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
Batch = tuple[list[SentenceLabels], HeadOutputs, Tensor]


class Validation:
    def __init__(self, corpus: Corpus) -> None:
        self.sets = {name: corpus.dataset(name, "val") for name in (*MENTIONS, *MEMD, *OTHER)}

    def read(self, model: OnePass, name: str, *, own_trees: bool = True) -> Iterator[Batch]:
        sentences = self.sets[name]
        for numbers in plan_batches(
            np.array([len(sentence.parse) for sentence in sentences]), np.arange(len(sentences)), 64
        ):
            batch = [sentences[number] for number in numbers]
            outputs = outputs_of(model, batch)
            given = model.given_trees([sentence.parse for sentence in batch])
            yield batch, outputs, model.trees(outputs) if own_trees else given

    @staticmethod
    def logits(model: OnePass, batches: Sequence[Batch]) -> tuple[Tensor, Tensor]:
        """The logits and the true labels of the given targets."""
        given = [batch for batch in batches if any(sentence.targets for sentence in batch[0])]
        logits = [
            model.walk(r, trees, rows_of(sentences, r.x.device)).logits.float().cpu() for sentences, r, trees in given
        ]
        labels = [
            target.label.argmax() for sentences, _, _ in given for sentence in sentences for target in sentence.targets
        ]
        return torch.cat(logits), torch.tensor(labels)

    @staticmethod
    def found(model: OnePass, batches: Sequence[Batch], *, implicit: bool = False) -> tuple[float, float]:
        """The F1 of the positive and negative targets that the model finds, and the share of complaints among them."""
        said: list[list[Judged]] = []
        true: list[list[Judged]] = []
        for sentences, outputs, trees in batches:
            rows = model.implicit(outputs) if implicit else model.targets(outputs)
            labels = model.walk(outputs, trees, rows).logits.argmax(1).tolist() if len(rows) else []
            own: list[list[Judged]] = [[] for _ in sentences]
            for (row, first, last), label in zip(rows.tolist(), labels, strict=True):
                own[row].append(((first, last or 1), SENTIMENTS[label]))  # NULL targets overlap each other.
            said += own
            for sentence in sentences:
                sure = [t for t in sentence.targets if (t.words == NULL) == implicit and t.label.max() == 1]
                true.append([((t.words[0], t.words[1] or 1), SENTIMENTS[t.label.argmax()]) for t in sure])
        f1, complaints = overlap_scores(said, true)
        return f1, complaints or 0

    def __call__(self, model: OnePass, *, own_trees: bool = True) -> dict[str, float]:
        scores, found = {}, {}
        with evaluating(model):
            for name in self.sets:
                batches = list(self.read(model, name, own_trees=own_trees))
                if name in MENTIONS:
                    logits, labels = self.logits(model, batches)
                    scores[f"val_{name}"] = (logits.argmax(1) == labels).double().mean().item()
                else:
                    found[name] = (*self.found(model, batches), self.found(model, batches, implicit=True)[0])
        for group, names in (("memd", MEMD), ("other", OTHER)):
            means = np.mean([found[name] for name in names], axis=0).tolist()
            scores |= {
                f"val_{group}_{key}": mean for key, mean in zip(("f1", "complaints", "implicit"), means, strict=True)
            }
        scores["val_accuracy"] = float(np.mean([scores[f"val_{name}"] for name in MENTIONS]))
        finding = [
            scores[f"val_{group}_f1"] + COMPLAINTS * scores[f"val_{group}_complaints"] for group in ("memd", "other")
        ]
        return scores | {"val_merit": float(np.mean([scores["val_accuracy"], *finding]))}


def calibrate(model: OnePass, validation: Validation) -> float:
    """Set the heads' thresholds, and return the temperature."""
    with evaluating(model):
        batches = {name: list(validation.read(model, name)) for name in validation.sets}
        for setting in ("threshold", "implicit_threshold"):
            merits, implicit = {}, setting == "implicit_threshold"
            for value in _THRESHOLDS:
                setattr(model.heads.config, setting, value)
                found = [validation.found(model, batches[name], implicit=implicit) for name in (*MEMD, *OTHER)]
                f1, complaints = np.mean(found, axis=0)
                merits[value] = f1 + COMPLAINTS * complaints
                notice(f"{setting} {value}: F1 {f1:.4f}, complaints {complaints:.4f}")
            setattr(model.heads.config, setting, max(merits, key=merits.__getitem__))
        logits, labels = zip(*(validation.logits(model, own) for own in batches.values()), strict=True)
    return best_temperature(torch.cat(logits), torch.cat(labels))
