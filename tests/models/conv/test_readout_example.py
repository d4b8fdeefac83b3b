import runpy

import pytest
from samples import ROOT


@pytest.mark.slow
def test_every_readout_learns_both_tasks_and_the_walk_wins_the_routed_one():
    example = runpy.run_path(ROOT / "examples" / "readout.py")
    scores = example["main"](seeds=1)
    assert len(scores) == 6
    assert min(scores.values()) > 0.6
    assert max(example["READOUTS"], key=lambda readout: scores["routed", readout]) == "RepWalkPooling"
