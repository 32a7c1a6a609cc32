"""The state of a whole run: its rows, totals and status.

Our own runs arrive as events, and those of other programs as whole rows. Either way, only the
store changes which rows it has, and what they add up to.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import Literal, cast

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.names import typed_episode
from vf_engine.events.records import AgentSpec, DerivedEpisode, SourceFile, Tally
from vf_engine.events.sampling import with_seed
from vf_engine.events.sources import changed_files
from vf_engine.read.store.activity import Progress
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.eta import Durations, seconds_left
from vf_engine.read.store.recorded import RecordedTrace
from vf_engine.read.store.rows import NOTHING_SPENT, Cohort, Row
from vf_engine.read.store.totals import Totals
from vf_engine.read.store.workers import Workers

RunStatus = Literal["running", "paused", "finished", "interrupted", "unknown"]
RATE_SECONDS = 30


@dataclass(slots=True)
class LiveReply:
    content: str = ""
    reasoning: str = ""
    tool_calls: str = ""


class RunStore:
    def __init__(self, started: ev.RunStarted, capabilities: Capabilities | None = None) -> None:
        self.started = started
        """The latest start: a resumed run has several."""
        self._starts: list[ev.RunStarted] = []
        self._earlier_seconds = 0.0
        self.concurrency = started.concurrency
        self.steered: ev.RunSteered | None = None
        self.call_limits: dict[str, int] = {}
        """Calls at once, for each agent whose server is busy."""
        self.workers = Workers()
        self.last_words: str | None = None
        """Why the run ended, where its journal couldn't say."""
        self.task_keys: dict[int, str] = {}
        self.ended: ev.RunFinished | None = None
        self.is_alive = True
        """Whether a process is still writing the run."""
        self.is_growing = False
        """Whether its files are being written, for a run that doesn't record its status."""
        self._expected: int | None = None
        """How many episodes such a run's config asked for."""
        self._first_row_time: float | None = None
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
        self.annotated: list[Row] = []
        """Grows by a row whenever a trainer says more of it, which may move it to another step."""
        self._has_emptied_cohorts = False
        self.last_shipped: int | None = None
        """The latest step whose batch is known."""
        self.capabilities = capabilities or Capabilities()
        self.caveat: str | None = None
        """Where the reader had to overrule the run's files, or to guess."""
        self.reward_note: str | None = None
        """What the reward is, where the user chose it."""
        self.stated: tuple[RunStatus, str | None] | None = None
        """A status, with its reason, that another program's files state."""
        self.tap_urls: dict[str, str] = {}
        """By variable. They are never saved, so only the monitor that began a tap knows them."""
        self.last_time = started.time
        self._order_version = 0
        self._replies: dict[int, dict[tuple[int, int], LiveReply]] = {}
        self._output_at: Counter[int] = Counter()
        """Output tokens by the second that they were counted in."""
        self._durations = Durations()
        """Since the latest start: a resume often follows quick failures, or moves the server."""
        self._eta: tuple[tuple[int, int], float | None] | None = None
        """The last estimate, under the second and the order that it was made for."""

    def start_over(self, started: ev.RunStarted, capabilities: Capabilities) -> None:
        """Forget the run, since another has taken its place. Screens hold on to the store."""
        version = self._order_version
        RunStore.__init__(self, started, capabilities)
        self._order_version = version + 1

    @property
    def order_version(self) -> int:
        """Rises whenever a row comes, goes or changes status, so that lists are sorted again."""
        return self._order_version

    @property
    def status(self) -> RunStatus:
        if self.stated:
            return self.stated[0]
        if not self.capabilities.records_status:
            if self.planned == self.totals.episodes:
                return "finished"
            return "running" if self.is_growing else "unknown"
        if self.ended:
            return self.ended.status
        if not self.is_alive:
            return "interrupted" if self._starts else "unknown"
        return "paused" if self.steered and self.steered.paused else "running"

    @property
    def reason(self) -> str | None:
        """Why it is interrupted, or paused without being asked to."""
        if not self.capabilities.records_status:
            return self.last_words or (self.stated[1] if self.stated else None)
        if self.ended:
            return self.ended.reason
        if not self.is_alive:
            return self.last_words or "its process died"
        return self.last_words or (self.steered.reason if self.steered else None)

    @property
    def note(self) -> str | None:
        """What to know before reading its figures."""
        return "; ".join(filter(None, (self.reward_note, self.caveat))) or None

    def spec_of(self, trace: RecordedTrace) -> AgentSpec:
        """As it was then: a resume may have moved the agent to another URL."""
        if trace.start.spec:
            return trace.start.spec
        earlier = (start for start in reversed(self._starts) if start.time <= trace.start.time)
        return with_seed(next(earlier, self.started).agents[trace.agent], trace.start.seed)

    @property
    def planned(self) -> int | None:
        if self.capabilities.records_status:
            return len(self.rows) if self.capabilities.is_planned else None
        return self._expected if self._expected and self._expected >= len(self.rows) else None

    @property
    def began(self) -> float | None:
        if not self.capabilities.records_status:
            return self._first_row_time
        return (self._starts or [self.started])[0].time

    @property
    def status_basis(self) -> str | None:
        """Where the status is inferred, what from."""
        if self.capabilities.records_status or self.stated:
            return None
        if self.status == "finished":
            return "it holds every episode that its config asked for"
        return "its files are being written" if self.is_growing else None

    @property
    def counts_calls(self) -> bool:
        """Whether its tallies say how many calls were live. Those of format 1 don't."""
        return bool(self._starts) and self._starts[0].format > 1

    @property
    def cancelled(self) -> int:
        return self.totals.cancelled

    @property
    def is_live(self) -> bool:
        if not self.capabilities.records_status:
            return self.status == "running"
        return self.ended is None and self.is_alive

    def holds(self, row: Row) -> bool:
        """False for a row of a run that was here before."""
        return row.number < len(self.rows) and self.rows[row.number] is row

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.EpisodeEvent):
            self.last_time = max(self.last_time, event.time)
            row = self.rows[event.episode]
            if isinstance(event, ev.EpisodeFinished):
                self._finish(row, event)
                return
            if type(event) is ev.EpisodeRequeued:
                self._requeue(row)
                return
            if type(event) is ev.EpisodeReopened:
                self._reopen(row)
                return
            if row.progress is None:
                row.progress = self._begin(row, event.time)
            if type(event) is ev.CallFinished:
                self._call_finished(event, row.progress)
            elif type(event) is ev.AttemptStarted:
                row.worker = event.worker
            row.progress.apply(event)
            ev.count(row.tally, event)
            ev.count(self.spent, event)
        elif isinstance(event, ev.EpisodesPlanned):
            self._plan(event)
        elif isinstance(event, ev.AgentSeen):
            self.started.agents = {**self.started.agents, event.name: event.spec}
        elif isinstance(event, ev.RecordingFailed):
            self.caveat = event.warning
        elif isinstance(event, ev.RunFinished):
            self._drop_unfinished()
            self.ended, self.last_time = event, event.time
            self._order_version += 1
        elif isinstance(event, ev.RunSteered):
            self.steered, self.concurrency, self.last_time = event, event.concurrency, event.time
        elif isinstance(event, ev.CallsLimited):
            self.call_limits = event.limits
        elif isinstance(event, ev.RunStarted):
            self._start(event)
        else:
            self._note_workers(event)

    def _note_workers(self, event: ev.WorkerStarted | ev.WorkerEnded | ev.LoopBlocked) -> None:
        self.workers.apply(event)
        if isinstance(event, ev.WorkerStarted):
            self._note_code(event.sources)

    def _note_code(self, sources: list[SourceFile]) -> None:
        if edited := changed_files(self.started.sources, sources):
            self.caveat = f"it holds episodes from different versions of {', '.join(edited)}"

    def _plan(self, event: ev.EpisodesPlanned) -> None:
        self.task_keys |= zip(event.tasks, event.keys, strict=True)
        rollouts = range(event.first_rollout, event.first_rollout + event.rollouts)
        episodes: Iterable[tuple[int, int, DerivedEpisode | None]] = (
            ((each.task, each.rollout, each) for each in event.derived)
            if event.derived
            else product(event.tasks, rollouts, [None])
        )
        for task, rollout, origin in episodes:
            row = Row(len(self.rows), task, rollout, NOTHING_SPENT, origin=origin)
            self.rows.append(row)
            self.queued[row.number] = row
        self._order_version += 1

    def _start(self, event: ev.RunStarted) -> None:
        self._drop_unfinished()
        self._durations = Durations()
        if self._starts:
            self._earlier_seconds += self.last_time - self.started.time
            self._note_code(event.sources)
        self.workers.forget_processes()
        self._starts.append(event)
        self.started, self.last_time, self.concurrency = event, event.time, event.concurrency
        self.ended = self.steered = self.last_words = None
        self.is_alive, self.call_limits = True, {}
        self._order_version += 1

    def _requeue(self, row: Row) -> None:
        self.done.pop(row.number, None)
        self.queued[row.number] = row
        if row.status == "cancelled":
            self.totals.count(row, -1)
            row.status = "queued"
        self._order_version += 1

    def _reopen(self, row: Row) -> None:
        del self.done[row.number]
        self.totals.count(row, -1)
        row.plays, row.reward, row.error = 0, None, None
        row.progress = self._begin(row, row.started or self.last_time)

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
        self._order_version += 1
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
            row.seconds, row.worker = event.time - event.started, event.worker
        if event.status != "cancelled":
            self._durations.add(event.time - event.started)
        row.tally, row.progress, row.earlier = event.tally, None, None
        self.running.pop(row.number, None)
        self.queued.pop(row.number, None)
        self._replies.pop(row.number, None)
        self.done[row.number] = row
        row.plays += 1
        self.totals.count(row)
        self._order_version += 1

    def _call_finished(self, event: ev.CallFinished, progress: Progress) -> None:
        if replies := self._replies.get(event.episode):
            replies.pop((event.request, progress.calls[event.request]), None)
        if event.usage is not None:
            self._output_at[int(event.time)] += event.usage.completion_tokens

    def mark_dead(self) -> None:
        """The run's process is gone, so what it had in flight will never finish."""
        self.is_alive = False
        self._order_version += 1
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

    def describe(self, started: ev.RunStarted, expected: int | None) -> None:
        """What another program's config and first rows say of its run."""
        if (started, expected) != (self.started, self._expected):
            self.started, self._expected = started, expected
            self._order_version += 1

    def cohort(self, env: str, kind: str, step: int | None) -> Cohort:
        key = env, kind, step
        # A plain tuple finds it, and is quicker to make.
        if (cohort := self.cohorts.get(cast(Cohort, key))) is None:
            cohort = Cohort(*key)
            self.cohorts[cohort] = cohort
        return cohort

    def add_result(self, row: Row) -> None:
        """A saved episode. Running rows come last, so call `clear_running` first."""
        row.number = len(self.rows)
        self.rows.append(row)
        self.done[row.number] = row
        self._count_result(row)

    def replace_result(self, row: Row, later: Row) -> None:
        """A saved episode was played again. A cancelled play leaves the earlier result."""
        if later.status == "cancelled" and row.status != "cancelled":
            return
        self.totals.count(row, -1)
        self.spent.add(row.tally, -1)
        later.number, later.task, later.rollout = row.number, row.task, row.rollout
        later.cohort, later.plays = row.cohort, row.plays + 1
        row.overwrite(later)
        self._count_result(row)

    def set_reward(self, row: Row, reward: float | None) -> None:
        self.totals.count(row, -1)
        row.reward = reward
        self.totals.count(row)
        self._order_version += 1

    def _count_result(self, row: Row) -> None:
        self.totals.count(row)
        self.spent.add(row.tally)
        self._note_times(row)
        self._order_version += 1

    def _note_times(self, row: Row) -> None:
        if started := row.started:
            if self._first_row_time is None or started < self._first_row_time:
                self._first_row_time = started
            if (last := row.finished or started) > self.last_time:
                self.last_time = last

    def add_running(self, row: Row) -> None:
        """A rollout that another program has in flight. It counts only once it is saved."""
        row.number = len(self.rows)
        self.rows.append(row)
        self.running[row.number] = row
        self._note_times(row)
        if row.progress:
            self.last_time = max(self.last_time, row.progress.last_time)
        self._order_version += 1

    def clear_running(self) -> None:
        """Take away the rows that `add_running` added."""
        del self.rows[len(self.done) :]
        self.running.clear()
        self._order_version += 1

    def annotate(
        self, row: Row, step: int | None, is_shipped: bool, advantage: float | None
    ) -> None:
        """Of a training episode. An eval stays under the step that asked for it."""
        if not (row.cohort and row.cohort.kind == "train"):
            return
        if step is not None and row.cohort.step != step:
            row.cohort = self.cohort(row.cohort.env, "train", step)
            self._has_emptied_cohorts = True
        if is_shipped and step is not None:
            self.last_shipped = max(step, self.last_shipped or step)
        row.is_shipped |= is_shipped
        row.advantage = row.advantage if advantage is None else advantage
        self.annotated.append(row)
        self._order_version += 1

    def drop_empty_cohorts(self) -> None:
        """After the last call of `annotate`."""
        if self._has_emptied_cohorts:
            self._has_emptied_cohorts = False
            unseen = set(self.cohorts)
            unseen.difference_update(map(attrgetter("cohort"), self.rows))
            for cohort in unseen:
                del self.cohorts[cohort]
            self._order_version += 1

    @property
    def has_steps(self) -> bool:
        return any(cohort.step is not None for cohort in self.cohorts)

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
        start = self.started.time if self.capabilities.records_status else self._first_row_time
        if start is None:
            return None
        end = now if self.is_live else self.last_time
        return self._earlier_seconds + max(0.0, end - start)

    def output_rate(self, now: float) -> float | None:
        """Tokens a second: lately for a live run of ours, and otherwise overall."""
        elapsed = self.elapsed(now)
        if not self.spent.output_tokens or not elapsed:
            return None
        if not (self.is_live and self.capabilities.records_status):
            return self.spent.output_tokens / elapsed
        recent = sum(self._output_at[int(now) - age] for age in range(RATE_SECONDS))
        return recent / min(elapsed, RATE_SECONDS)

    def seconds_left(self, now: float) -> float | None:
        """None until enough episodes have ended to tell."""
        if self.status != "running" or self.planned != len(self.rows):
            return None
        moment = int(now), self._order_version
        if self._eta is None or self._eta[0] != moment:
            ages = [now - (row.started or now) for row in self.running.values()]
            self._eta = moment, seconds_left(self._durations, ages, len(self.queued))
        return self._eta[1]

    def find(self, typed: str) -> list[Row]:
        """The rows that `t17r0`, `17.0` or `17` names."""
        task, rollout = typed_episode(typed) or (None, None)
        return [row for row in self.rows if row.task == task and rollout in (None, row.rollout)]
