"""Saved models, and predicting with them."""

from aspectgraph.pyg_import import import_pyg

import_pyg()
