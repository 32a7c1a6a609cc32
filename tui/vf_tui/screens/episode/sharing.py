"""The keys that take something out of an open episode: a copy or a file."""

from typing import Protocol

from msgspec.structs import replace

from vf_engine import jsonio
from vf_engine.read.analysis.curl import curl_command
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.blocks import Block
from vf_tui.render.lines import plain
from vf_tui.screens.common.base import Part
from vf_tui.screens.common.sharing import copy, save, tell
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs.tab import Tab
from vf_tui.watched import Watched
from vf_tui.widgets.page_view import PageView

_SUFFIXES = {"curl": ".sh", "body": ".json", "overview": ".json"}
"""For the blocks that are not plain text, by their keys."""


class EpisodeOnScreen(Protocol):
    row: Row
    detail: EpisodeDetail
    place: Place | None
    tab: Tab
    view: PageView

    @property
    def request(self) -> RecordedRequest | None: ...


class Sharing(Part):
    BINDINGS = [
        bind("y", "copy", "Copy the block"),
        bind("Y", "copy_all", "Copy the whole tab; on Request, the body as JSON"),
        bind("C", "copy_curl", "Copy the request as a curl command"),
        bind("w", "save", "Save the block, and its images, to a file"),
    ]
    REQUEST_HINTS = (("copy_all", "copy JSON"), ("copy_curl", "copy curl"))

    def __init__(self, watched: Watched, episode: EpisodeOnScreen) -> None:
        super().__init__(watched)
        self._episode = episode

    def action_copy(self) -> None:
        if block := self._episode.view.block:
            copy(self.app, block.text(), "the block")

    def action_copy_all(self) -> None:
        episode = self._episode
        if episode.tab.has_page_per_request and episode.request:
            body = episode.detail.body(episode.request)
            copy(self.app, jsonio.pretty(body), "the request as JSON")
        else:
            text = "\n\n".join(map(_with_heading, episode.view.page.blocks))
            copy(self.app, text, f"the {episode.tab.name} tab")

    def action_copy_curl(self) -> None:
        if request := self._episode.request:
            spec = self.watched.store.spec_of(request.thread.trace)
            if spec.url and request.has_prompt and not request.awaited:
                spec = replace(spec, url=wire.url) if (wire := request.event.wire) else spec
                command = curl_command(spec, self._episode.detail.body(request))
                copy(self.app, command, f"{request.label} as curl")
                return
        tell(self.app, "No request is recorded here with its URL and its messages.", failed=True)

    def action_save(self) -> None:
        if block := self._episode.view.block:
            stem = f"{self._episode.row.id}-{self._episode.tab.name}"
            suffix = _SUFFIXES.get(str(block.key), ".txt")
            save(self.app, block.text(), stem=stem, suffix=suffix, images=block.images)


def _with_heading(block: Block) -> str:
    heading, body = plain(block.head or []), block.text() if block.body else ""
    return "\n".join(part for part in (heading, body) if part)
