import gc
import multiprocessing
import os
import pickle
import sys
import threading
from itertools import count, islice

import pytest
import torch

from aspectgraph.errors import WorkerError
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.inference.predictor import Predictor
from aspectgraph.inference.requests import request_for
from aspectgraph.inference.workers import GATE, in_main_process, ordered_map, read_in_fork
from aspectgraph.reviews.rows import TableQuery, stream_rows


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_pipe_streams_an_endless_input(bundled, workers):
    numbers = count()
    texts = (f"{n} good teas." for n in numbers)
    found = list(islice(bundled.pipe(texts, ["teas"], workers=workers), 1100))
    assert [p.start for [p] in found] == [len(str(n)) + 6 for n in range(1100)]
    assert next(numbers) <= 3500


def test_a_worker_that_dies_gives_an_error(bundled, monkeypatch):
    monkeypatch.setattr(bundled.predictor, "run", lambda *_: os._exit(9))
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


def test_the_collector_is_left_as_it_was():
    assert list(ordered_map(lambda _: gc.get_freeze_count() > 0, range(2), workers=0)) == [True, True]
    assert gc.get_freeze_count() == 0


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("with_spacy", [False, True])
def test_beside_a_gpu_this_process_only_runs_the_network(bundled, nlp, monkeypatch, workers, with_spacy):
    predictor, stages = Predictor(bundled.pipeline, torch.device("cpu"), Parser(nlp) if with_spacy else None), []
    texts = [[f"The tea was cold {n} times. The cake? Lovely.", "", f"We had {n} teas."] for n in range(9)]
    lists = [[request_for(text, None), request_for(text, ["tea"])] for some in texts for text in some]
    query = TableQuery(implicit=True, topics={"drinks": ["tea"]})
    expected = list(stream_rows(predictor, lists, query, list, lambda *done: done[2], workers=0))
    for stage in ("prepare", "run", "finish"):
        work = getattr(predictor, stage)
        monkeypatch.setattr(predictor, stage, lambda *a, stage=stage, work=work: stages.append(stage) or work(*a))
    encoder, encoded = bundled.module.encoder, []
    monkeypatch.setattr(encoder, "encode", lambda ids, work=encoder.encode: encoded.append(ids) or work(ids))
    predictor.runs_in_main_process = True
    found = list(
        stream_rows(
            predictor, lists, query, list, lambda _, requests, results: (requests[0].text, results), workers=workers
        )
    )

    def said(results):
        return [
            str(r) if isinstance(r, Exception) else [(p.start, p.label, p.group, p.context) for p in r] for r in results
        ]

    assert [(text, said(results)) for text, results in found] == [
        (r[0].text, said(e)) for r, e in zip(lists, expected, strict=True)
    ]
    assert stages == ([] if workers else ["prepare", "run", "finish"] * 4)
    assert encoded


def test_a_workers_error_comes_after_the_results_before_it():
    results = ordered_map(lambda item: 1 // (3 - item), range(9), workers=2)
    assert list(islice(results, 3)) == [0, 0, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert not multiprocessing.active_children()


class Device:
    @in_main_process
    def pid(self):
        return os.getpid()


def test_only_a_served_object_is_called_in_the_main_process():
    served, other = Device(), Device()
    [(here, there)] = ordered_map(lambda _: (served.pid(), other.pid()), [0], workers=1, served=[served])
    assert here == os.getpid()
    assert there != os.getpid()


def test_a_fork_takes_over_an_iterator_that_was_begun():
    items = ((number, os.getpid()) for number in range(100))
    next(items)
    numbers, pids = zip(*map(pickle.loads, read_in_fork(items)), strict=True)
    assert numbers == tuple(range(1, 100))
    assert os.getpid() not in pids
    assert not multiprocessing.active_children()
