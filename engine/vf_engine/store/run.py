"""A whole run, folded from its events."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.names import typed_episode
from vf_engine.events.records import Tally
from vf_engine.store.activity import Progress
from vf_engine.store.rows import NOTHING_SPENT, Row
from vf_engine.store.totals import Totals

RunStatus = Literal["running", "paused", "finished", "interrupted", "unknown"]
RATE_SECONDS = 30


@dataclass(slots=True)
class LiveReply:
    content: str = ""
    reasoning: str = ""
    tool_calls: str = ""


class RunStore:
    def __init__(self, started: ev.RunStarted) -> None:
        self.started = started
        self.ended: ev.RunFinished | None = None
        self.is_alive = True
        """Whether a process is still writing the run."""
        self.rows: list[Row] = []
        self.queued: dict[int, Row] = {}
        self.running: dict[int, Row] = {}
        self.done: dict[int, Row] = {}
        """Cancelled ones too, in the order that they ended."""
        self.totals = Totals()
        self.spent = Tally()
        self.last_time = started.time
        self.order_version = 0
        """Rises whenever a row changes status."""
        self._replies: dict[int, dict[tuple[int, int], LiveReply]] = {}
        self._recent_output: deque[list[int]] = deque(maxlen=RATE_SECONDS + 1)
        """Output tokens by whole second."""

    @property
    def status(self) -> RunStatus:
        if self.ended:
            return self.ended.status
        return "running" if self.is_alive else "interrupted"

    @property
    def is_live(self) -> bool:
        return self.ended is None and self.is_alive

    def apply(self, event: ev.Event, start: int = 0, end: int = 0) -> None:
        """`start` and `end` are where the event lies in the journal."""
        if isinstance(event, ev.EpisodeEvent):
            self.last_time = event.time
            row = self.rows[event.episode]
            row.last_byte = end
            if isinstance(event, ev.EpisodeFinished):
                self._finish(row, event)
                return
            if row.progress is None:
                row.progress = self._begin(row, event.time, start)
            if type(event) is ev.CallFinished:
                self._call_finished(event, row.progress)
            row.progress.apply(event)
            ev.count(row.tally, event)
            ev.count(self.spent, event)
        elif isinstance(event, ev.EpisodesPlanned):
            for task in event.tasks:
                for rollout in range(event.rollouts):
                    row = Row(len(self.rows), task, rollout, NOTHING_SPENT)
                    self.rows.append(row)
                    self.queued[row.number] = row
            self.order_version += 1
        elif isinstance(event, ev.RunFinished):
            self.ended, self.last_time = event, event.time

    def _begin(self, row: Row, time: float, offset: int) -> Progress:
        self.queued.pop(row.number, None)
        self.running[row.number] = row
        row.status, row.started, row.first_byte = "running", time, offset
        row.tally = replace(row.tally)
        self.order_version += 1
        return Progress()

    def _finish(self, row: Row, event: ev.EpisodeFinished) -> None:
        # The final tally is the whole of it, so a reader may skip the events before this one.
        self.spent.advance(row.tally, event.tally)
        row.status, row.finished, row.tally = event.status, event.time, event.tally
        row.reward, row.stops = event.reward, tuple(event.stops)
        row.truncated, row.error, row.progress = event.truncated, event.error, None
        self.running.pop(row.number, None)
        self.queued.pop(row.number, None)
        self._replies.pop(row.number, None)
        self.done[row.number] = row
        self.totals.count(row)
        self.order_version += 1

    def _call_finished(self, event: ev.CallFinished, progress: Progress) -> None:
        if replies := self._replies.get(event.episode):
            replies.pop((event.request, progress.calls[event.request]), None)
        if event.usage is not None:
            second = int(event.time)
            if not self._recent_output or self._recent_output[-1][0] != second:
                self._recent_output.append([second, 0])
            self._recent_output[-1][1] += event.usage.completion_tokens

    def mark_dead(self) -> None:
        """The run's process is gone, so what it had in flight will never finish."""
        self.is_alive = False
        for row in list(self.running.values()):
            self._finish(
                row, ev.EpisodeFinished(row.number, self.last_time, "cancelled", row.tally)
            )

    def stream(self, delta: ev.TokensStreamed) -> None:
        """Tokens come by another road than events, so they may be ahead of them or behind."""
        if delta.episode not in self.done:
            replies = self._replies.setdefault(delta.episode, {})
            reply = replies.setdefault((delta.request, delta.call), LiveReply())
            reply.content += delta.content
            reply.reasoning += delta.reasoning
            reply.tool_calls += delta.tool_calls

    def live_reply(self, episode: int, request: int, call: int) -> LiveReply | None:
        return self._replies.get(episode, {}).get((request, call))

    def elapsed(self, now: float) -> float:
        return max(0.0, (now if self.is_live else self.last_time) - self.started.time)

    def output_rate(self, now: float) -> float | None:
        """Tokens a second: lately for a live run, overall for one that has ended."""
        elapsed = self.elapsed(now)
        if not self.spent.output_tokens or not elapsed:
            return None
        if not self.is_live:
            return self.spent.output_tokens / elapsed
        recent = sum(
            tokens for second, tokens in self._recent_output if second >= now - RATE_SECONDS
        )
        return recent / min(elapsed, RATE_SECONDS)

    def seconds_left(self, now: float) -> float | None:
        """At the pace so far."""
        if not self.is_live or not self.done:
            return None
        return self.elapsed(now) / len(self.done) * (len(self.rows) - len(self.done))

    def find(self, typed: str) -> list[Row]:
        """The rows that `t17r0`, `17.0` or `17` names."""
        task, rollout = typed_episode(typed) or (None, None)
        return [row for row in self.rows if row.task == task and rollout in (None, row.rollout)]
