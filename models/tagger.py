"""Finds aspect terms: a small BiGRU that marks each word as outside, beginning or inside one."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.layout import places, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.gru import BiGRU

OUTSIDE, BEGIN, INSIDE = range(3)


def bio_tags(length: int, terms: Iterable[Span]) -> np.ndarray:
    """The tag of each word of a sentence, given the word ranges of its terms. Where two overlap, the first counts."""
    tags = np.full(length, OUTSIDE)
    for first, last in terms:
        if not tags[first:last].any():
            tags[first], tags[first + 1 : last] = BEGIN, INSIDE
    return tags


def bio_spans(probabilities: Tensor, opens: Tensor, threshold: float = 0.5) -> tuple[Tensor, Tensor]:
    """The first word of each term, and the word after its last.

    Args:
        probabilities: ``[words, 3]``, of each tag, for sentences that lie end to end.
        opens: ``[words]``, true at each sentence's first word.
        threshold: How likely a word must be to belong to a term.
    """
    inside = probabilities[:, OUTSIDE] < 1 - threshold
    begins = inside & (opens | ~inside.roll(1) | (probabilities[:, BEGIN] > probabilities[:, INSIDE]))
    ends = inside & (begins | ~inside).roll(-1)
    first, last = torch.stack([begins, ends]).nonzero()[:, 1].unflatten(0, (2, -1))  # One wait for the device.
    return first, last + 1


_FEATURE_SIZE = 20


def _joined(sentences: Sequence[list[list[int]]]) -> tuple[np.ndarray, np.ndarray]:
    """The sentences' lengths, and `[features, words]`, their ids end to end."""
    lengths = np.array([len(sentence[0]) for sentence in sentences])
    return lengths, np.stack([np.fromiter(chain(*column), np.int64) for column in zip(*sentences, strict=True)])


class AspectTagger(nn.Module):
    """Reads each word's vector, tag, relation and case, and its head's tag.

    Args:
        vocabulary: Gives the ids.
        words: The word embedding, which may be a classifier's own.
        size: GRU units per direction.
    """

    def __init__(self, vocabulary: Vocabulary, words: nn.Embedding, size: int = 128) -> None:
        super().__init__()
        self.vocabulary, self.words, self.size = vocabulary, words, size
        counts = (len(vocabulary.tags), len(vocabulary.relations), len(vocabulary.tags), 3)
        self.features = nn.ModuleList(nn.Embedding(count, _FEATURE_SIZE, padding_idx=0) for count in counts)
        self.gru = BiGRU(words.embedding_dim + len(counts) * _FEATURE_SIZE, size)
        self.dropout = Dropout(0.4)
        self.classifier = nn.Linear(2 * size, 3)

    def ids(self, parse: Parse) -> list[list[int]]:
        tags = self.vocabulary.tags.ids(parse.tags)
        return [
            self.vocabulary.words.ids(map(str.lower, parse.words)),
            tags,
            self.vocabulary.relations.ids(parse.relations),
            [tags[head] if head >= 0 else 0 for head in parse.heads],
            [word[:1].isupper() + word.isupper() for word in parse.words],
        ]

    def tokenize(self, parses: Sequence[Parse]) -> tuple[np.ndarray, np.ndarray]:
        """What `find` takes. This needs no device."""
        return _joined([self.ids(parse) for parse in parses])

    def forward(self, lengths: np.ndarray, columns: np.ndarray) -> Tensor:
        """`[words, 3]` logits for sentences as `tokenize` gives them."""
        ids = to_device(columns, self.classifier.weight.device)
        x = torch.cat([table(row) for table, row in zip([self.words, *self.features], ids, strict=True)], dim=1)
        frozen = 0 if self.words.weight.requires_grad else self.words.embedding_dim
        return self.classifier(self.dropout(self.gru(self.dropout(x), np.arange(len(x)), lengths, frozen)))

    def loss(self, sentences: Sequence[list[list[int]]], marks: np.ndarray) -> Tensor:
        logits = self(*_joined(sentences))
        return functional.cross_entropy(logits, to_device(marks, logits.device))

    def find(self, sentences: tuple[np.ndarray, np.ndarray], convention: str = "both") -> tuple[Tensor, Tensor]:
        """As `OnePass.find`. A tagger knows one kind of target, and finds no implicit opinions."""
        probabilities = self(*sentences).softmax(dim=1).cpu()
        sentence, place = places(torch.from_numpy(sentences[0]), len(probabilities))
        first, last = bio_spans(probabilities, place == 0)
        terms = torch.stack([sentence[first], place[first], place[first] + last - first], dim=1)
        return terms, terms[:0]
