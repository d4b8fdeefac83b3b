import multiprocessing
import os
import sys
import threading
from itertools import count, islice

import pytest
import torch

from aspectgraph.errors import WorkerError
from aspectgraph.inference.predictor import Predictor
from aspectgraph.inference.requests import request_for
from aspectgraph.inference.workers import GATE, ordered_map


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_pipe_streams_an_endless_input(bundled, workers):
    numbers = count()
    texts = (f"{n} good teas." for n in numbers)
    found = list(islice(bundled.pipe(texts, ["teas"], workers=workers), 1100))
    assert [p.start for [p] in found] == [len(str(n)) + 6 for n in range(1100)]
    assert next(numbers) <= 3500


def test_a_worker_that_dies_gives_an_error(bundled, monkeypatch):
    monkeypatch.setattr(bundled.predictor, "judge", lambda *_: os._exit(9))
    with pytest.raises(WorkerError, match="worker process died"):
        list(bundled.pipe(["Good tea."] * 1500, workers=2))


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux alone.")
@pytest.mark.parametrize("size", [0, 12, 13])
def test_workers_are_replaced_before_they_grow(monkeypatch, size):
    monkeypatch.setattr("aspectgraph.inference.workers._ITEMS_PER_WORKER", 2)
    kept = []

    def task(item):
        kept.append(item)
        return item, len(kept)

    results = list(ordered_map(task, range(size), workers=2))
    assert [item for item, _ in results] == list(range(size))
    assert all(held <= 4 for _, held in results)
    assert not kept
    assert not multiprocessing.active_children()


def test_no_worker_inherits_a_lock_from_a_thread_inside_a_model():
    lock, holding = threading.Lock(), threading.Event()

    def use_the_model():
        with GATE.in_use(), lock:
            holding.set()
            threading.Event().wait(0.3)

    thread = threading.Thread(target=use_the_model)
    thread.start()
    holding.wait()
    assert list(ordered_map(lambda _: lock.locked(), range(2), workers=2)) == [False, False]
    thread.join()


def test_a_gpu_gets_several_chunks_at_once(bundled, monkeypatch):
    predictor, sizes = Predictor(bundled.pipeline, torch.device("cpu")), []

    def judge(requests, *_):
        sizes.append(len(requests))
        return [request.text for request in requests]

    monkeypatch.setattr(predictor, "device", torch.device("cuda"))
    monkeypatch.setattr(predictor, "judge", judge)
    texts = [[f"Tea {chunk} {n}" for n in range(3)] for chunk in range(9)]
    chunks = ([request_for(text, ["tea"]) for text in some] for some in texts)
    assert list(predictor.stream(chunks, lambda _, results: results, workers=0, batch_size=6)) == texts
    assert sizes == [12, 12, 3]
