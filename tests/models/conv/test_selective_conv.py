import math

import pytest
import torch
from hypothesis import given, strategies
from plain import EXACT, gradients, transcribed_block
from torch.testing import assert_close
from torch_geometric.nn import DenseGCNConv

from aspectgraph.errors import InputError
from aspectgraph.models import SelectiveAttentionConv
from aspectgraph.models.conv.selective_conv import MASKINGS, SELECTIONS, unnormalised


@given(
    strategies.lists(strategies.integers(1, 7), min_size=1, max_size=3),
    strategies.sampled_from(SELECTIONS),
    strategies.sampled_from(MASKINGS),
)
def test_block_equals_the_equations_whatever_the_padding(sizes, selection, masking):
    conv = SelectiveAttentionConv(8, heads=2, k=3, selection=selection, masking=masking).double()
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


def test_each_dense_gcn_is_called_and_one_large_graph_does_not_pad_the_others():
    conv, sizes, cells = SelectiveAttentionConv(8, heads=2), torch.tensor([20] * 100 + [500]), {}
    for head in conv.convs:
        head.register_forward_hook(lambda head, given, _: cells.update({head: cells.get(head, 0) + given[1].numel()}))
    x, batch = torch.randn(int(sizes.sum()), 8), torch.repeat_interleave(sizes)
    out = conv(x, batch=batch)
    assert list(cells.values()) == [int(sizes.square().sum())] * 2
    assert_close(out[-520:], conv(x[-520:], batch=batch[-520:] - 99, return_attention=True)[0])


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


@pytest.mark.parametrize("sizes", [[3, 5, 4], [520, 5, 600, 1]], ids=["padded", "in blocks"])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_nan_stays_in_its_graph(sizes, value):
    conv, batch = SelectiveAttentionConv(8, heads=2), torch.repeat_interleave(torch.tensor(sizes))
    x = torch.randn(len(batch), 8)
    expected = conv(x, batch=batch)
    x[0] = value
    out = conv(x, batch=batch)
    assert out[0].isnan().any()
    assert_close(out[batch > 0], expected[batch > 0])


def test_one_row_of_mask_stands_for_all_graphs():
    conv, x, mask = SelectiveAttentionConv(8), torch.randn(3, 6, 8), torch.arange(6)[None] < 4
    assert_close(conv(x, mask), conv(x, mask.repeat(3, 1)))


@pytest.mark.parametrize(
    ("shape", "given_", "message"),
    [
        ((6, 8), {"batch": torch.zeros(4).long()}, "6 nodes, but batch is"),
        ((6, 8), {"batch": torch.arange(6), "batch_size": 5}, "batch runs from 0 to 5"),
        ((6, 8), {"batch": torch.zeros(6).long(), "batch_size": 1, "max_num_nodes": 5}, "`max_num_nodes=`"),
        ((3, 6, 8), {"mask": torch.ones(3, 1).bool()}, "mask is"),
        ((1, 2, 8), {"mask": torch.tensor([[0, -math.inf]])}, "more than 0 and 1"),
    ],
)
def test_what_does_not_fit_is_named(shape, given_, message):
    with pytest.raises(InputError, match=message):
        SelectiveAttentionConv(8)(torch.randn(shape), **given_)


def test_given_the_sizes_the_flat_form_reads_nothing_back():
    x, batch = torch.zeros(9, 8, device="meta"), torch.zeros(9, dtype=torch.long, device="meta")
    assert SelectiveAttentionConv(8).to("meta")(x, batch=batch, batch_size=2, max_num_nodes=7).shape == (9, 8)


@pytest.mark.parametrize("padding", [0, 3, 50])
def test_a_node_whose_scores_all_tie_selects_the_first_whatever_the_padding(padding):
    x, mask = torch.randn(1, 9 + padding, 8), torch.arange(9 + padding)[None] < 9
    x[0, 1] = 0
    _, attention = SelectiveAttentionConv(8)(x, mask, True)
    assert attention[0, 0, 1].nonzero().flatten().tolist() == [0, 2, 3]


@pytest.mark.parametrize("selection", SELECTIONS)
def test_blocks_give_the_values_and_gradients_of_the_padded_table(selection):
    conv = SelectiveAttentionConv(8, heads=2, selection=selection).double()
    x = (torch.randn(3, 520, 8).double() * (torch.rand(3, 520, 1) > 0.1)).requires_grad_()
    mask, upstream = torch.arange(520) < torch.tensor([[515], [520], [2]]), torch.randn(3, 520, 8).double()
    results = conv(x, mask), conv(x, mask, True)[0]
    assert_close(*results)
    assert_close(*(gradients(out, upstream, [x, *conv.parameters()]) for out in results))


@pytest.mark.parametrize("sizes", [[2000], [20] * 100 + [600]])
def test_what_is_kept_for_the_backward_pass_grows_only_with_the_nodes(sizes):
    batch, kept = torch.repeat_interleave(torch.tensor(sizes)), []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.numel()) or tensor, lambda t: t):
        SelectiveAttentionConv(8, heads=2)(torch.randn(len(batch), 8, requires_grad=True), batch=batch)
    assert max(kept) <= len(batch) * 2 * 20  # For each node, two heads' scores in a graph of 20.
