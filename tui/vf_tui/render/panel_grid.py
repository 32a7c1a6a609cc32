"""Panels packed into a grid that fills a screen, the first ones at the top."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from vf_tui.render.frames import FRAME_CELLS, fits_in_frame, framed, shares, side_by_side
from vf_tui.render.lines import Line
from vf_tui.render.panel_body import Spot, body_of, least_width
from vf_tui.render.panels import Panel, sentence

_COLUMN_CELLS = 48
_TWO_COLUMNS_FROM = 72
_MOST_ENTRIES = 16
"""A longer table goes on in another panel, which can stand beside it."""
_SLACK_ROWS = 6
"""A shelf may grow by less than this, to take in one more panel."""
_LOOK_AHEAD = 8
_MARGIN = FRAME_CELLS + 2


class Box:
    """A panel in its place."""

    def __init__(self, panel: Panel, x: int, y: int, width: int, height: int = 0) -> None:
        """It is higher than `height` if it needs to be."""
        self.panel, self.x, self.y, self.width = panel, x, y, width
        self._remark: Line = [(panel.remark, "dim")] if panel.remark else []
        if self._remark and not fits_in_frame(self._title(""), self._remark, width):
            panel = replace(panel, entries=[sentence(panel.remark), *panel.entries])
            self._remark = []
        self._body = body_of(panel, max(1, width - _MARGIN), height - FRAME_CELLS)
        self.height = max(height, len(self._body.lines) + FRAME_CELLS)
        self.spots: list[Spot] = [
            spot._replace(x=x + _MARGIN // 2 + spot.x, y=y + 1 + spot.y)
            for spot in self._body.spots
        ]

    def _title(self, ink: str) -> Line:
        figure: Line = [(f" {self.panel.figure}", "key")] if self.panel.figure else []
        return [(self.panel.title, ink), *figure]

    def lines(self, *, is_focused: bool) -> list[Line]:
        return framed(
            [[(" ", ""), *line] for line in self._body.lines],
            self.width,
            self.height,
            title=self._title("key" if is_focused else "strong"),
            remark=self._remark,
            is_focused=is_focused,
        )


@dataclass
class _Stack:
    """Panels above one another."""

    panels: list[Panel]
    columns: int


class Grid:
    """Shelves, one under another. Each is a row of stacks, all of one height."""

    def __init__(self, panels: Sequence[Panel], width: int, height: int, columns: int) -> None:
        self._width, self._columns = width, columns
        self._span, self._height = cache(self._span_of), cache(self._height_of)
        waiting = [part for panel in panels for part in _parts(panel)]
        shelves: list[list[_Stack]] = []
        while waiting:
            shelves.append(self._shelf(waiting, 0 if shelves else height))
        self._shelves: list[list[list[Box]]] = []
        self.height = 0
        for shelf, rows in zip(shelves, self._stretched(shelves, height), strict=True):
            self._shelves.append([*self._placed(shelf, rows)])
            self.height += rows
        self.boxes = [box for shelf in self._shelves for stack in shelf for box in stack]

    def lines(self, focused: Box | None) -> list[Line]:
        def drawn(stack: list[Box]) -> list[Line]:
            return [line for box in stack for line in box.lines(is_focused=box is focused)]

        return [line for shelf in self._shelves for line in side_by_side([*map(drawn, shelf)])]

    def _cells(self, columns: int) -> int:
        return self._width * columns // self._columns

    def _span_of(self, panel: Panel) -> int:
        least = max(least_width(panel), len(panel.title) + len(panel.figure) + 3) + _MARGIN
        enough = (n for n in range(1, self._columns) if self._cells(n) >= least)
        return next(enough, self._columns)

    def _height_of(self, panel: Panel, columns: int) -> int:
        return Box(panel, 0, 0, self._cells(columns)).height

    def _stack_height(self, stack: _Stack) -> int:
        return sum(self._height(panel, stack.columns) for panel in stack.panels)

    def _shelf(self, waiting: list[Panel], room: int) -> list[_Stack]:
        """Takes the first panel that waits, and whichever later ones fit around it. It may
        grow to `room` rows, if it can then hold them all."""
        stacks, free = list[_Stack](), self._columns
        for panel in [*waiting]:
            if free and (span := self._span(panel)) <= free:
                span += panel.is_wide and span < free and self._columns > 3
                stacks.append(_Stack([panel], span))
                waiting.remove(panel)
                free -= span
        for turn in range(free):
            stacks[turn % len(stacks)].columns += 1
        least = max(map(self._stack_height, stacks))
        tries = (self._topped_up(stacks, waiting, least + more) for more in range(_SLACK_ROWS))
        whole = self._topped_up(stacks, waiting, room)
        # Where a run records little, all its tables can stand beside its charts.
        takes_all = sum(len(stack.panels) - 1 for stack in whole) == len(waiting)
        stacks = whole if takes_all and len(stacks) == 2 else min(tries, key=self._blank_rows)
        waiting[:] = [p for p in waiting if not any(p in stack.panels for stack in stacks)]
        return stacks

    def _topped_up(self, stacks: list[_Stack], waiting: list[Panel], height: int) -> list[_Stack]:
        """With more tables under its tables, up to that height."""
        stacks = [_Stack([*stack.panels], stack.columns) for stack in stacks]
        for panel in (panel for panel in waiting[:_LOOK_AHEAD] if not panel.scale):
            for stack in stacks:
                fits = not stack.panels[0].scale and self._span(panel) <= stack.columns
                if fits and self._height(panel, stack.columns) <= height - self._stack_height(
                    stack
                ):
                    stack.panels.append(panel)
                    break
        return stacks

    def _blank_rows(self, stacks: list[_Stack]) -> float:
        """A chart grows into its spare rows, so they count for less."""
        height = max(map(self._stack_height, stacks))
        return sum(
            (height - self._stack_height(stack)) * (0.25 if stack.panels[0].scale else 1)
            for stack in stacks
        )

    def _stretched(self, shelves: list[list[_Stack]], height: int) -> list[int]:
        """Charts grow until the screen is full, or ends where a shelf does."""
        heights = [max(map(self._stack_height, shelf)) for shelf in shelves]
        shown = sum(sum(heights[: n + 1]) <= height for n in range(len(heights)))
        spare = height - sum(heights[:shown])
        if shown and (shown == len(shelves) or spare <= height // 4):
            charts = [n for n in range(shown) if any(s.panels[0].scale for s in shelves[n])]
            growing = charts or [shown - 1]
            for n, rows in zip(reversed(growing), shares(spare, len(growing)), strict=True):
                heights[n] += rows
        return heights

    def _placed(self, shelf: list[_Stack], height: int) -> Iterator[list[Box]]:
        column = 0
        for stack in shelf:
            x, y, boxes = self._cells(column), self.height, list[Box]()
            column += stack.columns
            spare = shares(height - self._stack_height(stack), len(stack.panels))
            for panel, more in zip(stack.panels, spare, strict=True):
                rows = self._height(panel, stack.columns) + more
                boxes.append(Box(panel, x, y, self._cells(column) - x, rows))
                y += boxes[-1].height
            yield boxes


def grid_of(panels: Sequence[Panel], width: int, height: int) -> Grid:
    """With the fewest columns that show every panel at once, or else with as many as fit."""
    fewest = 2 if width >= _TWO_COLUMNS_FROM else 1
    most = max(fewest, width // _COLUMN_CELLS)
    grid = Grid(panels, width, height, most)
    for columns in range(most - 1, fewest - 1, -1):
        if grid.height > height or (wider := Grid(panels, width, height, columns)).height > height:
            break
        grid = wider
    return grid


def _parts(panel: Panel) -> list[Panel]:
    entries = panel.entries
    if panel.scale or len(entries) <= _MOST_ENTRIES:
        return [panel]
    count = -(-len(entries) // _MOST_ENTRIES)
    size = -(-len(entries) // count)
    return [
        replace(panel, title=f"{panel.title} {n + 1}/{count}", entries=entries[n * size :][:size])
        for n in range(count)
    ]
