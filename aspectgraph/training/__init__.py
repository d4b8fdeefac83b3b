"""`train` and `distill`."""
