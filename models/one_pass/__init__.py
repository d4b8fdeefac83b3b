"""One encoder pass for the tree, the targets, the walk and the implicit opinions."""
