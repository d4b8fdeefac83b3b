import math

import pytest
import torch
from hypothesis import given, strategies
from plain import EXACT, gradients, transcribed_block
from torch.testing import assert_close
from torch_geometric.nn import DenseGCNConv

from aspectgraph.models import SelectiveAttentionConv
from aspectgraph.models.conv.selective_conv import SELECTIONS, unnormalised


@given(strategies.lists(strategies.integers(1, 7), min_size=1, max_size=3), strategies.sampled_from(SELECTIONS))
def test_block_equals_the_equations_whatever_the_padding(sizes, selection):
    conv = SelectiveAttentionConv(8, heads=2, k=3, selection=selection).double()
    mask = (torch.arange(8) < torch.tensor(sizes)[:, None])[:, torch.randperm(8)]
    x = torch.randn(len(sizes), 8, 8).double().masked_fill(~mask[..., None], math.nan).requires_grad_()
    out = conv(x, mask)
    plain = torch.cat([transcribed_block(conv, rows[kept]) for rows, kept in zip(x, mask, strict=True)])
    assert_close(out[mask], plain, **EXACT)
    assert not out[~mask].any()
    upstream = torch.randn_like(plain)
    assert_close(*(gradients(result, upstream, [x, *conv.parameters()]) for result in (out[mask], plain)), **EXACT)


def test_dense_gcn_is_made_to_give_eq_3():
    conv, x = DenseGCNConv(4, 5, bias=False).double(), torch.randn(2, 6, 4).double()
    adjacency = (torch.rand(2, 6, 6) > 0.6).double()
    assert_close(unnormalised(conv, x, adjacency), adjacency @ x @ conv.lin.weight.T, **EXACT)


def test_attention_has_k_entries_and_no_self_loop():
    _, attention = SelectiveAttentionConv(8, heads=2, k=3)(torch.randn(1, 6, 8), return_attention=True)
    assert ((attention > 0).sum(-1) == 3).all()
    assert not attention.diagonal(dim1=-2, dim2=-1).any()
    assert_close(attention.sum(-1), torch.ones(1, 2, 6))


def test_flat_input_in_any_order():
    conv, x, batch = SelectiveAttentionConv(8, heads=2), torch.randn(12, 8), torch.tensor([1, 0, 2] * 4)
    out = conv(x, batch=batch)
    for graph in range(3):
        assert_close(out[batch == graph], conv(x[batch == graph][None])[0])


def test_each_dense_gcn_is_called():
    conv, called = SelectiveAttentionConv(8, heads=2), []
    for head in conv.convs:
        head.register_forward_hook(lambda head, *_: called.append(head))
    conv(torch.randn(9, 8), batch=torch.arange(9) // 4)
    assert called == list(conv.convs)


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("seed", range(5))
def test_graphs_in_a_batch_get_the_values_and_gradients_that_they_get_alone(seed, selection):
    torch.manual_seed(seed)
    conv, sizes = SelectiveAttentionConv(8, heads=2, selection=selection).double(), (torch.rand(30) ** 4 * 150).long()
    batch = torch.repeat_interleave(sizes)[torch.randperm(int(sizes.sum()))]
    x, alone = torch.randn(len(batch), 8, dtype=torch.double, requires_grad=True), torch.zeros(len(batch), 8).double()
    for graph in batch.unique():
        alone[batch == graph] = conv(x[batch == graph])
    results = [
        [out, *torch.autograd.grad(out.square().sum(), [x, *conv.parameters()])]
        for out in (conv(x, batch=batch), alone)
    ]
    assert_close(*results)
