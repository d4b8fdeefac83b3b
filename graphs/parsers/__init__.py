"""Preparing text, and finding and running spaCy pipelines."""

from aspectgraph.graphs.parsers.pipelines import find_pipeline

__all__ = ["find_pipeline"]
