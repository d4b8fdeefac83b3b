from .builder import SyntaxGraphBuilder
from .examples import Aspect, Example, Parse
from .spanning import spanning_tree
from .transforms import AddStopNodes, ContractAspect, Reroot, SpanningTree
from .trees import reroot
from .vocabulary import Vocabulary

__all__ = [
    "AddStopNodes",
    "Aspect",
    "ContractAspect",
    "Example",
    "Parse",
    "Reroot",
    "SpanningTree",
    "SyntaxGraphBuilder",
    "Vocabulary",
    "reroot",
    "spanning_tree",
]
