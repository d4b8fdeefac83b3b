from collections import UserDict

import pytest

from aspectgraph import BatchPredictor
from aspectgraph.errors import InputError


def test_any_mapping_of_columns_is_a_batch_but_one_row_is_not():
    predictor = BatchPredictor("bundled-fast", device="cpu", aspects=["tea"])
    frame = predictor(UserDict(id=[7, 8], text=["The tea was lovely.", "The tea was awful."]))
    assert frame[["id", "prediction"]].to_numpy().tolist() == [[7, "positive"], [8, "negative"]]
    with pytest.raises(InputError, match="batched=True"):
        predictor(UserDict(text="The tea was lovely."))
