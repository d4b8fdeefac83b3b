import pytest
import torch
from forests import sample_store, small_model
from torch.testing import assert_close

from aspectgraph.devices import choose_device
from aspectgraph.errors import InputError
from aspectgraph.models import RepWalk
from aspectgraph.models.execution import inference_batch_size, logits_of


def test_running_out_of_memory_halves_the_batch_and_goes_on(monkeypatch):
    vocabulary, store = sample_store()
    model, sizes = small_model(RepWalk, vocabulary), []
    expected, trace = logits_of(model, store), model.trace

    def cramped(batch):
        sizes.append(batch.num_graphs)
        if batch.num_graphs > 2:
            raise torch.OutOfMemoryError
        return trace(batch)

    monkeypatch.setattr(model, "trace", cramped)
    assert_close(logits_of(model, store), expected)
    assert sizes == [5, 3, 2, 1, 1, 1]


def test_a_gpus_batch_fits_its_free_memory(monkeypatch):
    model = RepWalk(sample_store()[0], vectors=None)
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    sizes = []
    for gigabytes in (78, 4):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=gigabytes * 2**30: (free, free))
        sizes.append(inference_batch_size(model, torch.device("cuda")))
    assert sizes == [32_768, 2330]


def test_auto_passes_over_a_gpu_that_does_not_work_and_mps_is_refused(monkeypatch, caplog):
    def ones(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device().type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(InputError, match='device="cpu"'):
        choose_device("mps")
