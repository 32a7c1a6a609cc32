"""A `SavedEpisode` as the events, and the row, that an episode of our own would have."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.logprobs import pack
from vf_engine.events.records import UNTIMED, Error, Tally, Wire, known
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.episodes import SavedEpisode, Trace, Turn, all_turns, spec_of
from vf_engine.read.formats.saved.intake import EpisodeSummary, saved_row
from vf_engine.read.formats.saved.records import brief
from vf_engine.read.packing import stable_hash
from vf_engine.read.store.activity import Progress
from vf_engine.read.store.rows import Row

_RETRIED = "the log holds a later attempt"
_LISTS = ("messages", "input", "contents")
"""Where each API's body holds the conversation."""


def summary_of(episode: SavedEpisode) -> EpisodeSummary:
    row = saved_row()
    row.tally = tally_of(episode)
    row.started, row.finished = known(episode.started), known(episode.ended)
    row.seconds = known(episode.ended - episode.started)
    if outcome := episode.traces[0].outcome:
        row.reward, row.truncated = outcome.reward, outcome.truncated
        row.stops = (outcome.stop,) if outcome.stop else ()
        if not outcome.ok:
            row.status = "failed"
            row.error = brief(outcome.errors[-1]) if outcome.errors else "it failed"
    task = episode.task_id
    if task is None:
        task = (stable_hash(jsonio.dumps(episode.task.get("prompt", episode.task))),)
    return EpisodeSummary(
        row,
        task,
        episode.env,
        step=episode.step,
        records_stops=bool(row.stops or row.truncated),
        rollout=episode.rollout,
        caveat=episode.caveat,
    )


def tally_of(episode: SavedEpisode) -> Tally:
    tally = Tally(retries=len(episode.failed_attempts))
    for trace in episode.traces:
        for turn in all_turns(trace.turns):
            is_answered = turn.error is None and turn.reply is not None
            tally.turns += is_answered and trace.trainable
            tally.compactions += turn.compaction is not None
            if episode.usage is None and turn.usage:
                tally.spend(turn.usage, estimated=False)
            elif episode.usage is None and is_answered:
                tally.estimated = True
    if episode.usage:
        tally.spend(episode.usage, estimated=False)
    return tally


def show_running(row: Row, episode: SavedEpisode) -> None:
    """Bring the row of an episode in flight up to date."""
    row.status, row.plays, row.started = "running", 0, known(episode.started)
    row.tally, row.progress, row.measurements = tally_of(episode), Progress(), None
    for event in events_of(episode, 0):
        if isinstance(event, ev.EpisodeEvent):
            event.time = known(event.time) or row.progress.last_time
            row.progress.apply(event)


def events_of(episode: SavedEpisode, number: int) -> Iterator[ev.Event]:
    numbers, traces = count(), count()
    for ordinal, failed in enumerate(episode.failed_attempts, 1):
        start = failed.turns[0].started if failed.turns else UNTIMED
        end = failed.turns[-1].ended if failed.turns else UNTIMED
        cause = _cause(failed) or Error("Error", "")
        yield ev.AttemptStarted(number, start, episode.task, episode.task_key)
        yield from _TraceEvents(number, next(traces), numbers).of(failed, "", start, end)
        yield ev.AttemptFinished(number, end, False, [], cause)
        yield ev.RetryDecided(number, end, "episode", cause, _RETRIED, ordinal, None, UNTIMED)
    start, end = episode.started, episode.ended
    yield ev.AttemptStarted(number, start, episode.task, episode.task_key)
    for trace in episode.traces:
        yield from _TraceEvents(number, next(traces), numbers).of(trace, episode.id, start, end)
    if outcome := episode.traces[0].outcome:
        cause_or_none = None if outcome.ok else _cause(episode.traces[0])
        yield ev.AttemptFinished(number, end, outcome.ok, [], cause_or_none)


def _cause(trace: Trace) -> Error | None:
    return trace.outcome.errors[-1] if trace.outcome and trace.outcome.errors else None


class _TraceEvents:
    def __init__(self, episode: int, trace: int, numbers: Iterator[int]) -> None:
        self._episode, self._trace, self._numbers = episode, trace, numbers
        self._known: dict[int, int] = {}
        """Each message's number, by the identity of its object."""
        self._threads = count(1)
        self._items: list[tuple[object, int]] = []
        """Of the last saved body, with their numbers."""

    def _at(self, time: float) -> tuple[int, float, int]:
        return self._episode, time, self._trace

    def of(self, trace: Trace, id: str, start: float, end: float) -> Iterator[ev.Event]:
        spec = trace.spec or spec_of(trace.turns[0].settings if trace.turns else {})
        yield ev.TraceStarted(
            *self._at(start),
            id=id,
            agent=trace.agent,
            trainable=trace.trainable,
            task=trace.task,
            spec=spec,
            has_threads=True,
        )
        yield from self._added(trace.set_aside)
        yield from self._thread(trace.turns, 0)
        yield from self._added(trace.unsent)
        if trace.outcome:
            yield ev.TraceFinished(*self._at(end), trace.outcome)

    def _added(self, messages: list[Json], after: Json | None = None) -> Iterator[ev.Event]:
        """Those of a conversation that are new."""
        parent = self._known.get(id(after))
        for message in messages:
            if (number := self._known.get(id(message))) is None:
                number = self._known[id(message)] = next(self._numbers)
                yield ev.MessageAdded(*self._at(UNTIMED), number, message, parent)
            parent = number

    def _thread(self, turns: list[Turn], thread: int) -> Iterator[ev.Event]:
        sent: list[Json] = []
        is_compacting = False
        for position, turn in enumerate(turns):
            if turn.is_summary and not is_compacting:
                ending = next(
                    (each.compaction for each in turns[position:] if each.compaction), None
                )
                trigger, tokens = (ending.trigger, ending.before) if ending else ("declared", None)
                yield ev.CompactionStarted(*self._at(turn.started), trigger, tokens, thread)
                is_compacting = True
            request = next(self._numbers)
            yield from self._request(turn, request, sent, thread)
            yield from self._tools(turn, thread)
            sent = turn.prompt
            if turn.is_summary:
                rejection = None if turn.compaction else "the harness did not go on from it"
                yield ev.SummaryJudged(*self._at(turn.ended), request, rejection, thread)
            if compaction := turn.compaction:
                at = self._at(turn.ended)
                if not is_compacting:
                    yield ev.CompactionStarted(*at, compaction.trigger, compaction.before, thread)
                following = turns[position + 1].prompt if position + 1 < len(turns) else sent
                yield from self._compacted(turn, following, compaction.after, thread)
                is_compacting = False

    def _request(
        self, turn: Turn, request: int, sent: list[Json], thread: int
    ) -> Iterator[ev.Event]:
        prompt, kept = turn.prompt, _shared_start([*map(id, sent)], [*map(id, turn.prompt)])
        yield from self._added(prompt[kept:], prompt[kept - 1] if kept else None)
        added = [self._known[id(message)] for message in prompt[kept:]]
        settings, wire = {"model": None, **turn.settings}, None
        if turn.body is not None:
            name = next((name for name in _LISTS if type(turn.body.get(name)) is list), None)
            yield from self._body_items(turn.body[name] if name else [])
            settings = {key: value for key, value in turn.body.items() if key != name}
            wire = Wire("", name, self._items[-1][1] if self._items else None)
        yield ev.RequestPrepared(
            *self._at((turn.failed_tries or [turn])[0].started),
            request=request,
            messages=[(0, kept), *added] if kept else [*added],
            settings=settings,
            thread=thread,
            purpose="summary" if turn.is_summary else "turn",
            wire=wire,
        )
        tries = [*turn.failed_tries, turn]
        for ordinal, (failed, following) in enumerate(pairwise(tries), 1):
            yield from self._call(failed, request)
            yield ev.RetryDecided(
                self._episode,
                failed.ended,
                level="call",
                cause=failed.error or Error("Error", ""),
                rule=_RETRIED,
                number=ordinal,
                budget=None,
                wait=following.started - failed.ended,
                trace=self._trace,
                request=request,
            )
        yield from self._call(turn, request)

    def _call(self, turn: Turn, request: int) -> Iterator[ev.Event]:
        yield ev.CallStarted(*self._at(turn.started), request)
        if turn.is_pending:
            return
        if turn.reply is not None:
            yield from self._added([turn.reply], turn.prompt[-1] if turn.prompt else None)
        yield ev.CallFinished(
            *self._at(turn.ended),
            request=request,
            reply=self._known.get(id(turn.reply)),
            finish_reason=turn.finish_reason,
            usage=turn.usage,
            error=turn.error,
            remarks=turn.remarks,
            logprobs=pack(turn.tokens) if turn.tokens else None,
        )

    def _body_items(self, items: list[object]) -> Iterator[ev.Event]:
        del self._items[_shared_start([item for item, _ in self._items], items) :]
        for item in items[len(self._items) :]:
            number, parent = next(self._numbers), self._items[-1][1] if self._items else None
            self._items.append((item, number))
            yield ev.ItemAdded(*self._at(UNTIMED), number, item, parent)

    def _tools(self, turn: Turn, thread: int) -> Iterator[ev.Event]:
        before = turn.reply
        for run in turn.tools:
            yield ev.ToolStarted(*self._at(run.started), run.call_id, run.name, thread)
            for turns in filter(None, run.subagents):
                number, last = next(self._threads), turns[-1]
                yield ev.SubagentStarted(*self._at(turns[0].started), number, thread)
                yield from self._thread(turns, number)
                if not last.is_pending:
                    yield ev.SubagentFinished(*self._at(last.ended), number, last.error)
            if run.result is not None:
                yield from self._added([run.result], before)
                before, result = run.result, self._known[id(run.result)]
                yield ev.ToolFinished(*self._at(run.ended), run.call_id, result, run.error, thread)

    def _compacted(
        self, turn: Turn, following: list[Json], tokens: int | None, thread: int
    ) -> Iterator[ev.Event]:
        # The instruction to summarise was never part of the conversation.
        held = turn.prompt[:-1] if turn.is_summary else turn.prompt
        kept = set(map(id, following))
        dropped = [self._known[id(message)] for message in held if id(message) not in kept]
        new = [message for message in following if id(message) not in self._known]
        yield from self._added(following)
        summary = self._known[id(new[-1])] if new else -1
        yield ev.CompactionFinished(*self._at(turn.ended), dropped, summary, tokens, thread)


def _shared_start(old: Sequence[object], new: Sequence[object]) -> int:
    if new[: len(old)] == old:
        return len(old)
    pairs = enumerate(zip(old, new, strict=False))
    return next((position for position, (a, b) in pairs if a != b), len(new))
