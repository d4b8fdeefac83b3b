"""The papers' experiments: what to run, running it, and writing it up."""
