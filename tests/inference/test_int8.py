import pytest
import torch

import aspectgraph


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bundled", "bundled-fast"])
def test_in_int8_a_text_does_not_depend_on_its_neighbours(name, labelled_rows):
    model = aspectgraph.load(name, device="cpu")
    model.module.encoder.use_int8()
    pairs = [
        (f"{text} {'Really. ' * (n % 3)}".replace(".", ","), [aspect])
        for n, (text, aspect, _) in enumerate(labelled_rows[:60])
    ]
    together, alone = (
        torch.tensor([p.confidence for found in model.pipe(pairs, batch_size=size) for p in found])
        for size in (None, 1)
    )
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=0)
