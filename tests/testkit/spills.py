"""Fails if a multiply-add loop of the NEON kernels keeps vectors on the stack: python -m testkit.spills BUILD."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The sources of the f32 products, and the functions in them whose sums must stay in registers.
KERNELS = {
    "tiles": "multiply_",
    "narrow": "multiply_",
    "planes": "multiply_",
    "matmul_gemv": "",
    "depthwise": "convolve_",
    "depthwise_held": "convolve_",
    "winograd_tiles": "(transform|restore)_[0-9]",
    "winograd_taps": "multiply_",
    "attention_blocks": "multiply",
}
LEAST_MULTIPLY_ADDS = 4

Code = list[tuple[int, str]]


def _functions(path: Path) -> Iterator[tuple[str, Code]]:
    words = ["aarch64-linux-gnu-objdump", "--disassemble", "--no-show-raw-insn", str(path)]
    listing = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout
    for name, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        yield name, [(int(address, 16), text) for address, text in re.findall(r"([0-9a-f]+):\s+(.*)", body)]


def _inner_loops(code: Code) -> Iterator[list[str]]:
    """Stretches that end in a conditional jump to their own start, and have no other jump."""
    for end, text in code:
        if jump := re.match(r"(?:b\.\w+|[ct]bn?z)\s.*?([0-9a-f]+) <", text):
            body = [line for address, line in code if int(jump[1], 16) <= address < end]
            if body and not any(re.match(r"(b|bl|br|ret|b\.\w+|[ct]bn?z)\b", line) for line in body):
                yield body


def main(build: Path) -> int:
    failed = False
    for source, names in KERNELS.items():
        loops = [
            (name, loop)
            for name, code in _functions(build / f"variants/CMakeFiles/winnow-neon.dir/simd/{source}.c.o")
            for loop in _inner_loops(code)
            if re.match(names, name) and sum(line.startswith(("fmla", "fmls")) for line in loop) >= LEAST_MULTIPLY_ADDS
        ]
        spilling = {name for name, loop in loops if any(re.match(r"(ld|st)\w+\s+q\d+.*\[sp", line) for line in loop)}
        print(f"{source}: {len(loops)} loops" + (f"; these spill: {', '.join(sorted(spilling))}" if spilling else ""))
        failed |= bool(spilling) or not loops
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
