"""The keys that matter on each tab of an episode."""

from collections.abc import Iterator

from vf_engine.read.store.recorded import RecordedRequest
from vf_tui.render.blocks import Block
from vf_tui.screens.common.base import Hint
from vf_tui.screens.episode.sharing import Sharing
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab
from vf_tui.screens.episode.tabs.table import TRANSCRIPT

_LONG_TURNS = 12


def reading_hints(episode: EpisodeView, tab: Tab, block: Block | None) -> Iterator[Hint]:
    """Only those that would do something in this episode."""
    if block and block.opens is not None:
        yield "activate", "reply" if isinstance(block.opens, RecordedRequest) else "open"
    if not (tab.has_tree and episode.place):
        return
    layout, turns = episode.layout, len(episode.thread.requests)
    if turns > 1:
        yield "turn(-1)|turn(1)", "turn"
    if tab.has_page_per_request:
        yield from Sharing.REQUEST_HINTS
        return
    if tab is TRANSCRIPT:
        if layout.is_brief or turns >= _LONG_TURNS:
            yield "brief", "in full" if layout.is_brief else "brief"
        if layout.is_interleaved:
            yield "interleave", "one agent"
        calls = episode.request.calls if episode.request else ()
        if episode.store.has_steps or any(call.end and call.end.logprobs for call in calls):
            yield "tokens", "tokens"
    elif episode.thread.compactions:
        yield "compaction", "compaction"
    if len(episode.detail.traces) > 1:
        yield "agent", "agent"
