"""Coarser tags and relations, as in the data of RepWalk's authors."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from aspectgraph.errors import InputError
from aspectgraph.graphs.trees import REVERSED
from aspectgraph.graphs.vocabulary import Index, Vocabulary

_TAGS = {"JJS": "JJR"} | dict.fromkeys(["NNS", "NNP", "NNPS"], "NN")
_TAGS |= dict.fromkeys(["VBD", "VBG", "VBN", "VBP", "VBZ"], "VB")
_RELATIONS = {"dobj": "obj", "iobj": "obj", "auxpass": "aux"}
_RELATIONS |= dict.fromkeys(["nsubj", "nsubjpass", "csubj", "csubjpass"], "subj")
_KEPT_SUBTYPE = "nmod:poss"


def _merged_relation(name: str) -> str:
    if name.startswith(REVERSED):
        return REVERSED + _merged_relation(name.removeprefix(REVERSED))
    name = name if name == _KEPT_SUBTYPE else name.partition(":")[0]
    return _RELATIONS.get(name, name)


def _merged_ids(index: Index, merged: Callable[[str], str]) -> Tensor:
    """For each id, the lowest of those that it merges with."""
    lowest: dict[str, int] = {}
    return torch.tensor([lowest.setdefault(merged(name), number) for number, name in enumerate(index)])


class MergeTagsAndRelations(BaseTransform):
    """Give related Penn Treebank tags one id, and related dependency relations too, as RepWalk's authors do.

    The tags that merge are all verbs, all nouns, and JJS with JJR. The relations are all subjects, `dobj` with `iobj`,
    `auxpass` with `aux`, and each subtype but `nmod:poss` with its type. A group takes the lowest id of its members, so
    the vocabulary stays as it is. The transform takes one of our graphs, or a batch of them.

    Args:
        vocabulary: The ids of the graphs.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tags = _merged_ids(vocabulary.tags, lambda name: _TAGS.get(name, name))
        self.relations = _merged_ids(vocabulary.relations, _merged_relation)
        self._indexes = Index(vocabulary.tags), Index(vocabulary.relations)

    def _check(self, stamps: list[str] | str) -> None:
        """Only the tags and the relations count, since a model adds words of its own to a dataset's."""
        for stamp in {stamps} if isinstance(stamps, str) else set(stamps):
            for index, part in zip(self._indexes, stamp.split()[1:3], strict=True):
                if index.stamp(int(part.partition(":")[0])) != part:
                    raise InputError(
                        "These graphs number their tags or relations differently from the transform. Give "
                        "MergeTagsAndRelations the vocabulary of their dataset, and train on that dataset."
                    )

    def forward(self, data: Data) -> Data:
        self._check(getattr(data, "vocabulary_stamp", []))
        data.tag = self.tags.to(data.tag.device)[data.tag]
        data.edge_type = self.relations.to(data.edge_type.device)[data.edge_type]
        return data
