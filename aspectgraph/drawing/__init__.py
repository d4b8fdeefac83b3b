"""A prediction's graph, as SVG and in a terminal."""
