"""A row for each value of a field. Choosing one lists its episodes."""

from collections.abc import Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine.read.analysis.columns import Column, ValueGroup, group_by
from vf_tui.keys import bind
from vf_tui.render.columns import ValueTable
from vf_tui.render.frames import meter
from vf_tui.render.lines import Line, width_of
from vf_tui.render.marks import full_reward, reward_mark
from vf_tui.render.tracks import Track
from vf_tui.rest import Rest
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.job import Job
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.parts.filtering import Filtering, pick_field
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.row_list import RowList

_LEAST_BAR, _WIDEST_BAR = 10, 50


class ValuesScreen(RunScreen):
    BINDINGS = [
        *Filtering.BINDINGS,
        bind("escape,h,left", "dismiss", "Back", name="back"),
        bind("d", "group_by", "Group by another field"),
        bind("s", "sort", "Lowest reward first, or as usual"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = "ValuesScreen RowList { height: 1fr; }"

    def __init__(self, watched: Watched, name: str) -> None:
        super().__init__(watched)
        self._column = Column.named(name)
        self._groups: list[ValueGroup] = []
        self._table = ValueTable(self._column, [])
        self._track, self._episodes = Track(()), 1
        self._is_by_reward = False
        self._job = Job(watched, Rest(times=6, at_least=1.0))
        self._list: RowList[ValueGroup] = RowList(self._line)
        filtering = Filtering(self, results=self._list)
        self.filter_bar, self.parts = filtering.bar, [filtering]
        self._bars = [Bar(self._title, paper="bar"), Bar(self._header, paper="bar")]

    def compose(self) -> ComposeResult:
        title, header = self._bars
        yield from (title, self.filter_bar, header, self._list, self.footer())

    def on_mount(self) -> None:
        self.filter_bar.apply()

    def hints(self) -> Iterator[Hint]:
        yield from (("choose", "episodes"), ("dismiss", "back"), ("group_by", "field"))
        yield from (("sort", "by reward"), ("filter", "filter"))

    def _title(self, width: int) -> list[Line]:
        return [title_line(self.watched.reader, f"By {self._column.name}", width)]

    def _header(self, width: int) -> list[Line]:
        line: Line = [(" ", ""), *self._table.header(width - 2)]
        if cells := self._bar_cells(width - 2):
            line.append((f"  {self._track.ends(cells)}  share", "dim"))
        return [line]

    def _bar_cells(self, width: int) -> int:
        """Of each of the two bars, in the room that the table leaves."""
        cells = min(_WIDEST_BAR, (width - width_of(self._table.header(width))) // 2 - 2)
        return cells if cells >= _LEAST_BAR and self._groups else 0

    def _line(self, group: ValueGroup, width: int) -> Line:
        line = self._table.line(group, width)
        if cells := self._bar_cells(width):
            reward: Line = [(" " * cells, "")]
            if group.reward is not None:
                ink = reward_mark(group.reward, full_reward(self.watched.store))[1]
                reward = meter(self._track.share(group.reward), cells, str(ink))
            share = meter(group.episodes / self._episodes, cells)
            line += [("  ", ""), *reward, ("  ", ""), *share]
        return line

    @property
    def is_busy(self) -> bool:
        return self._job.is_busy or super().is_busy

    def advance(self) -> None:
        super().advance()
        selection = self.watched.select()
        asked = self._column, selection.text
        if selection.is_ready and self._job.advance(asked, selection.version, self._work):
            self._show()
        done = self._job.problem or "No episode here has finished."
        self._list.empty = self.watched.reading_words() if self.is_busy else done
        self._list.refresh()
        self.tick()

    def tick(self) -> None:
        self.watched.select()
        self.filter_bar.redraw()
        for bar in self._bars:
            bar.redraw()

    def _work(self) -> Iterator[None]:
        scope = self.watched.scope
        yield from self._column.needs.meet(scope)
        rows = [row for row in self.watched.selection.rows if row.is_finished]
        self._groups = yield from group_by(rows, self._column, scope)
        self._track, self._episodes = Track(group.reward for group in self._groups), len(rows)

    def _show(self) -> None:
        groups, chosen = [] if self._job.problem else self._groups, self._list.item
        if self._is_by_reward:
            groups = sorted(groups, key=lambda group: (group.reward is None, group.reward))
        self._table = ValueTable(self._column, groups)
        self._list.show(
            groups, next((g for g in groups if chosen and g.value == chosen.value), None)
        )

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        if (group := self._list.item) and group.filter:
            self.watched.selection.add_terms(group.filter)
            self.dismiss()

    def action_sort(self) -> None:
        self._is_by_reward ^= True
        self._list.show([], None)
        self._show()

    def action_group_by(self) -> None:
        def chosen(name: str) -> None:
            self._column, self._groups = Column.named(name), []
            self._show()

        pick_field(self, "group by", chosen)
