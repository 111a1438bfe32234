"""Calls from Python take longer than the smallest ops, so each contestant's function is called many times from C."""

import ctypes
import functools
import time
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_void_p
from pathlib import Path
from typing import Any

from bench.contestants import Contestant
from testkit.tensors import Tensors

MOST_ARGUMENTS = 13  # as bridge.c has it
LEAST_SECONDS = 1e-3


def _word(argument: Any) -> int | None:
    return argument if argument is None or isinstance(argument, int) else ctypes.cast(argument, c_void_p).value


def repeated(
    bridge: Path, function: Any, arguments: Sequence[Any], outputs: Callable[[], Tensors], owner: object
) -> Contestant:
    """The arguments are integers or pointers."""
    words = (c_void_p * MOST_ARGUMENTS)(*map(_word, arguments))
    repeat = functools.partial(ctypes.CDLL(str(bridge)).wn_bridge_repeat, ctypes.cast(function, c_void_p), words)
    repeat(c_int64(1))
    count = 1
    while True:
        start = time.perf_counter()
        repeat(c_int64(count))
        if time.perf_counter() - start > LEAST_SECONDS:
            return Contestant(functools.partial(repeat, c_int64(count)), outputs, (owner, arguments), 1 / count)
        count *= 2
