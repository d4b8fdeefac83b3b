"""Mapping a function over a stream in forked processes, in order and with bounded memory.

A forked process can't use a GPU. So beside one, a worker does all else, and has the main process call the methods that
are marked `in_main_process`.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from itertools import chain, islice, repeat, takewhile
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

import torch

from aspectgraph.errors import WorkerError

T = TypeVar("T")
R = TypeVar("R")
Method = TypeVar("Method", bound=Callable[..., Any])
_MAX_AUTOMATIC = 8
# A worker's memory grows, through caches and copy-on-write. So after this many items each, the workers are replaced.
_ITEMS_PER_WORKER = 40
# What a worker sends: a call for the main process to make, an item's result, or the error that the item raised.
_CALL, _RESULT, _ERROR = range(3)
# In a worker: by the id of each object that the main process serves, the connection to that process.
_servers: dict[int, Connection] = {}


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


def _send(connection: Connection, message: object) -> None:
    # `Connection.send` would put tensors in shared memory, of which a container has little.
    connection.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def in_main_process(method: Method) -> Method:
    """Mark a method that needs the device. Where its object is served, a worker sends the arguments, and waits."""

    @wraps(method)
    def call(self: object, *arguments: object) -> object:
        if (connection := _servers.get(id(self))) is None:
            return method(self, *arguments)
        _send(connection, (_CALL, (id(self), method.__name__, arguments)))
        return connection.recv()

    return cast(Method, call)


def _work(task: Callable[[Any], Any], connection: Connection, served: Iterable[int], parent: int) -> None:
    """The life of a worker."""
    _servers.update(dict.fromkeys(served, connection))
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    with suppress(EOFError, OSError):  # The main process has gone.
        while True:
            item = connection.recv()
            try:
                _send(connection, (_RESULT, task(item)))
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                _send(connection, (_ERROR, error))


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


def ordered_map(task: Callable[[T], R], items: Iterable[T], workers: int, served: Sequence[object] = ()) -> Iterator[R]:
    """`map(task, items)`. Workers read at most two items each ahead of the caller.

    The methods of the `served` objects that are marked `in_main_process` run here, while the caller waits for a result.
    """
    items = iter(items)
    with _old_objects_frozen():
        if workers < 1 or sys.platform != "linux":
            yield from map(task, items)
        for first in items:
            pool = _Pool({id(one): one for one in served})
            try:
                pool.fork(task, workers)
                yield from pool.map(chain([first], islice(items, workers * _ITEMS_PER_WORKER - 1)))
            finally:
                pool.close()


def read_in_fork(items: Iterable[object]) -> Iterator[bytes]:
    """The items, pickled. A forked process takes the iterator over, so this one must not use it again."""
    pickles, pool = map(pickle.dumps, items), _Pool({})
    try:
        pool.fork(lambda _: next(pickles, b""), 1)
        yield from takewhile(bool, pool.map(repeat(None)))
    finally:
        pool.close()


@contextmanager
def _reaching_worker() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise WorkerError(
            "A worker process died, most often for lack of memory. Use fewer, with `workers=`. "
            "A job that writes a file can be resumed from where it stopped."
        ) from error


class _Pool:
    """Forked workers, each with a connection. The main process writes only to one that is waiting to read."""

    def __init__(self, served: dict[int, object]) -> None:
        self.served = served
        self.processes: dict[Connection, multiprocessing.process.BaseProcess] = {}

    def fork(self, task: Callable[[Any], Any], workers: int) -> None:
        context = multiprocessing.get_context("fork")
        with GATE.exclusive():
            for _ in range(workers):
                ours, theirs = context.Pipe()
                with theirs:
                    process = context.Process(target=_work, args=(task, theirs, self.served, os.getpid()), daemon=True)
                    process.start()
                self.processes[ours] = process

    def close(self) -> None:
        for connection, process in self.processes.items():
            process.kill()
            process.join()
            connection.close()

    def map(self, items: Iterable[Any]) -> Iterator[Any]:
        numbered, idle, yielded = enumerate(items), list(self.processes), 0
        busy: dict[Connection, int] = {}
        finished: dict[int, tuple[int, Any]] = {}
        while True:
            room = min(len(idle), 2 * len(self.processes) - len(busy) - len(finished))
            for number, item in islice(numbered, room):
                busy[connection := idle.pop()] = number
                with _reaching_worker():
                    _send(connection, item)
            if yielded in finished:
                kind, value = finished.pop(yielded)
                if kind == _ERROR:
                    raise value
                yield value
                yielded, timeout = yielded + 1, 0  # See to the workers that are ready, and go on at once.
            elif busy:
                timeout = None
            else:
                return
            for connection in cast(list[Connection], wait(list(busy), timeout)):
                if outcome := self._hear(connection):
                    finished[busy.pop(connection)] = outcome
                    idle.append(connection)

    def _hear(self, connection: Connection) -> tuple[int, Any] | None:
        """Take a worker's message. Return its item's outcome, or make the call that it asks for."""
        with _reaching_worker():
            kind, content = connection.recv()
        if kind != _CALL:
            return kind, content
        owner, name, arguments = content
        with GATE.in_use():
            result = getattr(self.served[owner], name)(*arguments)
        with _reaching_worker():
            _send(connection, result)
        return None
