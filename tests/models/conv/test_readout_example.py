import runpy

import pytest
from samples import ROOT


@pytest.mark.slow
def test_every_readout_learns_both_tasks():
    example = runpy.run_path(ROOT / "examples" / "readout.py")
    scores = example["main"](graphs=640, epochs=12, seeds=1)
    assert len(scores) == 6 and min(scores.values()) > 0.6
