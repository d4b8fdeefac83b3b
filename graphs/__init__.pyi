from .builder import SyntaxGraphBuilder
from .dense import DenseWords, to_dense_words
from .examples import Aspect, Example, Parse
from .merging import MergeTagsAndRelations
from .spanning import spanning_tree
from .transforms import AddStopNodes, ContractAspect, Reroot, SpanningTree
from .trees import reroot
from .vocabulary import Vocabulary

__all__ = [
    "AddStopNodes",
    "Aspect",
    "ContractAspect",
    "DenseWords",
    "Example",
    "MergeTagsAndRelations",
    "Parse",
    "Reroot",
    "SpanningTree",
    "SyntaxGraphBuilder",
    "Vocabulary",
    "reroot",
    "spanning_tree",
    "to_dense_words",
]
