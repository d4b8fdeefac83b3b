"""Preparing text, and finding and running spaCy pipelines."""
