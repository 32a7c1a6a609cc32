"""What a tab of an episode is, and what it is given to draw from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest, Thread
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.blocks import Block, note
from vf_tui.screens.episode.places import Place, request_at
from vf_tui.screens.episode.tabs.transcript import Transcript


@dataclass
class EpisodeView:
    """An episode on screen, and how the user is looking at it."""

    store: RunStore
    row: Row
    detail: EpisodeDetail
    place: Place | None = None
    styled: bool = False
    is_loaded: bool = False
    now: float = 0.0
    _transcript: Transcript | None = None

    @property
    def thread(self) -> Thread:
        """The selected one. A tab with the tree is built only once there is one."""
        assert self.place is not None
        return self.place.thread

    @property
    def request(self) -> RecordedRequest | None:
        return request_at(self.place)

    def transcript_blocks(self) -> list[Block]:
        """The transcript is kept, so that only its end is built again."""
        kept = self._transcript
        if kept is None or kept.thread is not self.thread or kept.styled != self.styled:
            kept = Transcript(self.store, self.row, self.detail, self.thread, styled=self.styled)
            self._transcript = kept
        return kept.blocks()


def episode_state(episode: EpisodeView) -> Hashable:
    return episode.detail.version, episode.row.status, episode.styled, episode.is_loaded


def unless_readable(episode: EpisodeView) -> Block | None:
    detail = episode.detail
    return note("problem", detail.problem, "bad") if detail.problem and not detail.traces else None


def until_loaded(episode: EpisodeView) -> Block | None:
    loading = None if episode.is_loaded else note("loading", "Loading…")
    return unless_readable(episode) or loading


def until_selected(episode: EpisodeView) -> Block | None:
    if episode.place is not None:
        return unless_readable(episode)
    if notice := until_loaded(episode):
        return notice
    if error := episode.row.error:
        return note("none", f"No agent ran: {error}\n\nThe Score tab has the traceback.", "bad")
    if episode.detail.attempts:
        return note("none", "No agent has started.")
    return note("none", "This episode is queued.")


@dataclass(frozen=True, kw_only=True)
class Tab:
    name: str
    """As key bindings and saved files spell it."""
    title: str
    key: str
    build: Callable[[EpisodeView], list[Block]]
    short_title: str | None = None
    """For a narrow terminal."""
    has_tree: bool = False
    """It shows what is selected in the tree, so each thread is a page of its own."""
    has_page_per_request: bool = False
    has_links: bool = False
    """Enter opens a line in the transcript."""
    streams: bool = False
    """While the episode runs, it is built again at every frame."""
    state: Callable[[EpisodeView], Hashable] = episode_state
    """It is built again when this changes."""
    notice: Callable[[EpisodeView], Block | None] = until_loaded
    """What stands in its place while it can't be built."""
    badge: Callable[[Row], str] | None = None
    """A count to show beside its title."""
