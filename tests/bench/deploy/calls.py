"""What the library's own calls cost: running a plan, a hit in the cache, and opening a table."""

import ctypes
import functools
import os
import random
import statistics
import time
from collections.abc import Callable, Mapping
from ctypes import byref, c_bool, c_float, c_int64, c_void_p
from pathlib import Path

import numpy as np

from bench.ops import onednn
from testkit.library import Library, aligned

CALLS = 20_000
ROUNDS = 101
WINNERS = 100_000
RELU = 0x20  # from dnnl_types.h


def _rounds(calls: Mapping[str, Callable[[], object]]) -> dict[str, list[float]]:
    """Nanoseconds per call, in interleaved rounds. Each function makes CALLS calls, and returns a status."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS + 1):
        for name in random.sample(list(calls), len(calls)):
            start = time.perf_counter_ns()
            if calls[name]():
                raise RuntimeError(f"{name} failed")
            times[name].append((time.perf_counter_ns() - start) / CALLS)
    return {name: values[1:] for name, values in times.items()}


def plan_overheads(bridge: Path) -> dict[str, float]:
    c, found = ctypes.CDLL(str(bridge)), {}
    tensor = functools.partial(np.ones, dtype=np.float32)
    problems = {
        "add f32[16] f32[16]": [tensor(16), tensor(16)],
        "matmul f32[1,16] f32[16,16]:const f32[16]:const": [tensor((1, 16)), tensor((16, 16)), tensor(16)],
    }
    with Library(bridge) as library:
        for text, inputs in problems.items():
            runner = library.plan(text, list(map(aligned, inputs)))
            run = functools.partial(c.wn_bridge_run, *runner.call.args[:4])
            times = _rounds({str(bare): functools.partial(run, c_bool(bare), c_int64(CALLS)) for bare in (False, True)})
            added = statistics.median(np.subtract(times["False"], times["True"]))
            found[f"a plan adds to its kernel, ns: `{text}`"] = added
    return found


def cache_hits(bridge: Path, libraries: Path) -> dict[str, float]:
    c, dnnl, data = ctypes.CDLL(str(bridge)), onednn.Engine(libraries), aligned(np.ones((2, 16), np.float32))
    c.wn_bridge_repeat.restype = None
    layout = dnnl.as_it_lies(data[0])
    relu = dnnl.make("primitive_create", dnnl.describe("eltwise", RELU, layout, layout, c_float(0), c_float(0)))
    memories = [dnnl.make("memory_create", layout, dnnl.engine, c_void_p(row.ctypes.data)) for row in data]
    arguments = onednn.arguments(dict(zip((onednn.SOURCE, onednn.RESULT), memories, strict=True)))
    words = (c_void_p * 13)(relu, dnnl.stream, 2, ctypes.addressof(arguments))
    with Library(bridge) as library:
        caches = {"add": c_void_p(), "conv2d": c_void_p()}
        hit = functools.partial(c.wn_bridge_hit, library.context)
        times = _rounds(
            {"peer": functools.partial(c.wn_bridge_repeat, dnnl.c.dnnl_primitive_execute, words, c_int64(CALLS))}
            | {op: functools.partial(hit, c_bool(op != "add"), c_int64(CALLS), byref(caches[op])) for op in caches}
        )
        for cache in caches.values():
            c.wn_cache_destroy(cache)
    found = {"oneDNN's call of a ReLU of 16 elements, ns": statistics.median(times["peer"])}
    for op in caches:
        found[f"a cache hit for `{op}`, ns"] = statistics.median(times[op])
        found[f"a cache hit for `{op}`, over oneDNN's call"] = statistics.median(np.divide(times[op], times["peer"]))
    return found


def table_opening(bridge: Path, folder: Path) -> dict[str, float]:
    c, path, times = ctypes.CDLL(str(bridge)), folder / "large.wtab", []
    c.wn_bridge_write_table.restype = c_bool
    if not c.wn_bridge_write_table(os.fsencode(path), c_int64(WINNERS)):
        raise OSError(f"cannot write {path}")
    for _ in range(ROUNDS):
        table, start = c_void_p(), time.perf_counter()
        c.wn_table_open(None, os.fsencode(path), byref(table), None)
        times.append(time.perf_counter() - start)
        c.wn_table_close(table)
    return {
        f"opening a table of {WINNERS:,} winners ({path.stat().st_size / 1e6:.1f} MB), ms": statistics.median(times)
        * 1e3
    }
