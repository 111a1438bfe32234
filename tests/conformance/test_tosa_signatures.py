"""Every row of the table of TOSA signatures is listed with its needs, has variants, and agrees with Arm's model."""

import csv
import functools

import numpy as np
import pytest

from testkit import paths
from testkit.command import Winnow
from testkit.dtypes import float_info, numbers
from testkit.library import Library
from testkit.tosa_cases import Cases

TABLE = paths.SHARED / "coverage/tosa_signatures.tsv"
UNTYPED = {
    "cond_if": "controlflow",
    "while_loop": "controlflow",
    "custom": "pro_int|pro_fp",
    "const_shape": "pro_int|pro_fp",
}


@functools.cache
def signatures():
    """By op and types. One that has a row for a profile and another for an extension needs both."""
    found = {}
    for row in csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t") if TABLE.is_file() else []:
        key = row["op"], tuple(row["types"].split())
        found[key] = row | ({"requires": f"{found[key]['requires']}+{row['requires']}"} if key in found else {})
    return found


every_signature = pytest.mark.parametrize("key", signatures(), ids=lambda key: "-".join([key[0], *key[1]]))


@pytest.fixture(scope="module")
def listed(winnow_path, tmp_path_factory):
    rows = Winnow(winnow_path, tmp_path_factory.mktemp("ops")).json("ops", "--profile", "1.1-draft")
    by_key = {(row["op"], tuple(row["types"])): row for row in rows}
    assert len(by_key) == len(rows)
    return by_key


def test_the_listing_equals_the_table(shared, listed):
    assert len(TABLE.read_text().splitlines()) == 401
    wanted = {key: (row["requires"], row["version"]) for key, row in signatures().items()}
    wanted |= {(op, ()): (needs, "1.0") for op, needs in UNTYPED.items()}
    assert {key: (row["requires"], row["version"]) for key, row in listed.items()} == wanted


@pytest.mark.parametrize(
    "device",
    [
        "pro_int",
        "1.0,pro_fp",
        "pro_int,int16,int4",
        "bf16,fp8e4m3",
        "1.0,fp8e4m3,fp8e5m2",
        "fp8e4m3,fp8e5m2,fft",
        "pro_fp,variable",
    ],
)
def test_a_profile_lists_what_such_a_device_has(shared, winnow, device):
    words = set(device.split(","))

    def has(row):
        met = all(words & set(part.split("|")) for part in row["requires"].split("+"))
        return met and (row["version"] == "1.0" or "1.0" not in words)

    rows = winnow.json("ops", "--profile", device)
    assert {(row["op"], tuple(row["types"])) for row in rows if row["types"]} == {
        key for key, row in signatures().items() if has(row)
    }


@every_signature
def test_each_family_has_a_variant(listed, key):
    assert set(listed[key]["families"]) >= {"portable", "simd", "openmp"}


def mistakes(result, expected, allowed):
    """A narrow float may be any value within the bound, rounded, and an f32 too small to be normal may be 0."""
    got, wanted = numbers(result), numbers(expected)
    right = (got == wanted) | ((got != got) & (wanted != wanted))
    if allowed is not None:
        info = float_info(result.dtype)
        rounding = np.maximum(float(info.eps) * np.abs(wanted), float(info.smallest_subnormal)) / 2
        slack = allowed + float(np.finfo(np.float32).tiny) + (rounding if result.itemsize < 4 else 0)
        right |= np.isfinite(wanted) & (np.abs(got - wanted) <= slack)
        right |= got == numbers(wanted.astype(result.dtype))
    return [f"{got[at]} at {at}, not {wanted[at]}" for at in (tuple(map(int, i)) for i in np.argwhere(~right)[:3])]


def expectations(key, cases, folder):
    """For each check, the reference model's result, and the error that is allowed if there may be any."""
    bounds = [check.bound for check in cases.checks]
    own = cases.expected(folder) if not all(bounds) else bounds
    if not any(bounds):
        return [(tensor, None) for tensor in own]
    exact = cases.expected(folder, precise=True)
    sizes = Cases(*key, sizes=True).expected(folder, precise=True) if cases.sums else exact
    return [
        (y, bound(y, size)) if bound else (tensor, None)
        for bound, tensor, y, size in zip(bounds, own, exact, sizes, strict=True)
    ]


@every_signature
def test_results_agree_with_the_reference_model(winnow_path, tmp_path, listed, key):
    failures = []
    with np.errstate(all="ignore"):
        cases = Cases(*key, draft=signatures()[key]["version"] != "1.0")
        wanted = expectations(key, cases, tmp_path)
        for family, threads in [("any", 1), ("portable", 1), ("simd", 1), ("openmp", 2)]:
            with Library(paths.bridge(winnow_path), threads, family=family) as library:
                program = cases.program(library, tmp_path)
                results = program.run()
                for check, declared, result, (expected, allowed) in zip(
                    cases.checks, cases.outputs, results, wanted, strict=True
                ):
                    assert result.shape == expected.shape == declared.shape
                    failures += [
                        f"{family}, case {check.label}: {text}" for text in mistakes(result, expected, allowed)
                    ]
                choices = {plan.choice.partition(":")[0] for plan in program.plans}
            if family == "portable" and not any(
                choice.startswith("portable." + listed[key]["maps_to"]) for choice in choices
            ):
                failures.append(f"it ran as {choices}")
            if family == "simd" and not any(choice.startswith("simd.") for choice in choices):
                failures.append(f"no SIMD variant took it: {choices}")
    assert not failures, "\n".join(failures[:12])
