import pytest
import torch
from torch.nn import functional

from aspectgraph.models.encoders.int8_layers import SeparateAttention


@pytest.mark.parametrize("masks", [None, 1, 3])
def test_separate_attention_gives_each_sequence_exactly_what_it_gets_alone(masks):
    for length in range(2, 20):
        query, key, value = torch.randn(3, 3, 2, length, 8)
        mask = None if masks is None else torch.randn(masks, 1, length, length)
        with SeparateAttention():
            together = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask, scale=0.5)
        for row in range(3):
            own = None if mask is None else mask[[row % masks]]
            alone = functional.scaled_dot_product_attention(query[[row]], key[[row]], value[[row]], own, scale=0.5)
            assert torch.equal(together[[row]], alone)
