"""The tabs of an episode, in order, and the building of the one that is shown."""

from collections.abc import Hashable

from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.blocks import Block
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs import context, request, retries, sampling, score, timeline
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab, until_selected

TRANSCRIPT = Tab(
    name="transcript",
    title="Transcript",
    key="1",
    subject="what was said",
    build=EpisodeView.transcript_blocks,
    has_tree=True,
    streams=True,
    notice=until_selected,
)
TABS: dict[str, Tab] = {
    tab.name: tab
    for tab in (
        TRANSCRIPT,
        request.TAB,
        sampling.TAB,
        context.TAB,
        retries.TAB,
        score.TAB,
        timeline.TAB,
    )
}


class EpisodePages:
    """Builds a tab's blocks only when what they show has changed."""

    def __init__(self, store: RunStore, row: Row, detail: EpisodeDetail) -> None:
        self.episode = EpisodeView(store, row, detail)
        self._page: Hashable = None
        self._state: Hashable = None

    def replace(self, row: Row, detail: EpisodeDetail) -> None:
        """A newer state of the same episode, or another replay of it."""
        self.episode.row, self.episode.detail, self._state = row, detail, None

    def update(
        self, name: str, place: Place | None, is_loaded: bool, now: float = 0.0
    ) -> tuple[list[Block], bool] | None:
        """The blocks, and whether they are another page than before. None if nothing changed."""
        tab, episode = TABS[name], self.episode
        episode.place, episode.is_loaded, episode.now = place, is_loaded, now
        page, state = _page_of(tab, episode), tab.state(episode)
        is_new_page = page != self._page
        is_streaming = tab.streams and episode.row.status == "running"
        if not (is_new_page or is_streaming or state != self._state):
            return None
        self._page, self._state = page, state
        notice = tab.notice(episode)
        return [notice] if notice else tab.build(episode), is_new_page


def _page_of(tab: Tab, episode: EpisodeView) -> Hashable:
    if not tab.has_tree or episode.place is None:
        return tab.name
    if tab is TRANSCRIPT:
        thread = episode.thread
        whose = thread.trace.attempt.ordinal if episode.is_interleaved else Place(thread).address
        return tab.name, whose, episode.layout.is_brief
    shown = episode.request if tab.has_page_per_request else None
    return tab.name, Place(episode.thread, shown).address
