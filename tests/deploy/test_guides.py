"""Follows docs/deploy.md and docs/plugins.md outside the checkout, and then tries what they have built."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from testkit import guides, paths
from testkit.command import Winnow

NOBODY = 65534


@pytest.fixture(scope="module")
def followed(shared):
    with tempfile.TemporaryDirectory(prefix="winnow-guides-") as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "demo").mkdir()
        shutil.copyfile(shared / "models/onnx/mnist/model.onnx", top / "demo/model.onnx")
        yield top / "demo", guides.follow(guides.snapshot(top / "winnow"), "deploy.md", "plugins.md")


@pytest.fixture
def demo(followed):
    return followed[0]


def output_of(*words, **options):
    return subprocess.check_output(list(map(str, words)), text=True, **options)


def shipped(demo, words, table="device.wtab"):
    """Runs a program with no privilege, in a folder that nobody may write, and returns what it printed."""
    folder = Path(tempfile.mkdtemp(dir=demo))
    shutil.copyfile(demo / "model.onnx", folder / "model.onnx")
    shutil.copyfile(demo / table, folder / "device.wtab")
    for path in [*folder.iterdir(), folder]:
        path.chmod(0o555)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    try:
        return output_of(*words, cwd=folder, env={"HOME": "/nonexistent"}, **user)
    finally:
        folder.chmod(0o755)


def assert_runs_tuned(demo, program, table="device.wtab"):
    assert not re.search("sqlite|papi|hwloc|vulkan|not found", output_of("ldd", program, env={"PATH": os.defpath}))
    said = shipped(demo, [program, "model.onnx", "device.wtab"], table)
    assert re.search(r"\b([1-9]\d*) of \1 plans are winners", said), said


def test_the_guides_print_what_they_promise(followed):
    for part in ("the table has a section for this device, kiosk", "winner    example.relu", "winner    onednn.matmul"):
        assert part in followed[1]


@pytest.mark.parametrize("program", ["run-model", "by-cmake/run-model", "run-static"])
def test_programs_built_against_the_installation_run_tuned(demo, program):
    assert_runs_tuned(demo, demo / program)


def test_a_program_built_with_fetchcontent_runs_tuned(demo):
    command = Winnow(demo / "prefix/bin/winnow", demo)
    command("tune", "model.onnx", "--db", "portable.db", "--threads", 1, "--ban", "simd.*")
    command("export", "--db", "portable.db", "-o", "portable.wtab")
    assert_runs_tuned(demo, demo / "fetched/build/app", "portable.wtab")


def test_the_deb_serves_wherever_it_is_unpacked(demo):
    (package,) = demo.glob("winnow_*.deb")
    output_of("dpkg-deb", "--extract", package, demo / "deb")
    usr = demo / "deb/usr"
    assert "libsqlite3" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("cmake", "-S", usr / "share/doc/winnow/examples", "-B", demo / "from-deb", f"-DCMAKE_PREFIX_PATH={usr}")
    output_of("cmake", "--build", demo / "from-deb")
    Winnow(usr / "bin/winnow", demo)("export", "-o", "deb.wtab")
    assert_runs_tuned(demo, demo / "from-deb/run-model", "deb.wtab")


def test_the_other_targets_of_the_package_link(demo):
    (demo / "targets").mkdir()
    (demo / "targets/db.c").write_text(
        "#include <winnow/winnow.h>\n"
        'int main(void) { wn_table *table; return wn_db_load_table(NULL, "winnow.db", &table, NULL); }'
    )
    (demo / "targets/CMakeLists.txt").write_text(
        """
        cmake_minimum_required(VERSION 3.21)
        project(targets C)
        find_package(winnow 0.1 REQUIRED COMPONENTS db tuner)
        foreach(name db db_shared tuner)
            add_executable(${name} db.c)
            target_link_libraries(${name} winnow::${name})
        endforeach()
        add_executable(shared ../../winnow/examples/run_model.c)
        target_link_libraries(shared winnow::winnow_shared)
        """
    )
    output_of("cmake", "-S", demo / "targets", "-B", demo / "targets/build", f"-DCMAKE_PREFIX_PATH={demo / 'prefix'}")
    output_of("cmake", "--build", demo / "targets/build")
    for name in ("db", "db_shared", "tuner"):
        output_of(demo / "targets/build" / name, cwd=demo)
    assert_runs_tuned(demo, demo / "targets/build/shared")


def test_the_manual_and_completion_know_every_option(demo):
    command, share = Winnow(demo / "prefix/bin/winnow", demo), demo / "prefix/share"
    typeset = subprocess.run(
        ["groff", "-man", "-Tascii", "-P-cbou", "-ww", share / "man/man1/winnow.1"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert typeset.stderr == ""

    def completed(*words):
        script = 'source "$0"; COMP_WORDS=(winnow "$@"); COMP_CWORD=$#; _winnow; echo "${COMPREPLY[@]}"'
        return output_of("bash", "-c", script, share / "bash-completion/completions/winnow", *words).split()

    names = re.findall(r"^  (\w+) ", command("--help").stdout, re.MULTILINE)
    assert "export" in names
    for name in names:
        options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", command(name, "--help").stdout, re.MULTILINE)
        assert name in completed(name[:2])
        assert completed(name, "--") == options
        assert all(option in typeset.stdout for option in options)
    assert completed("export", "--format", "") == completed("export", "--format", "=") == ["table", "c"]
    assert completed("tune", "--numerics", "re") == ["reproducible"]
    assert completed("tune", "mod") == []


def test_python_runs_tuned_from_the_wheel_and_from_git(demo, shared):
    (wheel,) = demo.glob("winnow_kernels-*-py3-none-linux_*.whl")
    output_of("python3", "-m", "venv", demo / "from-wheel")
    output_of(demo / "from-wheel/bin/pip", "install", "--no-compile", wheel)
    for environment in ("venv", "from-wheel"):
        programs = demo / environment / "bin"
        assert output_of(programs / "winnow", "--version") == output_of(demo / "prefix/bin/winnow", "--version")
        checks = subprocess.run(
            [programs / "python", "-I", paths.ROOT / "tests/deploy/package_checks.py", shared],
            cwd=tempfile.mkdtemp(dir=demo),
            capture_output=True,
            text=True,
            check=False,
        )
        assert checks.returncode == 0, checks.stderr
