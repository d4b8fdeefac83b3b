"""Public benchmarks and users' own files, as PyG datasets."""

if __name__ == "datasets":
    raise ImportError(
        "This is aspectgraph's datasets/ folder, not Hugging Face's package: Python was started in the root "
        "of an aspectgraph checkout. Import aspectgraph.datasets, or for Hugging Face's run `python -P`."
    )

import lazy_loader

# The names are in __init__.pyi, and are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
