"""Scoring a model, and comparing several."""
