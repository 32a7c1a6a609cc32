"""Searching every message of the run."""

from collections.abc import Iterator
from time import monotonic

from textual import on
from textual.app import ComposeResult

from vf_engine.errors import InputError
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.analysis.search import Hit, search
from vf_engine.read.analysis.terms import Term
from vf_engine.read.reader import run_for
from vf_engine.read.row_passes import is_large
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.gists import Gists
from vf_tui.render.lines import Line
from vf_tui.render.numbers import counted
from vf_tui.screens.common.base import Hint, RunScreen
from vf_tui.screens.common.run_header import title_line
from vf_tui.screens.episode.screen import EpisodeScreen
from vf_tui.screens.parts.gists import GistsInView
from vf_tui.screens.search.hits import HitTable
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.input_bar import InputBar
from vf_tui.widgets.row_list import RowList

_TYPING_SECONDS = 0.1
MOST_HITS = 10_000
_HELP = "Reasoning, tool calls and abandoned attempts too. A capital letter makes case count."


class SearchScreen(RunScreen):
    BINDINGS = [
        bind("escape,h,left", "dismiss", "Back", name="back"),
        bind("f", "edit", "Change the pattern, or search again", name="search"),
        bind("slash", "as_filter", "List the episodes that have it where this hit does"),
    ]
    AUTO_FOCUS = "Input"
    DEFAULT_CSS = "SearchScreen RowList { height: 1fr; }"

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self._bar = InputBar("search", "a regular expression, over every message", self._remark)
        gists = Gists(watched.reader)
        table = HitTable(watched.store, gists)
        self._list: RowList[Hit] = RowList(table.line)
        self._in_view = GistsInView(gists, watched, self._list, lambda hit: [hit.row])
        self._title = Bar(lambda width: [title_line(watched.reader, "Search", width)], paper="bar")
        self._columns = Bar(lambda width: [table.header(width) if self._hits else []])
        self._hits: list[Hit] = []
        self._episodes: set[Row] = set()
        self._pattern: Pattern | None = None
        self._problem: str | None = None
        self._search: Iterator[None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._title, self._bar, self._columns, self._list, self.footer())

    def hints(self) -> Iterator[Hint]:
        yield from (
            ("choose", "open"),
            ("as_filter", "as a filter"),
            ("edit", "pattern"),
            ("dismiss", "back"),
        )

    def _remark(self, _width: int) -> Line:
        if self._problem:
            return [(self._problem, "bad")]
        if self._pattern is None:
            return [(_HELP, "dim")]
        found = (
            f"{counted(len(self._hits), 'message')} in {counted(len(self._episodes), 'episode')}"
        )
        found = found if self._hits else "No message matches"
        state = " · searching…" if self._search else ""
        if len(self._hits) >= MOST_HITS:
            state += " · stopped there; `vf-tui grep` gives all"
        return [(found, ""), (state, "dim")]

    @property
    def is_busy(self) -> bool:
        return self._search is not None or self._in_view.is_behind or super().is_busy

    def advance(self) -> None:
        super().advance()
        try:
            if self._search and run_for(SLICE_SECONDS, self._search):
                self._search = None
        except (InputError, OSError) as error:
            self._problem, self._search = str(error), None
        self._in_view.advance()
        self._list.refresh()
        for bar in (self._title, self._bar, self._columns):
            bar.redraw()

    def _searching(self, pattern: Pattern) -> Iterator[None]:
        reader, typed_at = self.watched.reader, monotonic()
        while not reader.is_caught_up:
            yield
        # A large run is searched by other processes, which take a while to start and to end.
        while is_large(reader, reader.store.rows) and monotonic() < typed_at + _TYPING_SECONDS:
            yield
        for found in search(reader, pattern):
            if found:
                self._hits.append(found[0])
                self._episodes.add(found[0].row)
                if len(self._hits) >= MOST_HITS:
                    return
            yield

    @on(InputBar.Changed)
    def _typed(self) -> None:
        self._hits, self._episodes, self._problem = [], set(), None
        try:
            self._pattern = Pattern(self._bar.text) if self._bar.text else None
        except InputError as error:
            self._pattern, self._problem = None, str(error)
        self._search = self._searching(self._pattern) if self._pattern else None
        self._list.show(self._hits, None)
        self._bar.redraw()
        self.wake()

    def start_over(self) -> None:
        self._typed()

    @on(InputBar.Stepped)
    def _stepped(self, event: InputBar.Stepped) -> None:
        self.set_focus(self._list)

    @on(InputBar.Closed)
    def _typing_ended(self, event: InputBar.Closed) -> None:
        if not event.accepted:
            self.dismiss()
        elif self._pattern:
            self.set_focus(self._list)

    @on(RowList.Moved)
    def _moved(self) -> None:
        if self._in_view.is_behind:
            self.wake()

    @on(RowList.Chosen)
    def _chosen(self) -> None:
        if (hit := self._list.item) and self._pattern:
            screen = EpisodeScreen(self.watched, hit.row, "transcript", self._step)
            screen.seek(self._pattern, hit.message)
            self.app.push_screen(screen)

    def _step(self, step: int) -> Row | None:
        """The next or previous episode that has a hit."""
        hits, index = self._hits, self._list.index
        places = range(index, len(hits) if step > 0 else -1, step)
        if (place := next((p for p in places if hits[p].row is not hits[index].row), None)) is None:
            return None
        self._list.go_to(place)
        return hits[place].row

    def action_as_filter(self) -> None:
        if (hit := self._list.item) and self._pattern:
            term = Term(hit.place, ":", self._pattern.source, form="regex")
            self.watched.selection.add_terms(str(term))
            self.dismiss()

    def action_edit(self) -> None:
        self._bar.edit()
        if self.watched.store.is_live:
            self._typed()
