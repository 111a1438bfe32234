"""A contestant in a process of its own, so that no runtime's threads, allocator or crash affects another's."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import signal
import statistics
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.contestants import Contestant
from testkit.tensors import Tensors

Loader = Callable[[], Contestant]

WARM_UP_SECONDS = 0.01
BURST_SECONDS = 0.03
LONGEST_SPIN_SECONDS = 1.0


class WorkerError(Exception):
    """The contestant failed or crashed."""


def _times(call: Callable[[], object], seconds: float) -> list[float]:
    """Of at least one call, and of as many as start within the time."""
    stamps = [time.perf_counter()]
    while len(stamps) == 1 or stamps[-1] - stamps[0] < seconds:
        call()
        stamps.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(stamps)]


def _another_thread_runs() -> bool:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # the thread has ended
            state = (thread / "stat").read_text().rpartition(") ")[2][0]
            if state == "R" and int(thread.name) != threading.get_native_id():
                return True
    return False


def _burst(contestant: Contestant) -> float:
    """Seconds per call, once threads are awake and caches warm. Returns when the threads have stopped spinning."""
    _times(contestant.call, WARM_UP_SECONDS)
    seconds = statistics.median(_times(contestant.call, BURST_SECONDS))
    deadline = time.perf_counter() + LONGEST_SPIN_SECONDS
    while _another_thread_runs() and time.perf_counter() < deadline:
        time.sleep(0.002)
    return seconds * contestant.share


def _outputs(contestant: Contestant) -> Tensors:
    """Of a call that is not the first, as the timed ones are not."""
    contestant.call()
    _burst(contestant)
    return contestant.outputs()


def _serve(load: Loader, requests: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers chatter there
    loaded = functools.cache(load)
    with contextlib.suppress(EOFError):
        while request := requests.recv():
            try:
                reply = request(loaded())
            except Exception as error:
                reply = WorkerError(f"{type(error).__name__}: {error}")
            requests.send(reply)


class Worker:
    """Inherits the CPUs that this process may use."""

    def __init__(self, load: Loader) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._requests, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(load, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def outputs(self) -> Tensors:
        return list(self._ask(_outputs))

    def burst(self) -> float:
        return float(self._ask(_burst))

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._requests.close()

    def _ask(self, request: Callable[[Contestant], object]) -> Any:
        try:
            self._requests.send(request)
            reply = self._requests.recv()
        except (EOFError, OSError):
            self._process.join()
            raise WorkerError(f"its process ended with status {self._process.exitcode}") from None
        if isinstance(reply, WorkerError):
            raise reply
        return reply
