"""Draws comparisons as an SVG: a bar per row, as long as Decant's advantage on a log scale."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from benchmarks.comparison import Comparison

COLUMNS = 2
PANEL_WIDTH = 470
LINE = 18
PARITY = 240  # where a panel has its line for "as good as the best rival"
DOUBLING = 52
AHEAD, BEHIND, INK = "#2a7ab0", "#c8553d", "#222"


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    spelled = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, spelled)
    element.text = text
    return element


def draw_panel(panel: Element, comparison: Comparison) -> None:
    add(panel, "text", comparison.title, x=12, y=0, font_weight="bold")
    for index, row in enumerate(comparison.rows, 1):
        y = index * LINE
        end = round(PARITY + DOUBLING * math.log2(min(max(row.advantage, 0.5), 10)))
        left, right = sorted((PARITY, end))
        color = AHEAD if row.advantage >= 1 else BEHIND
        add(panel, "text", row.name, x=12, y=y)
        add(panel, "rect", x=left, y=y - 11, width=right - left, height=13, fill=color)
        add(panel, "text", f"{row.advantage:.2f}x", x=right + 5, y=y)
    bottom = len(comparison.rows) * LINE + 5
    add(panel, "line", x1=PARITY, x2=PARITY, y1=4, y2=bottom, stroke=INK)


def write_plot(comparisons: Sequence[Comparison], path: Path) -> None:
    font = {"font-family": "sans-serif", "font-size": "12", "fill": INK}
    svg = Element("svg", font, xmlns="http://www.w3.org/2000/svg")
    add(svg, "rect", width="100%", height="100%", fill="white")
    caption = "The best rival's time or memory over Decant's, on a logarithmic scale"
    add(svg, "text", caption, x=12, y=22, font_size=14)
    tops = [3 * LINE] * COLUMNS
    for comparison in comparisons:
        column = tops.index(min(tops))
        place = f"translate({column * PANEL_WIDTH} {tops[column]})"
        draw_panel(add(svg, "g", transform=place), comparison)
        tops[column] += (len(comparison.rows) + 2) * LINE
    svg.set("viewBox", f"0 0 {COLUMNS * PANEL_WIDTH} {max(tops) - LINE}")
    indent(svg)
    ElementTree(svg).write(path, encoding="utf-8")
