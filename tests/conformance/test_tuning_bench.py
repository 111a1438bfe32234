"""The benchmarks of the tuner run, and draw the right conclusions from their times. No test here asserts a time."""

import json
import math
import os
import subprocess
import sys

import pytest

from bench.race import Race
from bench.tuning import budget, decisions, models
from bench.tuning.ratios import Ratio, cell
from testkit import paths


def test_each_process_is_one_observation_and_a_disturbed_round_does_not_count():
    race = Race({"a": [2, 2, 90, 8, 8, 8], "b": [1, 1, 1, 1, 7, 1]})
    row = Ratio.of(race, "a", "b", rounds=3).row()
    assert row["ratio"] == pytest.approx(4)
    assert row["high"] == pytest.approx(4 * 2**12.71)


@pytest.mark.parametrize(("limit", "verdict"), [(1.2, "met"), (1.09, "unclear"), (1.05, "missed")])
def test_limit_is_missed_only_below_the_whole_interval(limit, verdict):
    row = Ratio([math.log(ratio) for ratio in (1.09, 1.1, 1.11)]).row(limit)
    assert row["verdict"] == verdict
    assert cell(row).startswith("1.100 [1.075, 1.125]")


def test_parts_run_with_tiny_settings_and_reuse_their_tunings(shared, winnow_path, tmp_path):
    def run(*parts):
        words = [sys.executable, "-m", "bench.tuning", *parts, "--build", winnow_path.parents[1], "--folder", tmp_path]
        words += ["--models", "mnist", "--rounds", "1", "--processes", "1", "--tunings", "1", "--budgets", "0.1s"]
        words += ["--budget", "1s", "--exhaustive-budget", "0.5s", "--sweep-budget", "0.5s", "--json"]
        env = os.environ | {"PYTHONPATH": str(paths.ROOT / "tests")}
        return json.loads(subprocess.run(words, env=env, stdout=subprocess.PIPE, check=False).stdout)

    results = run("decisions", "budget", "models")
    for name, part in {"decisions": decisions, "budget": budget, "models": models}.items():
        assert results[name]["notes"] == []
        assert any(line.startswith("| ") for line in part.markdown(results[name]))
    assert len(results["decisions"]["cases"]) == 4
    (row,) = results["models"]["by_threads"][0]["models"]
    assert row["ratios"].keys() == models.LIMITS.keys()

    (again,) = run("models", "--entrants", "exhaustive")["models"]["by_threads"][0]["models"]
    assert again["tunings"] == row["tunings"]
