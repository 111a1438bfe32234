"""Random numbers, by a generator in NumPy that is held to Random123's published answers."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from oracles.case import Case, DType, Oracle, narrow, ordinary, wide
from testkit.tensors import Array

# The key and the counter, each with its high word first, and the two words that they give.
KNOWN_ANSWERS = [
    (0, 0, [0x6B200159, 0x99BA4EFE]),
    (2**64 - 1, 2**64 - 1, [0x1CB996FC, 0xBB002BE7]),
    (0x03707344_13198A2E, 0x85A308D3_243F6A88, [0xC4923A9C, 0x483DF7A0]),
]


def threefry(key: int, counters: Array) -> tuple[Array, Array]:
    low, high = key % 2**32, key % 2**64 >> 32
    keys = np.array([low, high, low ^ high ^ 0x1BD11BDA], np.uint32)
    a, b = counters.astype(np.uint32) + keys[0], (counters >> 32).astype(np.uint32) + keys[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = a + b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return a, b


def draws(dtype: DType, random: Generator) -> Iterator[Case]:
    for known_key, counter, words in KNOWN_ANSWERS:
        assert [word[0] for word in threefry(known_key, np.array([counter], np.uint64))] == words
    for shape in [(1,), (3, 0), (700,), (2, 5, 9)]:
        scale, offset = ordinary(dtype, (), random), ordinary(dtype, (), random)
        key = ordinary(np.dtype(np.int64), (), random)
        u, v = ((word >> 8) / 2**24 for word in threefry(int(key), np.arange(np.prod(shape), dtype=np.uint64)))
        for name, r in {"uniform": u, "normal": np.sqrt(-2 * np.log(1 - u)) * np.cos(2 * np.pi * v)}.items():
            expected = narrow((wide(offset) + wide(scale) * r).reshape(shape), dtype)
            size = abs(float(offset)) + abs(float(scale))
            yield Case([scale, offset, key], expected, {"shape": shape, "distribution": name}, ulps=8, scale=size)


ORACLES: dict[str, Oracle] = {"random": draws}
