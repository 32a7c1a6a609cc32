"""Drawing every tab of a run's episodes, with no app."""

from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs.table import TABS, EpisodePages
from vf_tui.themes import DARK
from vf_tui.widgets.page import Page
from vf_tui.widgets.painter import Painter


def draw_every_tab(run, rows=None):
    page = Page()
    page.lay_out(Painter(DARK.to_color_system().generate(), True), 100)
    for row, detail in run.reader.details(rows or run.store.rows):
        assert detail.problem is None
        pages = EpisodePages(run.store, row, detail)
        threads = [each for trace in detail.traces.values() for each in trace.threads.values()]
        for place in [*map(Place, threads)] or [None]:
            for tab in TABS:
                if update := pages.update(tab, place, is_loaded=True):
                    page.replace(update[0])
                    assert update[0] and page.end
                    assert all(page.clamp(page.start_of(n)) for n in range(len(update[0])))
