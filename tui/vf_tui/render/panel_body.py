"""The inside of a panel at some size: a table with flat bars, or a chart of upright ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from vf_tui.render.frames import filled, meter, shares
from vf_tui.render.lines import LEVELS, Line, sized
from vf_tui.render.panels import Entry, Panel
from vf_tui.render.safe import clean_line

_LEAST_CHART_ROWS = 7
_THICK_BAR = 8
_LEAST_FLAT_BAR = 4
_WIDEST_BARE_GAP = 24
"""Across a wider one, dots lead the eye from a name to its figures."""
_LEAST_NAME, _WIDEST_NAME = 10, 44
"""A name that is longer than its room goes on over more rows."""
_MOST_CHARS = 400
_WORD = re.compile(r"[^ _/]+[ _/]*|[ _/]+")


class Spot(NamedTuple):
    """Where an entry is drawn."""

    entry: Entry
    x: int
    y: int
    width: int
    height: int
    is_upright: bool = False


@dataclass
class Body:
    width: int
    lines: list[Line] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)
    """Of the entries that a cursor can stop at."""

    def add(self, entry: Entry, lines: list[Line]) -> None:
        if entry.cells or entry.choice:
            self.spots.append(Spot(entry, 0, len(self.lines), self.width, len(lines)))
        self.lines += lines

    def say(self, entry: Entry) -> None:
        self.add(entry, [[(row, entry.ink)] for row in _wrapped(entry.name, self.width)])


def _wrapped(text: str, width: int) -> list[str]:
    text = clean_line(text if len(text) <= _MOST_CHARS else f"{text[:_MOST_CHARS]}…")
    if cell_len(text) <= width:
        return [text]
    rows = [""]
    for word in _WORD.findall(text):
        if rows[-1] and cell_len(rows[-1] + word.rstrip()) > width:
            rows.append("")
        rows[-1] += word
    return [part for row in rows for part in chop_cells(row.rstrip(), max(2, width))]


def _cell_widths(panel: Panel) -> list[int]:
    rows = [panel.heads, *(entry.cells for entry in panel.rows)]
    return [
        max(cell_len(row[place]) for row in rows if row[place:]) + 1
        for place in range(max(map(len, rows)))
    ]


def _name_widths(panel: Panel) -> list[int]:
    return sorted(cell_len(clean_line(entry.name)) for entry in panel.rows) or [0]


def least_width(panel: Panel) -> int:
    """At which most of its names take one row each."""
    if panel.scale:
        return len(panel.rows) + max(map(len, panel.scale)) + 1
    names = _name_widths(panel)
    return min(_WIDEST_NAME, names[len(names) * 3 // 4]) + sum(_cell_widths(panel))


def table_body(panel: Panel, width: int) -> Body:
    body, sizes = Body(width), _cell_widths(panel)
    names = min(_name_widths(panel)[-1], max(_LEAST_NAME, width - sum(sizes)))
    spare = max(0, width - names - sum(sizes))
    has_bars = spare > _LEAST_FLAT_BAR and any(row.bar is not None for row in panel.rows)
    if spare > len(sizes) + (2 * _LEAST_FLAT_BAR if has_bars else 0):
        sizes, spare = [size + 1 for size in sizes], spare - len(sizes)

    def figures(cells: Sequence[str]) -> str:
        return "".join(cell.rjust(size) for cell, size in zip(cells, sizes, strict=False))

    heads = panel.heads
    for entry in panel.entries:
        if not entry.cells:
            body.say(entry)
            continue
        if heads:
            body.lines.append([(" " * (names + spare) + figures(heads), "dim")])
            heads = ()
        ink = entry.ink if entry.bar is None and entry.ink != "live" else ""
        first, *rest = _wrapped(entry.name, names)
        name = sized([(first, ink)], names + spare)
        if has_bars and entry.bar is not None:
            name = [*sized([(first, ink)], names + 1), *meter(entry.bar, spare - 1, entry.ink)]
        elif spare > _WIDEST_BARE_GAP:
            gap = names + spare - cell_len(first)
            name = [(first, ink), (" " + "·" * (gap - 1), "faint")]
        line = [*name, (figures(entry.cells), "")]
        more: list[Line] = [[(row, ink)] for row in rest]
        body.add(entry, [line, *more])
    return body


def chart_body(panel: Panel, width: int, height: int) -> Body:
    """Each bar has its figure on top where all fit. Otherwise there is a scale at the left."""
    assert panel.scale is not None
    body, bars = Body(width), panel.rows
    for entry in panel.sentences:
        body.say(entry)
    has_figures = max(len(bar.cells[0]) for bar in bars) < width // len(bars)
    margin = 0 if has_figures else max(map(len, panel.scale)) + 1
    slots, thickness = _slots(width - margin, len(bars))
    top, rows = len(body.lines), max(_LEAST_CHART_ROWS, height - len(body.lines)) - 2
    eighths = [filled(bar.bar or 0, 8 * (rows - has_figures)) for bar in bars]
    for row in reversed(range(rows)):
        label = {0: panel.scale[0], rows - 1: panel.scale[1]}.get(row, "")
        line: Line = [(f"{label} ".rjust(margin), "dim")] if margin else []
        for bar, level, slot in zip(bars, eighths, slots, strict=True):
            if (part := min(8, level - 8 * row)) > 0:
                blocks = LEVELS[part - 1] * (thickness or slot)
                line += sized([(" " * ((slot - len(blocks)) // 2), ""), (blocks, bar.ink)], slot)
            else:
                # A dot tells a bar of no height from a place that has no bar.
                top_mark = bar.cells[0] if has_figures else "" if level else "·"
                is_on_top = part > -8 and bar.bar is not None
                line.append((f"{top_mark if is_on_top else '':^{slot}}", ""))
        body.lines.append(line)
    starts = accumulate(slots[:-1], initial=margin)
    spots = [
        Spot(bar, x, top, slot, rows + 1, is_upright=True)
        for bar, x, slot in zip(bars, starts, slots, strict=True)
    ]
    body.spots += [spot for spot in spots if spot.entry.choice]
    body.lines.append([(" " * margin + "▔" * sum(slots), "faint")])
    body.lines.append([(_ticks(spots, width), "dim")])
    return body


def _slots(cells: int, bars: int) -> tuple[list[int], int]:
    """Each bar's room, and how thick all are drawn. With no room for even gaps they touch."""
    each = cells // bars
    if each < 2 or each * bars < 0.8 * cells:
        return shares(cells, bars), 0
    return [each] * bars, min(each - 1, max(_THICK_BAR, each * 2 // 3))


def _ticks(spots: list[Spot], width: int) -> str:
    """Under every bar, or every second or third, as their lengths allow."""
    texts = [spot.entry.tick or spot.entry.name for spot in spots]
    every = -(
        -(max(map(len, texts)) + 1) // max(1, sum(spot.width for spot in spots) // len(spots))
    )
    line = ""
    for spot, text in list(zip(spots, texts, strict=True))[::every]:
        start = max(0, min(spot.x + (spot.width - len(text)) // 2, width - len(text)))
        if start > len(line) or not line:
            line = line.ljust(start) + text
    return line


def body_of(panel: Panel, width: int, height: int = 0) -> Body:
    """A chart grows to the height. A table is as high as it needs to be."""
    is_chart = panel.scale and panel.rows and width >= least_width(panel)
    return chart_body(panel, width, height) if is_chart else table_body(panel, width)
