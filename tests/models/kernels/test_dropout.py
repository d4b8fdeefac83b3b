import pytest
import torch

from aspectgraph.models.kernels.dropout import Dropout


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    out = Dropout(p)(torch.ones(333, 1001))
    assert (out == 0).float().mean() == pytest.approx(p, abs=0.005)
    assert out.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(p).eval()(out) is out
