"""Playing a rescore's episode: its parent's events again, with today's scores."""

import asyncio
from time import time
from typing import Any

import msgspec
from msgspec.structs import replace

from vf_engine.errors import NotSaved, describe
from vf_engine.events import types as ev
from vf_engine.events.records import ERROR_CHARS, Error, Outcome, episode_reward
from vf_engine.jsonio import Json
from vf_engine.redaction.settings import HIDDEN
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.engines.base import CANCELLED, Scorer, run_fields
from vf_engine.run.replay.rescoring.copying import EventCopier
from vf_engine.run.replay.rescoring.saved import SavedEpisode
from vf_engine.run.replay.rescoring.tasks import described_task
from vf_engine.run.replay.rescoring.trace import TraceRescore

_DAMAGED = describe(NotSaved("part of this episode is missing from the run's files"))


class RescorePlayer:
    def __init__(
        self, scorer: Scorer, task: Any, name: str, recorder: EpisodeRecorder, saved: SavedEpisode
    ) -> None:
        self._scorer, self._task, self._name = scorer, task, name
        self._recorder, self._saved = recorder, saved
        self._described = described_task(task, saved.row and saved.row["task"])
        self._started = time()
        self.cancelled = False
        self._result: tuple[ev.EpisodeFinished, Json] | None = None

    async def play(self) -> None:
        saved, recorder = self._saved, self._recorder
        if saved.row is None or saved.finished is None:
            recorder.start_attempt(self._described["data"], self._described["key"])
            recorder.emit(ev.AttemptFinished(*recorder.stamp(), False, [_DAMAGED], _DAMAGED))
            self._result = self._without_traces(_DAMAGED)
            return
        self._copier = EventCopier(recorder, saved.events)
        self._has_other_prompt = _asks_otherwise(saved.row["task"]["data"], self._described["data"])
        if self._has_other_prompt or not saved.can_be_scored:
            self._described = saved.row["task"]
        if saved.can_be_scored:
            await self._rescore(saved.finished, saved.row)
            return
        for event in saved.events:
            self._copy(_as_carried(event))
        self._result = saved.finished, saved.row

    def _copy(self, event: ev.EpisodeEvent) -> None:
        if type(event) is ev.AttemptStarted:
            self._recorder.start_attempt(self._described["data"], self._described["key"])
        else:
            self._copier.emit(event)

    async def _rescore(self, finished: ev.EpisodeFinished, row: Json) -> None:
        saved, recorder = self._saved, self._recorder
        traces = {
            each.start.trace: TraceRescore(each, self._scorer, self._task, recorder)
            for each in saved.traces
        }
        end = next(e for e in reversed(saved.events) if type(e) is ev.AttemptFinished)
        for event in saved.events[: saved.events.index(end)]:
            number = getattr(event, "trace", None)
            is_redone = number in traces and type(event) in (ev.TraceFinished, ev.RetryDecided)
            is_call_retry = type(event) is ev.RetryDecided and event.level == "call"
            if number not in saved.direct_calls and (is_call_retry or not is_redone):
                self._copy(event)
        try:
            await self._score(traces, row["task"]["data"])
        except asyncio.CancelledError:
            self.cancelled = True
            for number in traces:
                self._copy(ev.TraceFinished(0, 0, number, Outcome(False, "cancelled")))
            self._copy(ev.AttemptFinished(0, 0, False))
            raise
        self._copy_calls_not_made_again()
        self._conclude(traces, end, finished, row)

    async def _score(self, traces: dict[int, TraceRescore], played_task: Json) -> None:
        recorder = self._recorder
        for number, trace in traces.items():
            recorder.emit(
                ev.PhaseStarted(*recorder.stamp(), number + self._copier.shift, "scoring")
            )
            if self._has_other_prompt:
                trace.fail(NotSaved("the task's prompt is no longer the one that was answered"))
            else:
                await trace.score(played_task, self._described)

    def _copy_calls_not_made_again(self) -> None:
        """One may be a tool's or a hook's, and a later rescore may ask for any of them."""
        calls = self._saved.direct_calls
        kept = {
            number for number, call in calls.items() if call and call.answer and not call.is_used
        }
        for event in self._saved.events if kept else ():
            if getattr(event, "trace", None) in kept:
                self._copy(event)

    def _conclude(
        self,
        traces: dict[int, TraceRescore],
        end: ev.AttemptFinished,
        finished: ev.EpisodeFinished,
        row: Json,
    ) -> None:
        causes = [trace.error for trace in traces.values()]
        histories = [trace.history for trace in traces.values()]
        is_stale = any(history.misleads_env for history in histories)
        has_changed = any(history.scored.rewards != history.today.rewards for history in histories)
        results: dict[str, tuple[Outcome, Json]] = {}
        for number, trace in traces.items():
            trace.carry(is_stale=is_stale, has_changed=has_changed)
            outcome, scoring, saved = trace.result()
            self._copy(ev.TraceFinished(0, 0, number, outcome, scoring))
            results[saved["id"]] = outcome, saved
            causes.append(trace.error)
        cause = next(filter(None, causes), None)
        revised = {number: each for number, each in end.revised.items() if number not in traces}
        self._copy(ev.AttemptFinished(0, 0, cause is None, [], cause, revised))
        ordered = [results[saved["id"]] for saved in row["traces"] if saved["id"] in results]
        finished = replace(
            finished,
            status="failed" if cause else "ok",
            reward=episode_reward([(s["agent"]["trainable"], o.reward) for o, s in ordered]),
            stops=[outcome.stop for outcome, _ in ordered if outcome.stop],
            error=str(cause)[:ERROR_CHARS] if cause else None,
        )
        changes = {"task": self._described, "ok": not cause, "traces": [s for _, s in ordered]}
        self._result = finished, row | changes

    def _without_traces(self, error: Error) -> tuple[ev.EpisodeFinished, Json]:
        finished = ev.EpisodeFinished(0, 0, "cancelled", 0, self._recorder.tally)
        if error is not CANCELLED:
            finished.status, finished.error = "failed", str(error)
        errors = msgspec.to_builtins([error])
        return finished, {"task": self._described, "ok": False, "errors": errors, "traces": []}

    def finish(self, run: ev.RunStarted) -> tuple[ev.EpisodeFinished, Json]:
        self.cancelled &= self._result is None
        finished, row = self._result or self._without_traces(CANCELLED)
        tally = replace(self._recorder.tally)
        # On verifiers, compactions have no events to count.
        tally.compactions = max(tally.compactions, finished.tally.compactions)
        tally.inferred_compactions = finished.tally.inferred_compactions
        episode, now = self._recorder.stamp()
        finished = replace(finished, episode=episode, time=now, started=self._started, tally=tally)
        return finished, {"id": self._name} | row | run_fields(run)


def _asks_otherwise(played: Json, today: Json) -> bool:
    return any(
        played.get(key) != today.get(key) and HIDDEN not in str(played.get(key))
        for key in ("prompt", "system_prompt")
    )


def _as_carried(event: ev.EpisodeEvent) -> ev.EpisodeEvent:
    """For an episode that stays as it was."""

    def carried(outcome: Outcome) -> Outcome:
        return replace(outcome, carried=[*{**outcome.rewards, **outcome.metrics}])

    if type(event) is ev.TraceFinished:
        return replace(event, outcome=carried(event.outcome))
    if type(event) is ev.AttemptFinished:
        return replace(event, revised={k: carried(each) for k, each in event.revised.items()})
    return event
