"""From text and a span to a PyG graph."""

from typing import TYPE_CHECKING

from aspectgraph.exports import lazy_exports

if TYPE_CHECKING:
    from aspectgraph.graphs.builder import SyntaxGraphBuilder
    from aspectgraph.graphs.examples import Aspect, Example, Parse
    from aspectgraph.graphs.transforms import AddStopNodes, ContractAspect, Reroot
    from aspectgraph.graphs.trees import reroot
    from aspectgraph.graphs.vocabulary import Vocabulary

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
]

__getattr__ = lazy_exports(
    __name__,
    {
        "builder": ["SyntaxGraphBuilder"],
        "examples": ["Aspect", "Example", "Parse"],
        "transforms": ["AddStopNodes", "ContractAspect", "Reroot"],
        "trees": ["reroot"],
        "vocabulary": ["Vocabulary"],
    },
)
