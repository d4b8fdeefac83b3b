"""aspectgraph inside spaCy and Ray."""
