"""Panels and curves as tables and SVG. Places are in percent, so that a chart fills any width
while its words keep their size."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import Chart, Series
from vf_engine.read.analysis.curves.kinds import NO_VARIANCE
from vf_tui.render.charts import (
    Legend,
    View,
    axis_name,
    chart_title,
    extent,
    limits,
    place_text,
    reading,
    ticks,
    value_text,
)
from vf_tui.render.findings import Side
from vf_tui.render.html.markup import Child, Html, inked, joined, percent, tag
from vf_tui.render.numbers import score
from vf_tui.render.outcomes import Outcomes
from vf_tui.render.panels import Entry, Panel
from vf_tui.render.tracks import Track

_MOST_TICKS = 6
_MOST_FIGURES = 8
"""With more bars than that, their figures wouldn't fit over them on a phone."""
_MOST_POINTS = 240
"""Of one line. A longer run's steps are averaged."""
_MOST_READINGS = 60
_MOST_DOTS = 16


def panel_card(panel: Panel) -> Html:
    body: Child = _table(panel)
    if panel.scale and panel.rows:
        body = _bars(panel), map(_sentence, panel.sentences)
    return _card(panel.title, panel.figure, panel.remark, body)


def outcomes_bar(outcomes: Outcomes) -> Html:
    total, start, shapes = max(1, sum(outcomes.counts.values())), 0.0, []
    for (_, ink), count in outcomes.counts.items():
        box = {"x": percent(start / total), "width": percent(count / total), "height": "100%"}
        shapes.append(tag(f"rect.{ink}", **box))
        start += count
    # A narrow page may break the line between outcomes, and never within one.
    legend = [(t if t.isspace() else t.replace(" ", "\xa0"), ink) for t, ink in outcomes.legend()]
    return joined(tag("p.spaced", inked(legend)), tag("svg.bar", shapes))


def side_bars(sides: Sequence[Side]) -> Html | None:
    """The mean reward with something and without it, on one scale."""
    track, rows = Track(side.reward for side in sides), list[Html]()
    for side, ink in zip(sides, ("live", "dim"), strict=False):
        if side.reward is None:
            return None
        name, bar = tag("span", side.name), _flat_bar(track.share(side.reward), ink)
        rows += name, bar, tag("span", tag("b", score(side.reward)), f" reward, {side.basis}")
    return tag("div.sides", rows) if rows else None


def _flat_bar(share: float, ink: str) -> Html:
    filled = tag(f"rect.{ink}", width=percent(_within(share)), height="100%")
    return tag("svg.bar", filled, aria_hidden="true")


def _card(title: str, figure: str, remark: str, *body: Child) -> Html:
    head = tag("h3", title, figure and (" ", tag("b", figure)))
    return tag("div.card", tag("div.head", head, remark and tag("span.dim", remark)), body)


def _sentence(entry: Entry) -> Html:
    return tag(f"p.{entry.ink}", entry.name)


def _table(panel: Panel) -> Html:
    """A sentence stays in its place, since it may be about the row above it."""
    heads = [tag("th", head) for head in panel.heads] if panel.rows else []
    rows = [tag("tr", tag("td"), heads)] if heads else []
    columns = 1 + max((len(entry.cells) for entry in panel.rows), default=0)
    for entry in panel.entries:
        if entry.cells:
            rows.append(tag("tr", _row_head(entry), (tag("td", cell) for cell in entry.cells)))
        else:
            rows.append(tag("tr", tag("td.sentence", _sentence(entry), colspan=columns)))
    return tag("div.scrolls", tag("table", rows))


def _row_head(entry: Entry) -> Html:
    # A long name is best broken after an underscore.
    name = [(piece, tag("wbr")) for piece in re.split("(?<=_)", entry.name)]
    if entry.bar is None:
        return tag("th" if entry.ink == "live" else f"th.{entry.ink}", name, scope="row")
    return tag("th", name, _flat_bar(entry.bar, entry.ink), scope="row")


def _bars(panel: Panel) -> Html:
    assert panel.scale is not None
    bars, shapes = panel.rows, []
    slot, every = 1 / len(bars), -(-len(bars) // _MOST_TICKS)
    has_figures = len(bars) <= _MOST_FIGURES
    for place, bar in enumerate(bars):
        height, middle = _within(bar.bar or 0), percent((place + 0.5) * slot)
        width = min(0.8 * slot, 0.2)
        box = {"x": percent((place + 0.5) * slot - width / 2), "width": percent(width)}
        shapes.append(tag(f"rect.{bar.ink}", **box, y=percent(1 - height), height=percent(height)))
        shapes.append(_hover(_bar_words(bar, panel.heads), place * slot, slot))
        if has_figures:
            shapes.append(tag("text.figure", bar.cells[0], x=middle, y=percent(1 - height), dy=-5))
        if not place % every:
            shapes.append(_tick(bar.tick or bar.name, middle))
    scale = {} if has_figures else {0.0: panel.scale[0], 1.0: panel.scale[1]}
    return _frame(panel.title, scale, shapes)


def _bar_words(bar: Entry, heads: Sequence[str]) -> str:
    cells = (f"{head} {cell}" for head, cell in zip(heads, bar.cells, strict=False))
    return f"{bar.name}: {', '.join(cells)}"


def _within(share: float) -> float:
    """Some is never drawn as none."""
    return min(1.0, max(share, 0.01)) if share > 0 else 0.0


def _hover(words: str, start: float, width: float) -> Html:
    title = tag("title", words)
    return tag("rect.hover", title, x=percent(start), width=percent(width), height="100%")


def _tick(text: str, x: str) -> Html:
    return tag("text.tick", text, x=x, y="100%", dy=16)


def _frame(name: str, scale: dict[float, str], shapes: Child) -> Html:
    """`scale` has the labels of some heights, from 0 to 1."""
    rules: list[Child] = [tag("line.base", x2="100%", y1="100%", y2="100%")]
    for height, label in scale.items():
        y = percent(1 - height)
        rules += tag("line.rule", x2="100%", y1=y, y2=y), tag("text.scale", label, x=-6, y=y, dy=4)
    drawing = tag("svg", rules, shapes, role="img", aria_label=name)
    return tag("div.plot.scaled" if scale else "div.plot", drawing)


def curve_cards(charts: Sequence[Chart], axis: Axis, onsets: dict[str, int]) -> dict[str, Html]:
    """By their charts' names. `onsets` has, under those, the step at which a trend begins."""
    places = extent(charts) or [0]
    view = View(axis, places[0], places[-1], Legend(charts))
    return {chart.name: _Curves(chart, view).card(onsets.get(chart.name)) for chart in charts}


class _Curves:
    def __init__(self, chart: Chart, view: View) -> None:
        self._chart, self._view = chart, view
        self._lines = [(series, self._averaged(series)) for series in chart.series]
        values = [value for _, points in self._lines for _, value in points]
        self._low, self._high = limits(values, chart.unit)

    def _x(self, place: float) -> float:
        first, last = self._view.first, self._view.last
        return (place - first) / (last - first) if last > first else 0.5

    def _y(self, value: float) -> float:
        return (self._high - value) / (self._high - self._low)

    def _stretches(self, places: Sequence[int], most: int) -> Iterator[tuple[int, int]]:
        """The first and last of the places in each of `most` equal parts of the axis."""
        for _, some in groupby(places, lambda place: round(self._x(place) * most)):
            first, *others = some
            yield first, others[-1] if others else first

    def _averaged(self, series: Series) -> list[tuple[float, float]]:
        stretches = self._stretches([point.place for point in series.points], _MOST_POINTS)
        return [((a + b) / 2, series.mean_between(a, b) or 0.0) for a, b in stretches]

    def _name(self, series: Series) -> str:
        return self._view.legend.name(series.run, series.kind, series.env, series.value)

    def card(self, onset: int | None) -> Html:
        chart, view = self._chart, self._view
        shapes: list[Child] = []
        keys = []
        for series, points in self._lines:
            marker, ink = mark = view.legend.marker(chart, series)
            shapes.insert(0, tag(f"g.{ink}", self._line(points, marker)))
            last = tag("b", reading(chart, series, None))
            keys.append(tag("span", inked([mark]), f" {self._name(series)} ", last))
        if onset is not None:
            x = percent(self._x(onset))
            shapes.append(tag("line.onset", x1=x, x2=x, y2="100%"))
            shapes.append(tag("text.figure.warn", f"from step {onset}", x=x, dy=-6))
        shapes += (
            _tick(place_text(view.axis, place), percent(self._x(place)))
            for place in ticks(view, _MOST_TICKS)
        )
        shapes += self._readings()
        span = self._high - self._low
        scale = {part: value_text(self._low + part * span, chart.unit) for part in (0, 0.5, 1)}
        title = chart_title(chart.name)
        remark = f"by {axis_name(view.axis)}"
        if chart.terms and chart.name != NO_VARIANCE:
            remark = f"share of episodes, {remark}"
        return _card(title, "", remark, _frame(title, scale, shapes), tag("p.keys", keys))

    def _line(self, points: list[tuple[float, float]], marker: str) -> Iterator[Html]:
        places = [(self._x(place), self._y(value)) for place, value in points]
        path = tag("polyline", points=" ".join(f"{100 * x:z.2f},{100 * y:z.2f}" for x, y in places))
        yield tag("svg", path, viewBox="0 0 100 100", preserveAspectRatio="none")
        # Markers tell lines apart without colour, as on paper.
        marked = places[:: -(len(places) // 4 or 1)] if self._lines[1:] else []
        for x, y in places if len(places) <= _MOST_DOTS else marked:
            yield tag("text.marker", marker, x=percent(x), y=percent(y))

    def _readings(self) -> Iterator[Html]:
        """What the pointer shows over each stretch of the axis."""
        chart, axis = self._chart, self._view.axis
        stretches = [*self._stretches(extent([chart]), _MOST_READINGS)]
        for first, last in stretches:
            where = " to ".join(dict.fromkeys(place_text(axis, each) for each in (first, last)))
            values = (
                f"{self._name(series)} {value_text(value, chart.unit)}".strip()
                for series in chart.series
                if (value := series.mean_between(first, last)) is not None
            )
            middle, width = self._x((first + last) / 2), 1 / max(10, len(stretches))
            yield _hover(
                f"{axis_name(axis)} {where}: {', '.join(values)}", middle - width / 2, width
            )
