import pytest
import torch
from forests import GRU, sample_batch, small_model
from torch.testing import assert_close

from aspectgraph.errors import InputError
from aspectgraph.models import RepWalk
from aspectgraph.models.registry import ARCHITECTURES


def test_aspects_of_one_sentence_share_the_encoder():
    vocabulary, batch = sample_batch()
    model = RepWalk(vocabulary, **GRU)
    rows = model.encode(model.read(batch)).word_rows
    assert (len(rows.unique()), len(rows)) == (11 + 1 + 4, 2 * 11 + 1 + 2 * 4)


@pytest.mark.parametrize("kind", ARCHITECTURES.values())
def test_its_output_as_x_gives_the_same_logits(kind):
    vocabulary, batch = sample_batch()
    model = small_model(kind, vocabulary, term_apart=False).eval()
    given = small_model(kind, vocabulary, encoder="features", in_channels=model.channels).eval()
    given.load_state_dict({key: value for key, value in model.state_dict().items() if not key.startswith("encoder.")})
    with pytest.raises(InputError, match="`vectors=`"):
        given(batch)
    batch.x = model.node_features(batch).masked_fill(batch.stop_mask[:, None], torch.nan)
    assert_close(given(batch), model(batch))
    batch.x = batch.x[:, 1:]
    with pytest.raises(InputError, match="`in_channels=`"):
        given(batch)
