import pytest
import torch

from aspectgraph.graphs.trees import check_heads
from aspectgraph.models.one_pass import best_trees
from aspectgraph.models.tagger import bio_spans


def as_heads(row, length):
    return [-1 if head == word else head for word, head in enumerate(row[:length])]


@pytest.mark.parametrize("width", [1, 2, 5, 33])
def test_any_scores_give_one_tree_whatever_shares_the_batch(width):
    lengths = torch.randint(1, width + 1, (60,))
    scores = torch.randn(60, width, width).mul(3).log_softmax(2)
    found = best_trees(scores, torch.arange(width) < lengths[:, None]).tolist()
    for own, length, row in zip(scores, lengths.tolist(), found, strict=True):
        check_heads(heads := as_heads(row, length))
        assert heads.count(-1) == 1
        assert row[:length] == best_trees(own[None, :length, :length], torch.ones(1, length).bool())[0].tolist()


def test_a_cycle_is_broken_where_it_costs_least_and_other_arcs_stay():
    # Words 1 and 2 prefer each other, and 3 hangs from 1. Word 2 minds the root less than word 1 does.
    scores = torch.tensor([[9, 1, 1, 1], [1, 1, 9, 1], [4, 5, 1, 1], [4.9, 5, 1, 1]]).log()
    assert best_trees(scores[None], torch.ones(1, 4).bool()).tolist() == [[0, 2, 0, 1]]


@pytest.mark.parametrize(
    ("marks", "opens", "spans"),
    [
        ("OBIOB", [0], [(1, 3), (4, 5)]),
        ("BBI", [0], [(0, 1), (1, 3)]),
        ("IOI", [0], [(0, 1), (2, 3)]),
        ("BIII", [0, 2], [(0, 2), (2, 4)]),
        ("OO", [0], []),
        ("I", [0], [(0, 1)]),
    ],
)
def test_spans_end_at_a_beginning_and_at_a_sentence(marks, opens, spans):
    shares = torch.eye(3)[["OBI".index(mark) for mark in marks]]
    first, last = bio_spans(shares, torch.tensor([word in opens for word in range(len(marks))]), 0.5)
    assert list(zip(first.tolist(), last.tolist(), strict=True)) == spans
