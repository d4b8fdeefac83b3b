"""Finding and running spaCy pipelines, and telling a text's language."""

from aspectgraph.graphs.parsers.pipelines import find_pipeline

__all__ = ["find_pipeline"]
