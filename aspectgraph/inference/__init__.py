"""A text in, predictions out."""
