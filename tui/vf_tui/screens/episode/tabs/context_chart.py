"""The chart of context size by call."""

from dataclasses import dataclass
from math import ceil

from vf_engine.events.records import CompactionPolicy
from vf_tui.render.lines import Line, Span
from vf_tui.render.numbers import compact

HEIGHT = 7
_WIDE_HEIGHT, _WIDE_CELLS = 12, 100
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS_CELLS = 7
_FIGURE_CELLS = 4
_WIDEST_BAR = 8


@dataclass(frozen=True)
class Point:
    tokens: int | None
    label: str
    mark: Span | None = None
    """Set for a summary request."""


def chart_lines(points: list[Point], policy: CompactionPolicy | None, width: int) -> list[Line]:
    threshold = policy.threshold if policy else None
    bounds = policy.drawn_from if policy and policy.drawn_from else ()
    room = max(1, width - _AXIS_CELLS - 1)
    points = _merged(points, ceil(len(points) / room))
    step = max(1, min(_WIDEST_BAR, room // len(points)))
    bar = max(1, step - 1)
    height = _WIDE_HEIGHT if width >= _WIDE_CELLS else HEIGHT
    top = max(1, threshold or 0, *bounds, *(point.tokens or 0 for point in points))

    def level_of(tokens: int) -> int:
        return max(0, ceil(tokens / top * height) - 1)

    guides: dict[int, tuple[int, Span]] = {height - 1: (top, (" ", ""))}
    guides |= {level_of(bound): (bound, ("·", "faint")) for bound in bounds}
    if threshold:
        guides[level_of(threshold)] = threshold, ("╌", "warn")
    lines: list[Line] = []
    for level in reversed(range(height)):
        value, (dash, dash_ink) = guides.get(level, (0, (" ", "")))
        line: Line = [
            (f"{compact(value) if value else '':>5} ", dash_ink if dash == "╌" else "dim"),
            ("│", "faint"),
        ]
        for point in points:
            eighths = ceil((point.tokens or 0) / top * height * 8) - level * 8
            if eighths > 0:
                line.append((_EIGHTHS[min(8, eighths)] * bar, "accent" if point.mark else "live"))
            line.append((dash * (step - bar if eighths > 0 else step), dash_ink))
        lines.append([*line, (dash * (room - step * len(points)), dash_ink)])
    lines.append([(f"{0:>5} ", "dim"), ("└" + "─" * room, "faint")])
    lines.append(_labels(points, step))
    if step > _FIGURE_CELLS:
        sizes = (compact(point.tokens) if point.tokens else "" for point in points)
        lines.append([(" " * _AXIS_CELLS, ""), *((size.ljust(step), "") for size in sizes)])
    return lines


def _merged(points: list[Point], size: int) -> list[Point]:
    """With more calls than cells, each cell shows the largest of its calls."""
    groups = [points[start : start + size] for start in range(0, len(points), size)]
    return [
        Point(
            max(point.tokens or 0 for point in group),
            group[0].label,
            next((point.mark for point in reversed(group) if point.mark), None),
        )
        for group in groups
    ]


def _labels(points: list[Point], step: int) -> Line:
    line: Line = [(" " * _AXIS_CELLS, "")]
    column = 0
    for index, point in enumerate(points):
        text, ink = point.mark or (f"{point.label} ", "dim")
        start, covered = index * step, points[index : index + ceil(len(text) / step)]
        hides_mark = not point.mark and any(each.mark for each in covered)
        if start >= column and not hides_mark and start + len(text) <= len(points) * step + 1:
            line += [(" " * (start - column), ""), (text, ink)]
            column = start + len(text)
    return line
