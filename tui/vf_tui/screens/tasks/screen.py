"""A row for each task, with its rollouts side by side."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import inf
from time import monotonic
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult

from vf_engine.read.analysis.groups import VERDICTS, Group, groups_holding
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line, joined, ruled
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.dialogs import Picker
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.episode.screen import EpisodeScreen
from vf_tui.screens.parts.filtering import Filtering
from vf_tui.screens.parts.gists import GistsInView
from vf_tui.screens.side_by_side.screen import SideBySideScreen
from vf_tui.screens.tasks.rows import GroupTable, RolloutTable, verdict_counts
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar, TallBar
from vf_tui.widgets.row_list import RowList

_RANKS = {verdict: rank for rank, verdict in enumerate(VERDICTS)}


class _Order(NamedTuple):
    meaning: str
    key: Callable[[Group], float]


_ORDERS = {
    "verdict": _Order("those with no variance first", lambda group: _RANKS[group.verdict]),
    "task": _Order("by index", lambda group: group.rows[0].task),
    "mean": _Order("lowest first", lambda group: inf if (mean := group.mean) is None else mean),
    "spread": _Order("widest first", lambda group: -(group.spread or 0)),
}


class GroupsScreen(RunScreen):
    BINDINGS = [
        *Filtering.BINDINGS,
        bind("escape,h,left,t", "dismiss", "Back", name="back"),
        bind("l,right", "open", "Open its rollouts, best first"),
        bind("c", "compare", "Its best and worst rollouts side by side"),
        bind("s", "order", "Sort the tasks", name="sort"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = "GroupsScreen RowList { height: 1fr; }"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._gists = Gists(watched.reader)
        self._table = GroupTable(watched.store, self._gists)
        self._rollouts = RolloutTable(watched.store, self._gists)
        self.groups: RowList[Group] = RowList(self._table.line, "No task has started.")
        filtering = Filtering(self, results=self.groups)
        self.filter_bar, self.parts = filtering.bar, [filtering]
        self._in_view = GistsInView(self._gists, watched, self.groups, self._rows_shown)
        self._preview = TallBar(self._preview_lines)
        self._counts: Counter[str] = Counter()
        self._order = "verdict"
        self._version = -1
        self._has_chosen = False
        self._bars = [
            Bar(lambda width: [title_line(watched.reader, "Tasks", width)], paper="bar"),
            Bar(lambda width: [verdict_counts(self._counts, width)]),
            Bar(lambda width: [self._table.header(width)], paper="bar"),
            self._preview,
            self.footer(),
        ]

    def compose(self) -> ComposeResult:
        title, counts, columns, preview, footer = self._bars
        yield from (title, counts, self.filter_bar, columns)
        yield from (self.groups, preview, footer)

    def on_mount(self) -> None:
        self.filter_bar.apply()

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "open"), ("compare", "side by side"), Filtering.STEP_HINT)
        yield from (("order", "sort"), ("filter", "filter"), ("dismiss", "back"))

    @property
    def is_busy(self) -> bool:
        return self._in_view.is_behind or super().is_busy

    def advance(self) -> None:
        super().advance()
        if self.is_mounted and self._in_view.advance():
            self.tick()

    def tick(self) -> None:
        if (selection := self.watched.select()).version != self._version:
            self._version, began = selection.version, monotonic()
            self._regroup()
            selection.rest(began)
        self.filter_bar.redraw()
        self.groups.refresh()
        for bar in self._bars:
            bar.redraw()

    def start_over(self) -> None:
        self._version = -1

    def _regroup(self) -> None:
        selection, current = self.watched.selection, self.groups.item
        groups = groups_holding(self.watched.store.rows, selection.rows)
        self._counts = Counter([group.verdict for group in groups])
        groups.sort(key=_ORDERS[self._order].key)
        self._table.fit(groups)
        anchor = self.watched.counterpart(current.rows[0]) if current and self._has_chosen else None
        self.groups.show(
            groups, next((g for g in groups if anchor in g.rows), None) if anchor else None
        )
        self._preview.redraw()

    def _rows_shown(self, group: Group) -> list[Row]:
        """The selected task's rollouts, as many as the preview has lines for."""
        is_selected = group is self.groups.item
        return group.rows[: max(2, self.app.size.height // 3) if is_selected else 1]

    def _preview_lines(self, width: int) -> list[Line]:
        if (group := self.groups.item) is None:
            return []
        rows, gist = self._rows_shown(group), self._gists.known(group.rows[0])
        parts: list[Line] = [[(f"task {group.rows[0].task}", "strong")]]
        if len(rows) < len(group.rows):
            parts.append([(f"{len(rows)} of {len(group.rows):,} rollouts", "dim")])
        if gist and gist.task:
            parts.append([(gist.task, "")])
        rollouts = self._rollouts.lines(group, rows, self.watched.now, width)
        return [ruled(joined(parts), width), *rollouts]

    @on(RowList.Moved)
    def _moved(self) -> None:
        self._has_chosen = True
        self._preview.redraw()
        self.wake()

    @on(RowList.Chosen)
    def action_open(self) -> None:
        if (group := self.groups.item) is None:
            return
        self._has_chosen = True
        rows, place = group.extremes(), 0

        def step(direction: int) -> Row | None:
            nonlocal place
            place = (place + direction) % len(rows)
            return self.watched.counterpart(rows[place])

        self.app.push_screen(EpisodeScreen(self.watched, rows[0], "transcript", step))

    def action_compare(self) -> None:
        if group := self.groups.item:
            self._has_chosen = True
            SideBySideScreen.of_siblings(self.app, self.watched, group.extremes())

    def action_order(self) -> None:
        def chosen(name: str | None) -> None:
            if name is not None:
                self._order, self._has_chosen = name, False
                self._regroup()

        choices = {name: order.meaning for name, order in _ORDERS.items()}
        self.app.push_screen(Picker("sort by", lambda: choices), chosen)
