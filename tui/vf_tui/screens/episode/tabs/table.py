"""Which blocks each tab shows, rebuilt only when what they show has changed."""

from collections.abc import Hashable

from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.blocks import Block, note
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs.context import context_blocks
from vf_tui.screens.episode.tabs.request import request_blocks
from vf_tui.screens.episode.tabs.retries import retry_blocks
from vf_tui.screens.episode.tabs.sampling import sampling_blocks
from vf_tui.screens.episode.tabs.score import score_blocks
from vf_tui.screens.episode.tabs.timeline import timeline_blocks
from vf_tui.screens.episode.tabs.transcript import Transcript

TABS = ("transcript", "request", "sampling", "context", "retries", "score", "timeline")
TABS_WITH_TREE = ("transcript", "request", "context")


class EpisodePages:
    def __init__(self, store: RunStore, row: Row, detail: EpisodeDetail) -> None:
        self._store = store
        self._row = row
        self._detail = detail
        self._transcript: Transcript | None = None
        self._page: Hashable = None
        self._state: Hashable = None

    def replace(self, detail: EpisodeDetail) -> None:
        """A newer state of the same episode."""
        self._detail, self._state = detail, None

    @staticmethod
    def request_at(place: Place | None) -> RecordedRequest | None:
        """For a whole thread, its last request."""
        if place is None or not place.thread.requests:
            return None
        return place.request or place.thread.requests[-1]

    def update(
        self, tab: str, place: Place | None, styled: bool, is_loaded: bool, now: float = 0.0
    ) -> tuple[list[Block], bool] | None:
        """The blocks, and whether they are another page than before. None if nothing changed."""
        request = self.request_at(place)
        subject = place and Place(place.thread, request if tab == "request" else None).address
        page = tab, subject if tab in TABS_WITH_TREE else None
        state: Hashable = self._detail.version, self._row.status, styled, is_loaded
        if tab == "sampling":
            state = len(self._detail.traces)
        elif tab == "timeline" and self._row.status == "running":
            state = state, int(now)
        elif tab == "request" and request:
            state = tuple(
                (call.first_token, not call.end, not call.retry) for call in request.calls
            )
        streams = tab == "transcript" and self._row.status == "running"
        is_new_page = page != self._page
        if not (is_new_page or streams or state != self._state):
            return None
        self._page, self._state = page, state
        if tab == "timeline" and is_loaded:
            is_open = self._row.status in ("running", "queued")
            return timeline_blocks(self._detail, now if is_open else None), is_new_page
        return self._blocks(tab, place, styled, is_loaded), is_new_page

    def _blocks(self, tab: str, place: Place | None, styled: bool, is_loaded: bool) -> list[Block]:
        detail, store = self._detail, self._store
        if detail.problem and not detail.traces:
            return [note("problem", detail.problem, "bad")]
        if tab == "sampling":
            observed = {t.agent: store.spec_of(t) for t in detail.traces.values() if t.is_observed}
            return sampling_blocks(
                observed or store.started.agents,
                is_saved=not store.capabilities.records_sent_sampling,
            )
        if not is_loaded and (place is None or tab not in TABS_WITH_TREE):
            return [note("loading", "Loading…")]
        if tab == "retries":
            return retry_blocks(detail, store)
        if tab == "score":
            return score_blocks(self._row, detail, store)
        if place is None:
            if self._row.error:
                return [
                    note(
                        "none",
                        f"No agent ran: {self._row.error}\n\nThe Score tab has the traceback.",
                        "bad",
                    )
                ]
            return [
                note(
                    "none",
                    "This episode is queued." if not detail.attempts else "No agent has started.",
                )
            ]
        thread = place.thread
        spec = self._store.spec_of(thread.trace)
        if tab == "request":
            return request_blocks(detail, self.request_at(place), spec)
        if tab == "context":
            return context_blocks(detail, thread, store)
        transcript = self._transcript
        if transcript is None or (transcript.thread, transcript.styled) != (thread, styled):
            transcript = self._transcript = Transcript(
                store, self._row, detail, thread, styled=styled
            )
        return transcript.blocks()
