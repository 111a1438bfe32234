"""Runs the commands of the guides, in a clone of the working tree."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from testkit import paths


def snapshot(target: Path) -> Path:
    """A repository with one commit, of every file that git does not ignore."""
    listed = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=paths.ROOT, text=True)
    for name in filter(None, listed.split("\0")):
        if (paths.ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(paths.ROOT / name, target / name)
    git = ["git", "-c", "user.name=Tests", "-c", "user.email=tests@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Snapshot"]):
        subprocess.run([*git, *words], cwd=target, check=True)
    return target


def follow(checkout: Path, *pages: str) -> str:
    """Runs the pages' `sh` blocks in one shell, and returns what it printed. The checkout's parent is $TMPDIR."""
    script = ["set -exo pipefail"]
    for page in pages:
        for block in re.findall(r"^```sh\n(.*?)^```", (checkout / "docs" / page).read_text(), re.MULTILINE | re.DOTALL):
            # Inside another project the compiler's cache is no help, and SIMD kernels take minutes.
            script += [f"export WINNOW_ISAS={'none' if 'FetchContent' in block else ''}", block]
    inherited = {name: value for name, value in os.environ.items() if name not in ("WINNOW_DB", "PYTHONPATH")}
    env = inherited | {"TMPDIR": str(checkout.parent), "CCACHE_BASEDIR": str(checkout.parent), "CC": "cc"}
    (checkout.parent / "guide.sh").write_text("\n".join(script))
    words = ["bash", str(checkout.parent / "guide.sh")]
    done = subprocess.run(
        words, cwd=checkout, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(f"a command of {pages} failed:\n{done.stdout[-6000:]}")
    return done.stdout
