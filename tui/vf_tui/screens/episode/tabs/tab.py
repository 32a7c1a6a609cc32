"""What a tab of an episode is, and what it is given to draw from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.labels import Labels
from vf_engine.read.analysis.turn_summaries import TurnSummaries
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest, Thread
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.blocks import Block, note
from vf_tui.screens.episode.places import Place, request_at
from vf_tui.screens.episode.tabs.labels import label_blocks
from vf_tui.screens.episode.tabs.skimmed import (
    brief_blocks,
    interleaved_blocks,
    side_by_side_threads,
)
from vf_tui.screens.episode.tabs.transcript import Transcript


@dataclass
class TranscriptLayout:
    """It stays as it is from one episode to the next."""

    is_brief: bool = False
    is_interleaved: bool = False
    is_styled: bool = False


@dataclass
class EpisodeView:
    """An episode on screen, and how the user is looking at it."""

    store: RunStore
    row: Row
    detail: EpisodeDetail
    place: Place | None = None
    is_loaded: bool = False
    now: float = 0.0
    layout: TranscriptLayout = field(default_factory=TranscriptLayout)
    labels: Labels | None = None
    _transcripts: dict[Thread, Transcript] = field(default_factory=dict)
    _summaries: TurnSummaries | None = None

    @property
    def thread(self) -> Thread:
        """The selected one. A tab with the tree is built only once there is one."""
        assert self.place is not None
        return self.place.thread

    @property
    def request(self) -> RecordedRequest | None:
        return request_at(self.place)

    @property
    def summaries(self) -> TurnSummaries:
        if self._summaries is None or self._summaries.detail is not self.detail:
            self._summaries = TurnSummaries(self.detail)
        return self._summaries

    def _transcript(self, thread: Thread) -> Transcript:
        """It is kept, so that only its end is built again."""
        kept, styled = self._transcripts.get(thread), self.layout.is_styled
        if kept is None or kept.styled != styled:
            kept = Transcript(self.store, self.row, self.detail, thread, styled=styled)
        return kept

    def transcript_blocks(self) -> list[Block]:
        threads = side_by_side_threads(self.thread) if self.is_interleaved else [self.thread]
        self._transcripts = {thread: self._transcript(thread) for thread in threads}
        blocks = [*label_blocks(self.labels, self.row)] if self.labels else []
        if self.layout.is_brief and (brief := [*brief_blocks(self.summaries, threads)]):
            return blocks + brief
        if threads[1:]:
            return blocks + interleaved_blocks(self.summaries, [*self._transcripts.values()])
        return blocks + self._transcripts[self.thread].blocks()

    @property
    def is_interleaved(self) -> bool:
        """A sub-agent is always read alone."""
        return self.layout.is_interleaved and self.thread.caller is None


def episode_state(episode: EpisodeView) -> Hashable:
    labels = episode.labels and episode.labels.version
    styled = episode.layout.is_styled
    return episode.detail.version, episode.row.status, styled, episode.is_loaded, labels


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
        said = f"No agent ran: {error_line(error)}\n\nThe Score tab (6) has the traceback."
        return note("none", said, "bad")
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
    subject: str
    """What it answers, for the help and the palette."""
    has_tree: bool = False
    """It shows what is selected in the tree, so each thread is a page of its own."""
    has_page_per_request: bool = False
    streams: bool = False
    """While the episode runs, it is built again at every frame."""
    state: Callable[[EpisodeView], Hashable] = episode_state
    """It is built again when this changes."""
    notice: Callable[[EpisodeView], Block | None] = until_loaded
    """What stands in its place while it can't be built."""
    badge: Callable[[Row], str] | None = None
    """A count to show beside its title."""

    @property
    def description(self) -> str:
        return f"{self.title}: {self.subject}"
