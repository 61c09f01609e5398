"""Figures as a Markdown table and as an SVG chart."""

import math
from html import escape

from .harness import Figure, number


def _row(*cells: str) -> str:
    widths = (62, 7, 16, 4, 4, 6, 0)
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |"


def header() -> str:
    return (_row("work", "median", "range", "must", "aim", "meets", "sides") + "\n"
            + "|---" * 7 + "|")


def _verdict(figure: Figure) -> str:
    if figure.must is None:
        return ""
    if figure.aim is not None and figure.reaches(figure.aim):
        return "aim"
    return "must" if figure.reaches(figure.must) else "MISSED"


def row(figure: Figure) -> str:
    spread = f"{number(min(figure.samples))} to {number(max(figure.samples))}"
    must, aim = (number(target) if target else "" for target in (figure.must, figure.aim))
    return _row(figure.title, number(figure.median), spread, must, aim, _verdict(figure),
                figure.detail)


def remark(name: str, text: str) -> str:
    return _row(name, "", "", "", "", "", text)


def chart(figures: list[Figure]) -> str:
    """The ratios of speeds that have a target, as bars from 1 on a logarithmic axis."""
    shown = [figure for figure in figures if figure.must and not figure.lower_is_better]
    ticks = (0.1, 0.3, 1, 3, 10, 30, 100)
    left, width, step = 440, 420, 26
    bottom = step * (len(shown) + 1)

    def x(ratio: float) -> float:
        share = math.log(ratio / ticks[0]) / math.log(ticks[-1] / ticks[0])
        return round(left + width * min(1, max(0, share)), 1)

    def line(x1: float, y1: float, x2: float, y2: float, colour: str, thickness: int = 1) -> str:
        return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}" stroke-width="{thickness}"/>'

    def text(at: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in ticks:
        parts += [line(x(tick), step / 2, x(tick), bottom - step / 3, "#ddd"),
                  text(x(tick), bottom + 6, "middle", f"{tick}")]
    for position, figure in enumerate(shown, start=1):
        y, must = position * step, x(figure.must or 1)
        parts += [text(left - 10, y + 4, "end", figure.title),
                  line(x(1), y, x(figure.median), y, "#6a9fcb", 14),
                  line(x(min(figure.samples)), y, x(max(figure.samples)), y, "black"),
                  line(must, y - 10, must, y + 10, "#c33", 2),
                  text(left + width + 50, y + 4, "end", number(figure.median))]
    parts.append(text(left + width / 2, bottom + 28, "middle",
                      "ratio of speeds: median, range, and the target in red"))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + width + 60}"'
            f' height="{bottom + 40}" font-family="sans-serif" font-size="13">\n'
            + "\n".join(parts) + "\n</svg>\n")
