import numpy as np
import pytest
from scipy.stats import ttest_rel

from aspectgraph.evaluation.metrics import score
from aspectgraph.evaluation.significance import paired_p_value


def test_scores_by_hand():
    probabilities = np.array([[0.95, 0.05, 0], [0.95, 0.05, 0], [0.35, 0.65, 0], [0.35, 0.65, 0]])
    scores = score(probabilities, np.array([0, 1, 1, 1]), ["a", "b", "c"], ["x", "x", "y", "z"])
    assert (scores.accuracy, scores.macro_f1_classes) == (0.75, ["a", "b"])
    assert scores.confusion == [[1, 0, 0], [1, 2, 0], [0, 0, 0]]
    assert (scores.macro_f1, scores.robustness, scores.calibration_error) == pytest.approx(
        ((2 / 3 + 0.8) / 2, 2 / 3, 0.4)
    )


def test_with_one_seed_the_test_is_the_paired_t_test_over_sentences():
    ours, theirs = np.random.default_rng(0).integers(3, size=(2, 1, 200))
    assert paired_p_value(ours, theirs) == pytest.approx(ttest_rel(ours[0], theirs[0]).pvalue)
    assert paired_p_value(ours, ours) == 1


def test_equal_models_seldom_differ_however_noisy_their_seeds_and_a_real_gap_shows():
    rng = np.random.default_rng(0)

    def found(gap):
        # Each model has sentences that suit it, and each seed its luck.
        suits = rng.uniform(0.5, 1, (2, 1, 600)) + rng.normal(0, 0.015, (2, 5, 1)) - [[[0]], [[gap]]]
        return paired_p_value(*(rng.random(suits.shape) < suits).astype(int)) < 0.05

    assert np.mean([found(0) for _ in range(400)]) <= 0.05
    assert np.mean([found(0.08) for _ in range(100)]) > 0.8
