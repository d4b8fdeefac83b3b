"""Layers, encoders and whole models: tensors in, tensors out."""

from typing import TYPE_CHECKING

from aspectgraph.exports import lazy_exports
from aspectgraph.pyg_import import import_pyg

if TYPE_CHECKING:
    from aspectgraph.models.base import AspectClassifier
    from aspectgraph.models.pair import PairClassifier
    from aspectgraph.models.repwalk import RepWalk
    from aspectgraph.models.repwalk_conv import RepWalkConv
    from aspectgraph.models.sagcn import SAGCN
    from aspectgraph.models.selective_conv import SelectiveAttentionConv

__all__ = ["AspectClassifier", "PairClassifier", "RepWalk", "RepWalkConv", "SAGCN", "SelectiveAttentionConv"]

__getattr__ = lazy_exports(
    __name__,
    {
        "pair": ["PairClassifier"],
        "repwalk": ["RepWalk"],
        "repwalk_conv": ["RepWalkConv"],
        "sagcn": ["SAGCN"],
        "selective_conv": ["SelectiveAttentionConv"],
        "base": ["AspectClassifier"],
    },
)

import_pyg()
