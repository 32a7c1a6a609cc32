"""A whole run, folded from its events."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.names import typed_episode
from vf_engine.events.records import AgentSpec, Tally
from vf_engine.events.sampling import with_seed
from vf_engine.read.store.activity import Progress
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.episode import RecordedTrace
from vf_engine.read.store.eta import Durations, seconds_left
from vf_engine.read.store.rows import NOTHING_SPENT, Cohort, Row
from vf_engine.read.store.totals import Totals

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
        """The latest start: a resumed run has several."""
        self._starts: list[ev.RunStarted] = []
        self._earlier_seconds = 0.0
        self.concurrency = started.concurrency
        self.steered: ev.RunSteered | None = None
        self.call_limits: dict[str, int] = {}
        """Calls at once, for each agent whose server is busy."""
        self.last_words: str | None = None
        """Why the run ended, where its journal couldn't say."""
        self.task_keys: dict[int, str] = {}
        self.ended: ev.RunFinished | None = None
        self.is_alive = True
        """Whether a process is still writing the run."""
        self.rows: list[Row] = []
        self.queued: dict[int, Row] = {}
        """One that waits to run again keeps its result, and with it its status."""
        self.running: dict[int, Row] = {}
        self.done: dict[int, Row] = {}
        """Cancelled ones too, in the order that they ended."""
        self.totals = Totals()
        self.spent = Tally()
        self.cohorts: dict[Cohort, Cohort] = {}
        """Of a training run. Each maps to itself, so that its rows can share it."""
        self.capabilities = Capabilities()
        self.caveat: str | None = None
        """Where the reader had to overrule the run's files."""
        self.last_time = started.time
        self.order_version = 0
        """Rises whenever a row changes status."""
        self._replies: dict[int, dict[tuple[int, int], LiveReply]] = {}
        self._output_at: Counter[int] = Counter()
        """Output tokens by the second that they were counted in."""
        self._durations = Durations()
        """Since the latest start: a resume often follows quick failures, or moves the server."""
        self._eta: tuple[tuple[int, int], float | None] | None = None
        """The last estimate, under the second and the order that it was made for."""

    def start_over(self, started: ev.RunStarted) -> None:
        """Forget the run, since another has taken its place. Screens hold on to the store."""
        version = self.order_version
        RunStore.__init__(self, started)
        self.order_version = version + 1

    @property
    def status(self) -> RunStatus:
        if self.ended:
            return self.ended.status
        if not self.is_alive:
            return "interrupted" if self._starts else "unknown"
        return "paused" if self.steered and self.steered.paused else "running"

    @property
    def reason(self) -> str | None:
        """Why it is interrupted, or paused without being asked to."""
        if self.ended:
            return self.ended.reason
        if not self.is_alive:
            return self.last_words or "its process died"
        return self.steered.reason if self.steered else None

    def spec_of(self, trace: RecordedTrace) -> AgentSpec:
        """As it was then: a resume may have moved the agent to another URL."""
        if trace.start.spec:
            return trace.start.spec
        earlier = (start for start in reversed(self._starts) if start.time <= trace.start.time)
        return with_seed(next(earlier, self.started).agents[trace.agent], trace.start.seed)

    @property
    def planned(self) -> int | None:
        return len(self.rows)

    @property
    def began(self) -> float | None:
        return (self._starts or [self.started])[0].time

    @property
    def status_basis(self) -> str | None:
        """Where the status is inferred, what from."""
        return None

    @property
    def cancelled(self) -> int:
        return self.totals.cancelled

    @property
    def is_live(self) -> bool:
        return self.ended is None and self.is_alive

    def apply(self, event: ev.Event, start: int = 0, end: int = 0) -> None:
        """`start` and `end` are where the event lies in the journal."""
        if isinstance(event, ev.EpisodeEvent):
            self.last_time = max(self.last_time, event.time)
            row = self.rows[event.episode]
            row.first_byte, row.last_byte = row.first_byte or start, end
            if isinstance(event, ev.EpisodeFinished):
                self._finish(row, event)
                return
            if type(event) is ev.EpisodeRequeued:
                self._requeue(row)
                return
            if row.progress is None:
                row.progress = self._begin(row, event.time)
            if type(event) is ev.CallFinished:
                self._call_finished(event, row.progress)
            row.progress.apply(event)
            ev.count(row.tally, event)
            ev.count(self.spent, event)
        elif isinstance(event, ev.EpisodesPlanned):
            self.task_keys |= zip(event.tasks, event.keys, strict=True)
            for task in event.tasks:
                for rollout in range(event.rollouts):
                    row = Row(len(self.rows), task, rollout, NOTHING_SPENT)
                    self.rows.append(row)
                    self.queued[row.number] = row
            self.order_version += 1
        elif isinstance(event, ev.RunFinished):
            self._drop_unfinished()
            self.ended, self.last_time = event, event.time
            self.order_version += 1
        elif isinstance(event, ev.RunSteered):
            self.steered, self.concurrency, self.last_time = event, event.concurrency, event.time
        elif isinstance(event, ev.CallsLimited):
            self.call_limits = event.limits
        elif isinstance(event, ev.RunStarted):
            self._start(event)

    def _start(self, event: ev.RunStarted) -> None:
        self._drop_unfinished()
        self._durations = Durations()
        if self._starts:
            self._earlier_seconds += self.last_time - self.started.time
        self._starts.append(event)
        self.started, self.last_time, self.concurrency = event, event.time, event.concurrency
        self.ended = self.steered = self.last_words = None
        self.is_alive, self.call_limits = True, {}
        self.order_version += 1

    def _requeue(self, row: Row) -> None:
        self.done.pop(row.number, None)
        self.queued[row.number] = row
        if row.status == "cancelled":
            self.totals.count(row, -1)
            row.status = "queued"
        self.order_version += 1

    def _begin(self, row: Row, time: float) -> Progress:
        if row.plays:
            # A resume by 0.1.0 did not queue again what had been left queued.
            self._requeue(row)
        if row.is_finished:
            row.earlier = replace(row)
        else:
            row.finished = row.seconds = None
            row.stops, row.truncated = (), False
        self.queued.pop(row.number, None)
        self.running[row.number] = row
        row.status, row.started = "running", time
        row.tally = replace(row.tally)
        self.order_version += 1
        return Progress()

    def _finish(self, row: Row, event: ev.EpisodeFinished) -> None:
        # The final tally is the whole of it, so a reader may skip the events before this one.
        if row.tally is not NOTHING_SPENT:
            self.spent.add(row.tally, -1)
        self.spent.add(event.tally)
        self._output_at[int(event.time)] += event.tally.output_tokens - row.tally.output_tokens
        before = row.earlier or row
        if row.plays:
            self.totals.count(before, -1)
        if event.status == "cancelled" and before.is_finished:
            row.status, row.started = before.status, before.started
        else:
            row.status, row.started, row.finished = event.status, event.started, event.time
            row.reward, row.stops = event.reward, tuple(event.stops)
            row.truncated, row.error = event.truncated, event.error
            row.seconds = event.time - event.started
        if event.status != "cancelled":
            self._durations.add(event.time - event.started)
        row.tally, row.progress, row.earlier = event.tally, None, None
        self.running.pop(row.number, None)
        self.queued.pop(row.number, None)
        self._replies.pop(row.number, None)
        self.done[row.number] = row
        row.plays += 1
        self.totals.count(row)
        self.order_version += 1

    def _call_finished(self, event: ev.CallFinished, progress: Progress) -> None:
        if replies := self._replies.get(event.episode):
            replies.pop((event.request, progress.calls[event.request]), None)
        if event.usage is not None:
            self._output_at[int(event.time)] += event.usage.completion_tokens

    def mark_dead(self) -> None:
        """The run's process is gone, so what it had in flight will never finish."""
        self.is_alive = False
        self.order_version += 1
        self._drop_unfinished()

    def _drop_unfinished(self) -> None:
        """What was in flight is cancelled, and what waited to run again is as it was."""
        time = self.last_time
        for row in list(self.running.values()):
            self._finish(
                row,
                ev.EpisodeFinished(row.number, time, "cancelled", row.started or time, row.tally),
            )
        for row in [row for row in self.queued.values() if row.plays]:
            self.done[row.number] = self.queued.pop(row.number)
            if row.status == "queued":
                row.status = "cancelled"
                self.totals.count(row)

    def stream(self, delta: ev.TokensStreamed, now: float = 0.0) -> None:
        """Tokens come by another road than events, so they may be ahead of them or behind."""
        if delta.episode not in self.done:
            replies = self._replies.setdefault(delta.episode, {})
            reply = replies.setdefault((delta.request, delta.call), LiveReply())
            reply.content += delta.content
            reply.reasoning += delta.reasoning
            reply.tool_calls += delta.tool_calls
        if (row := self.running.get(delta.episode)) and row.progress:
            row.progress.last_time = max(row.progress.last_time, now)

    def live_reply(self, episode: int, request: int, call: int) -> LiveReply | None:
        return self._replies.get(episode, {}).get((request, call))

    def elapsed(self, now: float) -> float | None:
        """Without the time between a stop and a resume."""
        latest = (now if self.is_live else self.last_time) - self.started.time
        return self._earlier_seconds + max(0.0, latest)

    def output_rate(self, now: float) -> float | None:
        """Tokens a second: lately for a live run, overall for one that has ended."""
        elapsed = self.elapsed(now)
        if not self.spent.output_tokens or not elapsed:
            return None
        if not self.is_live:
            return self.spent.output_tokens / elapsed
        recent = sum(self._output_at[int(now) - age] for age in range(RATE_SECONDS))
        return recent / min(elapsed, RATE_SECONDS)

    def seconds_left(self, now: float) -> float | None:
        """None until enough episodes have ended to tell."""
        if self.status != "running" or self.planned != len(self.rows):
            return None
        moment = int(now), self.order_version
        if self._eta is None or self._eta[0] != moment:
            ages = [now - (row.started or now) for row in self.running.values()]
            self._eta = moment, seconds_left(self._durations, ages, len(self.queued))
        return self._eta[1]

    def find(self, typed: str) -> list[Row]:
        """The rows that `t17r0`, `17.0` or `17` names."""
        task, rollout = typed_episode(typed) or (None, None)
        return [row for row in self.rows if row.task == task and rollout in (None, row.rollout)]
