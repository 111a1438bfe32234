"""A process that competes for one CPU and for memory, in irregular bursts."""

import contextlib
import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np

BYTES = 128 << 20  # more than the caches hold
CHUNK = 256 << 10

# A burst, and a pause, is as likely to fall into any doubling between these.
SHORTEST_SECONDS, LONGEST_SECONDS = 1e-4, 2e-2


def _compete(parent: int, ready: Event) -> None:
    def spell() -> float:
        return float(SHORTEST_SECONDS * (LONGEST_SECONDS / SHORTEST_SECONDS) ** random.random())

    chunks = np.ones((BYTES // CHUNK, CHUNK), np.uint8)
    ready.set()
    while os.getppid() == parent:
        end = time.perf_counter() + spell()
        while time.perf_counter() < end:
            chunks[random.randrange(len(chunks))] = chunks[random.randrange(len(chunks))]
        time.sleep(spell())


@contextlib.contextmanager
def neighbour() -> Iterator[Callable[[], float]]:
    """It inherits the CPUs that this process may use. Yields a function that tells its CPU seconds so far."""
    spawn = multiprocessing.get_context("spawn")
    ready = spawn.Event()
    process = spawn.Process(target=_compete, args=(os.getpid(), ready), daemon=True)
    process.start()

    def cpu_seconds() -> float:
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    try:
        if not ready.wait(60):
            raise RuntimeError("the competing process did not start")
        yield cpu_seconds
    finally:
        process.kill()
        process.join()
