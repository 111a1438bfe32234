"""The ratios to the fastest peer as a bar chart, in SVG."""

import math
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from bench.suite import Row

COLOURS = {"tuned": "#1f6fb2", "untuned": "#a9c7e2"}
LEFT, TOP, PANEL, GAP, ROW, BAR = 110, 56, 300, 40, 26, 9


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _bar(x: float, y: float, width: float, mode: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR}" fill="{COLOURS[mode]}"/>'


def _panel(rows: Sequence[Row], names: Sequence[str], left: int, most: float) -> Iterator[str]:
    threads, bottom, scale = rows[0]["threads"], TOP + ROW * len(names), PANEL / most
    yield _text(left, TOP - 8, f"{threads} thread{'s' * (threads > 1)}")
    for row in rows:
        for place, mode in enumerate(COLOURS):
            if ratio := row["ratios"][mode].get("fastest"):
                y = TOP + ROW * names.index(row["name"]) + place * (BAR + 1)
                yield _bar(left, y, ratio * scale, mode)
                if mode == "tuned":
                    yield _text(left + ratio * scale + 4, y + BAR, f"{ratio:.2f}")
    for tick in range(int(most) + 1):
        yield _text(left + tick * scale, bottom + 14, str(tick), "middle")
    yield f'<path d="M{left + scale:.0f} {TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="3 2"/>'


def svg(rows: Sequence[Row]) -> str:
    names = list(dict.fromkeys(row["name"] for row in rows))
    counts = list(dict.fromkeys(row["threads"] for row in rows))
    ratios = [ratio.get("fastest", 1) for row in rows for ratio in row["ratios"].values()]
    most = math.ceil(2 * max([1, *ratios])) / 2
    width, height = LEFT + max(len(counts), 2) * (PANEL + GAP), TOP + ROW * len(names) + 24
    parts = [f'<rect width="{width}" height="{height}" fill="#fff"/>']
    parts.append(_text(8, 18, "The fastest peer's time divided by Winnow's. Past the dashed line, Winnow is faster."))
    for place, mode in enumerate(COLOURS):
        parts += [_bar(width - 170 + 76 * place, 9, 14, mode), _text(width - 152 + 76 * place, 18, mode)]
    parts += [_text(LEFT - 8, TOP + ROW * place + 14, name, "end") for place, name in enumerate(names)]
    for place, threads in enumerate(counts):
        parts += _panel([row for row in rows if row["threads"] == threads], names, LEFT + place * (PANEL + GAP), most)
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    return "\n".join([f'<svg {frame} font-family="sans-serif" font-size="12" fill="#222">', *parts, "</svg>", ""])
