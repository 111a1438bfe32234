"""The table of docs/ops.md. To rewrite it, run `python -m testkit.op_table` in tests/."""

from collections import defaultdict
from pathlib import Path

from testkit import paths
from testkit.command import Winnow

PAGE = paths.ROOT / "docs/ops.md"
HEAD = "| op | dtypes | families |\n|---|---|---|\n"


def _width(dtype: str) -> tuple[int, int, str]:
    """Floats from the widest down, then integers from the narrowest up."""
    bits = int(dtype.lstrip("bfiuol").partition("e")[0] or 0)
    return (2, 0, dtype) if dtype == "bool" else (0, -bits, dtype) if dtype[0] in "fb" else (1, bits, dtype)


def current(winnow: Winnow) -> str:
    """The page with the table that `winnow ops` gives."""
    rows = sorted(winnow.json("ops"), key=lambda row: row["op"])
    everything = {dtype for row in rows for dtype in row["types"]}
    lines = []
    for row in rows:
        groups = defaultdict(list)
        for dtype in sorted(row["types"], key=_width):
            groups[" ".join(row["families_by_type"][dtype])].append(dtype)
        for families, dtypes in sorted(groups.items(), key=lambda group: -len(group[0])):
            lines.append(
                f"| `{row['op']}` | {'all' if set(dtypes) == everything else ' '.join(dtypes)} | {families} |\n"
            )
    return PAGE.read_text().partition(HEAD)[0] + HEAD + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(current(Winnow(paths.program(), Path.cwd())))
