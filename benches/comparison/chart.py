"""A bar chart of speed ratios on a logarithmic scale, as SVG."""

from collections.abc import Mapping
from html import escape
from math import ceil, floor, log2
from statistics import geometric_mean

TITLE = "Speed against the faster of flang and gfortran (two threads, logarithmic scale)"
WIDTH, ROW, MARGIN = 720, 22, 16
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP = 150, 650, 60
# The chart brings its own background, so it reads the same on light and dark pages.
PAPER, INK, GRID, FASTER, SLOWER = "#ffffff", "#1f2328", "#d8dee4", "#2f74c0", "#d9730d"


def draw(groups: Mapping[str, Mapping[str, float]]) -> str:
    """Each group is a heading over its bars, which start from a ratio of one."""
    powers = [log2(ratio) for ratios in groups.values() for ratio in ratios.values()]
    lowest, highest = min(floor(min(powers)), 0), max(ceil(max(powers)), 1)

    def x_of(ratio: float) -> float:
        return PLOT_LEFT + (log2(ratio) - lowest) / (highest - lowest) * (PLOT_RIGHT - PLOT_LEFT)

    marks = [text(MARGIN, 24, TITLE, weight="bold")]
    y = PLOT_TOP
    for heading, ratios in groups.items():
        top, bottom = y + ROW, y + ROW * (len(ratios) + 1)
        mean = geometric_mean(ratios.values())
        marks.append(text(MARGIN, y, f"{heading}: geometric mean {mean:.2f}x", weight="bold"))
        for tick in (2.0**power for power in range(lowest, highest + 1)):
            marks.append(box(x_of(tick) - 0.5, top - 10, 1, bottom - top, GRID))
            marks.append(text(x_of(tick), bottom + 4, f"{tick:g}x", anchor="middle"))
        for name, ratio in sorted(ratios.items(), key=lambda item: -item[1]):
            y += ROW
            left, right = sorted((x_of(1), x_of(ratio)))
            marks.append(text(PLOT_LEFT - 12, y + 5, name, anchor="end"))
            marks.append(box(left, y - 7, right - left, 15, FASTER if ratio >= 1 else SLOWER))
            marks.append(box(right + 1, y - 7, 52, 15, PAPER))
            marks.append(text(right + 6, y + 5, f"{ratio:.2f}x"))
        marks.append(box(x_of(1) - 0.5, top - 10, 1, bottom - top, INK))
        y = bottom + 2 * ROW
    height = y - ROW
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"',
            f'  viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">',
            f"<title>{TITLE}</title>",
            box(0, 0, WIDTH, height, PAPER),
            *marks,
            "</svg>\n",
        ]
    )


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'fill="{INK}" text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'
