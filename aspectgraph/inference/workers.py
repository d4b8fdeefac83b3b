"""Mapping a function over a stream in forked processes, in order and with bounded memory."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from typing import Any, TypeVar

import torch

from aspectgraph.errors import WorkerError

T = TypeVar("T")
R = TypeVar("R")
_MAX_AUTOMATIC = 8
# A worker's memory grows, through caches and copy-on-write. So after this many items each, the workers are replaced.
_ITEMS_PER_WORKER = 40
_task: Any = None


class _Gate:
    """Keeps forks away from threads that are inside a model.

    A fork copies every lock as it stands, in Python and in torch's libraries alike, but not the thread that
    would have released it. Any number of threads may be inside; a fork waits until none is.
    """

    def __init__(self) -> None:
        self._entry, self._idle, self._inside = threading.Lock(), threading.Condition(), 0
        self._used = False

    def after_fork(self) -> None:
        """Runs in any child, such as those of spaCy's `n_process`."""
        self._entry, self._idle, self._inside = threading.Lock(), threading.Condition(), 0
        if self._used:
            torch.set_num_threads(1)  # OpenMP would wait for ever on the parent's threads.

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Not re-entrant."""
        self._used = True
        with self._entry, self._idle:
            self._inside += 1
        try:
            yield
        finally:
            with self._idle:
                self._inside -= 1
                self._idle.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._entry:
            with self._idle:
                self._idle.wait_for(lambda: not self._inside)
            yield


GATE = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=GATE.after_fork)


def automatic_workers() -> int:
    """One per core, up to eight. A worker inherits the loaded model by forking, which is safe only on Linux."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 0
    cores = min(len(os.sched_getaffinity(0)), torch.get_num_threads(), _MAX_AUTOMATIC)
    return cores if cores > 1 else 0


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _start(task: Callable[[Any], Any], parent: int) -> None:
    global _task
    _task = task
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def _run(item: Any) -> Any:
    return _task(item)


@contextmanager
def _old_objects_frozen() -> Iterator[None]:
    """Keep the garbage collector away from the objects that exist now, unless the program has done so itself.

    A stream of results sets off full collections. Each would go through all that torch and spaCy have imported, which
    costs more than making the results, and in a forked worker would copy that memory.
    """
    if is_ours := not gc.get_freeze_count():
        gc.freeze()
    try:
        yield
    finally:
        if is_ours:
            gc.unfreeze()


def ordered_map(task: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`map(task, items)`. Workers read at most two items each ahead of the caller."""
    items = iter(items)
    with _old_objects_frozen():
        if workers < 1 or sys.platform != "linux":
            yield from map(task, items)
        for first in items:
            yield from _map_in_pool(task, chain([first], islice(items, workers * _ITEMS_PER_WORKER - 1)), workers)


def _map_in_pool(task: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (task, os.getpid()))
    waiting: deque[Future[R]] = deque()
    try:
        for number, item in enumerate(items):
            with nullcontext() if number else GATE.exclusive():  # The first item forks all the workers.
                waiting.append(pool.submit(_run, item))
            if len(waiting) >= 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise WorkerError(
            "A worker process died, most often for lack of memory. Use fewer, with `workers=`. "
            "A job that writes a file can be resumed from where it stopped."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
