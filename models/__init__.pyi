from .asgcn import ASGCN
from .base import AspectClassifier
from .cdt import CDT
from .conv.repwalk_conv import RepWalkConv
from .conv.repwalk_pooling import RepWalkPooling
from .conv.selective_conv import SelectiveAttentionConv
from .pair import PairClassifier
from .repwalk import RepWalk
from .rgat import RGAT
from .sagcn import SAGCN

__all__ = [
    "ASGCN",
    "AspectClassifier",
    "CDT",
    "PairClassifier",
    "RGAT",
    "RepWalk",
    "RepWalkConv",
    "RepWalkPooling",
    "SAGCN",
    "SelectiveAttentionConv",
]
