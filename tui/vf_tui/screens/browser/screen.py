"""The run browser."""

import time
from collections.abc import Callable, Iterator

from textual import on
from textual.app import ComposeResult

from vf_engine.errors import InputError
from vf_engine.read.catalog import Catalog, Listing
from vf_tui.keys import bind
from vf_tui.render.lines import Line, spread
from vf_tui.render.numbers import counted
from vf_tui.screens.browser.rows import (
    ORDERS,
    Heading,
    Item,
    Order,
    RunTable,
    preview_blocks,
    preview_title,
    runs_by_env,
)
from vf_tui.screens.common.base import Hint, MainScreen
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.compare.screen import PairsScreen, RunTableScreen
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.input_bar import InputBar
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

DEMO = "demo"
"""The app's result when the user asks for the demo."""


class BrowserScreen(MainScreen):
    BINDINGS = [
        bind("slash", "filter", "Filter the runs"),
        bind("escape", "clear_filter", "Clear the filter and the marks", name="back"),
        bind("l,right", "open", "Open the run"),
        bind("space", "mark", "Mark the run, or all under the heading"),
        bind("c", "compare", "Compare the marked runs, else all of this env"),
        bind("s", "sort", "Sort by the next of age, reward, episodes, failures and name"),
        bind("S", "reverse", "Reverse the order"),
        bind("D", "demo", "Run the demo"),
    ]
    AUTO_FOCUS = "RowList"
    DEFAULT_CSS = """
    BrowserScreen RowList { height: 2fr; min-height: 3; }
    BrowserScreen PageView { height: 1fr; }
    """

    def __init__(self, catalog: Catalog, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self._catalog = catalog
        self._clock = clock
        self._marked: dict[Listing, None] = {}
        self._table = RunTable()
        self._order = Order()
        self.runs: RowList[Item] = RowList(self._line)
        self._filter = InputBar(
            "filter", "words of an env, model, name, status or writer", self._remark
        )
        self._filter.display = False
        self._preview = PageView()
        self._preview.can_focus = False
        self._bars = [
            Bar(self._title),
            Bar(lambda width: [self._table.header(width, self._order)], paper="bar"),
            Bar(lambda width: [preview_title(self.runs.item, width)]),
            self.footer(),
        ]
        self._version = -1, -1
        self._has_chosen = False

    def compose(self) -> ComposeResult:
        title, columns, rule, footer = self._bars
        yield from (title, self._filter, columns, self.runs, rule, self._preview, footer)

    def hints(self) -> Iterator[Hint]:
        if not self._catalog.listings:
            yield "demo", "demo"
            return
        yield "choose", "fold" if isinstance(self.runs.item, Heading) else "open"
        if len(self._catalog.listings) > 1:
            yield from (("filter", "filter"), ("sort", "sort"))
            yield from (("mark", "mark"), ("compare", "compare"))

    def _line(self, item: Item, width: int) -> Line:
        return self._table.line(item, width, self._clock(), is_marked=item in self._marked)

    def _remark(self, _width: int) -> Line:
        shown = sum(map(len, self._table.envs.values()))
        return [(counted(shown, "run"), ""), (" · esc clears it", "dim")]

    def _title(self, width: int) -> list[Line]:
        listings = self._catalog.listings.values()
        live = sum(listing.is_live for listing in listings)
        roots = ", ".join(map(str, self._catalog.roots))
        count: Line = [
            (f" {counted(len(listings), 'run')}", ""),
            (f" · {live} live" if live else "", "live"),
            (f" · {len(self._marked)} marked" if self._marked else "", "accent"),
            (" ", ""),
        ]
        return [spread([(" vf-tui ", "strong"), (roots, "dim")], count, width)]

    @property
    def is_busy(self) -> bool:
        return self._catalog.is_loading

    def advance(self) -> None:
        in_view = self.runs.in_view
        self._catalog.work(SLICE_SECONDS, [item for item in in_view if isinstance(item, Listing)])
        if self._latest_version != self._version or not self.runs.items:
            self._list()
        self.runs.refresh()
        self._show_preview()
        for bar in self._bars:
            bar.redraw()

    @property
    def _latest_version(self) -> tuple[int, int]:
        by_totals = self._order.name not in ("newest", "name")
        return self._catalog.version, self._catalog.totalled if by_totals else 0

    def action_sort(self) -> None:
        names = list(ORDERS)
        self._sort(Order(names[(names.index(self._order.name) + 1) % len(names)]))

    def action_reverse(self) -> None:
        self._sort(Order(self._order.name, not self._order.is_reversed))

    def _sort(self, order: Order) -> None:
        self._order, self._has_chosen = order, False
        self._list()
        self._show_preview()
        self._bars[1].redraw()

    def _list(self) -> None:
        catalog, typed = self._catalog, self._filter.text
        self._version = self._latest_version
        found = set(catalog.listings.values())
        self._marked = {run: None for run in self._marked if run in found}
        items = self._table.arrange(runs_by_env(catalog.listings.values(), typed, self._order))
        if not typed:
            # The preview takes the lines that a few runs leave.
            self.runs.styles.max_height = max(3, len(items) + 1)
        first_run = next((item for item in items if isinstance(item, Listing)), None)
        if catalog.listings:
            self.runs.empty = "No run matches; esc clears the filter."
        elif catalog.has_scanned:
            self.runs.empty = "No runs here yet. Press D for the demo, or see `vf-tui run --help`."
        else:
            self.runs.empty = "Looking for runs…"
        self.runs.show(items, self.runs.item if self._has_chosen else first_run)

    def _show_preview(self) -> None:
        self._preview.show(preview_blocks(self.runs.item, self.size.width - 2))
        for bar in self._bars[2:]:
            bar.redraw()

    @on(RowList.Moved)
    def _moved(self) -> None:
        self._has_chosen = True
        self._show_preview()

    @on(RowList.Chosen)
    def action_open(self) -> None:
        item, self._has_chosen = self.runs.item, True
        if isinstance(item, Heading):
            self._table.folded ^= {item}
            self._list()
        elif item is not None:
            for watched in self._opened([item]):
                self.app.push_screen(MonitorScreen(watched, can_go_back=True))

    def _opened(self, listings: list[Listing]) -> Iterator[Watched]:
        for listing in listings:
            try:
                yield Watched(listing.open(), self._clock)
            except InputError as error:
                tell(self.app, str(error), failed=True)

    def _under(self, item: Item | None) -> list[Listing]:
        if not isinstance(item, Heading):
            return [item] if item else []
        return self._table.envs.get(item.env, [])

    def action_mark(self) -> None:
        runs = self._under(self.runs.item)
        if all(run in self._marked for run in runs):
            self._marked = {run: None for run in self._marked if run not in runs}
        else:
            self._marked |= dict.fromkeys(runs)
        self.runs.action_move(1 if isinstance(self.runs.item, Listing) else 0)
        self._bars[0].redraw()

    def action_compare(self) -> None:
        """Of two, the first that was marked is A; with none marked, the older is."""
        item, runs = self.runs.item, [*self._marked]
        if len(runs) == 1:
            runs = [*dict.fromkeys([*runs, *self._under(item)])]
        elif item and not runs:
            runs = sorted(self._under(Heading(item.env)), key=lambda run: run.modified)
        if len(opened := [*self._opened(runs)]) < 2:
            tell(self.app, "Mark two or more runs with space, and then compare them.")
        else:
            self.app.push_screen(
                PairsScreen(opened) if len(opened) == 2 else RunTableScreen(opened)
            )

    @on(InputBar.Changed)
    def _filter_changed(self) -> None:
        self._has_chosen = False
        self._list()
        self._show_preview()
        self._filter.redraw()

    @on(InputBar.Stepped)
    def _stepped(self, event: InputBar.Stepped) -> None:
        self.runs.action_move(event.rows)

    @on(InputBar.Closed)
    def _filter_closed(self) -> None:
        self._filter.display = bool(self._filter.text)
        self.set_focus(self.runs)

    def action_filter(self) -> None:
        self._filter.edit()

    def action_clear_filter(self) -> None:
        self._marked.clear()
        self._filter.action_cancel()
        self.runs.refresh()

    def action_demo(self) -> None:
        self.app.exit(DEMO)
