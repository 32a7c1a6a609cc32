"""Writing replies by hand, one waiting request after another."""

from collections.abc import Iterator
from typing import NamedTuple

import anyio
from textual.app import ComposeResult
from textual.containers import Vertical

from vf_engine.errors import InputError
from vf_engine.events.live import Command
from vf_engine.read.reader import EpisodeReader
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.render.activity import reward_words, row_state
from vf_tui.render.lines import Line, joined, width_of
from vf_tui.render.marks import WAITING, episode_mark
from vf_tui.screens.common.base import LIVE_BEAT_SECONDS, Hint
from vf_tui.screens.common.dialogs import Picker
from vf_tui.screens.common.form import Form
from vf_tui.screens.episode.places import Place, place_name
from vf_tui.screens.episode.reply.boxes import ReplyBoxes
from vf_tui.screens.episode.reply.schemas import Tool, tools_of
from vf_tui.screens.episode.tabs.transcript import Transcript
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.bars import Bar, TallBar
from vf_tui.widgets.page_view import PageView

_PLAIN = "(text)"


class _Asked(NamedTuple):
    row: Row
    request: int


class ReplyDialog(Form):
    BINDINGS = [
        bind("enter", "submit", "Send it", name="send-reply"),
        bind("ctrl+t", "tool", "Call a tool, or go back to text", name="call-tool"),
        bind("ctrl+n", "next_waiting", "The next request that is waiting"),
        bind("pageup", "scroll(-1)", "Back through the conversation", name="conversation-up"),
        bind("pagedown", "scroll(1)", "On through the conversation", name="conversation-down"),
    ]
    DEFAULT_CSS = """
    ReplyDialog > Vertical { height: 50; }
    ReplyDialog PageView { height: 1fr; }
    """
    beat_seconds = LIVE_BEAT_SECONDS

    def __init__(self, watched: Watched, row: Row | None, request: int | None) -> None:
        """It starts on that request, or in that episode, if either is waiting."""
        super().__init__()
        self._watched = watched
        self._answered: set[_Asked] = set()
        """The journal says so only a moment later."""
        self._asked = min(self._waiting, key=lambda a: (a.row is not row, a.request != request))
        self._episode: EpisodeReader = watched.reader.episode(self._asked.row)
        self._transcript: Transcript | None = None
        self._remark: Line = []
        self._view, self._boxes = PageView(), ReplyBoxes()
        self._view.can_focus = False
        self._bars = [Bar(self._title, paper="bar"), Bar(self._rule), TallBar(self._foot)]

    def compose(self) -> ComposeResult:
        title, rule, foot = self._bars
        yield Vertical(title, self._view, rule, self._boxes, foot)

    def on_mount(self) -> None:
        self.call_after_refresh(self.look_again)

    @property
    def _waiting(self) -> list[_Asked]:
        waiting = self._watched.waiting
        asked = (_Asked(row, doing.request) for row, doing in waiting if doing.request is not None)
        return [each for each in asked if each not in self._answered]

    @property
    def _request(self) -> RecordedRequest | None:
        """None until its episode has been read that far."""
        return self._episode.detail.requests.get(self._asked.request)

    @property
    def _tools(self) -> list[Tool]:
        return tools_of(self._request.settings) if self._request else []

    def hints(self) -> Iterator[Hint]:
        yield "enter", "send"
        if self._tools:
            yield "tool", "tool"
        if any(each != self._asked for each in self._waiting):
            yield "next_waiting", "next"
        yield from (("dismiss", "back"), ("editor", "$EDITOR"), ("scroll(-1)", "scroll"))

    def look_again(self) -> None:
        waiting, row = self._waiting, self._asked.row
        if self._asked not in waiting:
            own = [each for each in waiting if each.row is row]
            # A game is seen through, however long its env takes over a move.
            if own or (waiting and row.status != "running"):
                self._go_to((own or waiting)[0])
        self._episode.catch_up(SLICE_SECONDS)
        if request := self._request:
            self._show(request)
        for bar in self._bars:
            bar.redraw()

    def _go_to(self, asked: _Asked) -> None:
        if (left := self._asked.row) is not asked.row:
            self._episode = self._watched.reader.episode(asked.row)
            if left.status != "running":
                self._remark = [(f"{left.id} ended: ", "dim"), *self._ending(left)]
        self._asked, self._view.is_following = asked, True

    def _show(self, request: RecordedRequest) -> None:
        if self._transcript is None or self._transcript.thread is not request.thread:
            store, episode = self._watched.store, self._episode
            self._transcript = Transcript(
                store, episode.row, episode.detail, request.thread, styled=False
            )
            self._view.is_following = True
        blocks = self._transcript.blocks()
        # Its boxes stand for the line that says it waits.
        self._view.show([block for block in blocks if block.opens is not request])
        if self._boxes.tool and self._boxes.tool not in self._tools:
            self._boxes.tool = None
            self.call_next(self._boxes.switch_to, None)

    def _ending(self, row: Row) -> Line:
        state = row_state(self._watched.store, row, self._watched.now)
        return [
            episode_mark(self._watched.store, row),
            (" ", ""),
            *joined([reward_words(row), state]),
        ]

    def _title(self, _width: int) -> list[Line]:
        row, request = self._asked.row, self._request
        name = place_name(Place(request.thread, request)) if request else ""
        others = len([each for each in self._waiting if each != self._asked])
        more: Line = [(f"{others:,} more waiting", "accent")] if others else []
        return [joined([[(f" {row.id}", "strong"), (f" {name}", "")], more])]

    def _rule(self, width: int) -> list[Line]:
        row, tool = self._asked.row, self._boxes.tool
        if self._asked in self._waiting:
            said: Line = [WAITING, (f" call {tool.name}" if tool else " your reply", "accent")]
            if tool and tool.description:
                said.append((f" · {tool.description}", "dim"))
        elif row.status == "running":
            said = [("● sent; the env is at work", "live")]
        else:
            said = self._ending(row)
        line: Line = [("━ ", "faint"), *said, (" ", "")]
        return [[*line, ("━" * (width - width_of(line)), "faint")]]

    def _foot(self, width: int) -> list[Line]:
        return [*filter(None, [self._remark]), self.key_line(width)]

    def action_submit(self) -> None:
        self.look_again()
        asked, tool = self._asked, self._boxes.tool
        try:
            if asked not in self._waiting:
                raise InputError("this episode is not waiting for a reply")
            text = self._boxes.text()
        except InputError as error:
            self._remark = [(f"✗ {error}", "bad")]
        else:
            command = Command(
                "reply", asked.request, asked.row.id, text, tool.name if tool else None
            )
            self._answered.add(asked)
            self.app.run_worker(self._send(asked, command, self._boxes.typed))
            self._boxes.fill({})
            self._remark = []
        self.look_again()

    async def _send(self, asked: _Asked, command: Command, typed: dict[str, str]) -> None:
        answer = await anyio.to_thread.run_sync(self._watched.reader.command, command)
        if not answer.ok and self.is_attached:
            self._answered.discard(asked)
            self._remark = [(f"✗ {answer.message}", "bad")]
            self._boxes.fill(typed)

    def action_tool(self) -> None:
        tools = {tool.name: tool for tool in self._tools}

        async def chosen(name: str | None) -> None:
            if name is not None:
                self._remark = []
                await self._boxes.switch_to(tools.get(name))

        choices = {name: tool.description for name, tool in tools.items()}
        plain = {_PLAIN: "a reply with no tool call"}
        choices = plain | choices if self._boxes.tool else choices | plain
        self.app.push_screen(Picker("tool", lambda: choices), chosen)

    def action_next_waiting(self) -> None:
        if waiting := self._waiting:
            place = waiting.index(self._asked) + 1 if self._asked in waiting else 0
            self._go_to(waiting[place % len(waiting)])
            self.look_again()

    def action_scroll(self, pages: int) -> None:
        self._view.action_page(pages)
