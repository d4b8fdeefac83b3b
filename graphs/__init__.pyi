from .builder import SyntaxGraphBuilder
from .examples import Aspect, Example, Parse
from .spanning import spanning_tree
from .transforms import AddStopNodes, ContractAspect, Reroot
from .trees import reroot
from .vocabulary import Vocabulary

__all__ = [
    "AddStopNodes",
    "Aspect",
    "ContractAspect",
    "Example",
    "Parse",
    "Reroot",
    "SyntaxGraphBuilder",
    "Vocabulary",
    "reroot",
    "spanning_tree",
]
