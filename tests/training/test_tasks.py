import pytest
import torch

from aspectgraph.training.tasks import best_temperature


def test_calibration_finds_the_factor_of_overconfidence():
    logits = 2 * torch.randn(5000, 3)
    assert best_temperature(3 * logits, torch.multinomial(logits.softmax(1), 1).flatten()) == pytest.approx(3, rel=0.1)
