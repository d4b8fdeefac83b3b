import numpy as np
import pytest

from aspectgraph.metrics import score


def test_scores_by_hand():
    probabilities = np.array([[0.95, 0.05, 0], [0.95, 0.05, 0], [0.35, 0.65, 0], [0.35, 0.65, 0]])
    scores = score(probabilities, np.array([0, 1, 1, 1]), ["a", "b", "c"], ["x", "x", "y", "z"])
    assert (scores.accuracy, scores.macro_f1_classes) == (0.75, ["a", "b"])
    assert scores.confusion == [[1, 0, 0], [1, 2, 0], [0, 0, 0]]
    assert (scores.macro_f1, scores.robustness, scores.calibration_error) == pytest.approx(
        ((2 / 3 + 0.8) / 2, 2 / 3, 0.4)
    )
