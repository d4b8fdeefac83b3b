"""Public benchmarks and users' own files, as PyG datasets."""

if __name__ == "datasets":
    raise ImportError(
        "This is aspectgraph's datasets/ folder, not Hugging Face's package: Python was started in the root "
        "of an aspectgraph checkout. Import aspectgraph.datasets, or for Hugging Face's run `python -P`."
    )

from typing import TYPE_CHECKING

from aspectgraph.exports import lazy_exports

if TYPE_CHECKING:
    from aspectgraph.datasets.pyg import AspectFileDataset, AspectSentiment
    from aspectgraph.datasets.reading import read_examples

__all__ = ["AspectFileDataset", "AspectSentiment", "read_examples"]

__getattr__ = lazy_exports(__name__, {"pyg": ["AspectFileDataset", "AspectSentiment"], "reading": ["read_examples"]})
