from .base import AspectClassifier
from .conv.repwalk_conv import RepWalkConv
from .conv.repwalk_pooling import RepWalkPooling
from .conv.selective_conv import SelectiveAttentionConv
from .pair import PairClassifier
from .repwalk import RepWalk
from .sagcn import SAGCN

__all__ = [
    "AspectClassifier",
    "PairClassifier",
    "RepWalk",
    "RepWalkConv",
    "RepWalkPooling",
    "SAGCN",
    "SelectiveAttentionConv",
]
