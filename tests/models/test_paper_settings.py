import pytest
import torch
from forests import sample_batch, small_model
from torch.testing import assert_close

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalk


def test_a_walk_on_tags_scores_the_edges_by_tags_and_reads_out_the_words():
    vocabulary, batch = sample_batch()
    model = small_model(RepWalk, vocabulary, walk_on_tags=True).eval()
    trace, tags = model.trace(batch), model.encoder.tags(batch.tag) * ~batch.stop_mask[:, None]
    _, expected = model.conv(tags, batch.edge_index, batch.edge_type, batch.root_mask, return_edge_probabilities=True)
    assert_close(trace.edge_probabilities, expected)
    batch.word = torch.zeros_like(batch.word)
    without_words = model.trace(batch)
    assert torch.equal(without_words.weights, trace.weights)
    assert not torch.allclose(without_words.logits, trace.logits)


@pytest.mark.parametrize("switch", ["use_tags", "use_graph"])
def test_a_walk_on_tags_needs_both(switch):
    with pytest.raises(InputError, match="`walk_on_tags=` needs"):
        small_model(RepWalk, sample_batch()[0], walk_on_tags=True, **{switch: False})


def test_a_seventh_of_the_scale_is_xaviers_for_torchs_bilinear_layer():
    ours = RepWalk(sample_batch()[0], vectors=None, xavier=True, bilinear_scale=0.144).conv.weight
    theirs = torch.nn.init.xavier_uniform_(torch.nn.Bilinear(1200, 50, 1).weight)
    assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.02)
