"""Playing one episode on verifiers, with every attempt that it would throw away."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import time
from typing import Any, TypeAlias

from msgspec.structs import replace

from vf_engine import jsonio
from vf_engine.events import types as ev
from vf_engine.events.records import AgentSpec, Error
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.records import error_of
from vf_engine.read.formats.verifiers_v1.rows import summarise
from vf_engine.redaction.settings import without_secrets
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.seeds import Seeds
from vf_engine.run.engines.base import CANCELLED, run_fields
from vf_engine.run.engines.verifiers.errors import Wordings
from vf_engine.run.engines.verifiers.internals.episodes import around_attempts, on_env_error
from vf_engine.run.engines.verifiers.internals.names import ModelContext, vf
from vf_engine.run.engines.verifiers.traces import (
    AnyTrace,
    TraceWatcher,
    infinite_reward,
    outcome_of,
)

AnyEpisode: TypeAlias = vf.Episode[Any, Any, Any]
OnTrace = Callable[[AnyTrace], None] | None
_SWEEP_SECONDS = 0.25
_player: ContextVar["VerifiersPlayer | None"] = ContextVar("player", default=None)


def _fail_unscored(episode: AnyEpisode) -> None:
    """verifiers lets some traces pass as successes that have no true reward."""
    for trace in episode.traces:
        if trace.ok and (error := _why_unscored(trace)):
            trace.errors.append(error)
            trace.rewards = dict.fromkeys(trace.rewards)
            trace.ok = episode.ok = False


def _why_unscored(trace: AnyTrace) -> vf.Error | None:
    if not (outcome := outcome_of(trace)).ok:
        cause = outcome.errors[-1]
        return vf.Error(type=cause.type, message=cause.message, status_code=cause.status_code)
    problem = infinite_reward(trace)
    return vf.Error(type="TaskError", message=problem) if problem else None


class EnvHost:
    """The env that all of a run's episodes are played on, and the traces that they have open."""

    def __init__(self, env: vf.Env[Any], context: ModelContext, specs: dict[str, AgentSpec]):
        self.env, self.context, self.specs = env, context, specs
        self.watchers: dict[str, TraceWatcher] = {}
        self.on_complete: Callable[[AnyEpisode], Awaitable[None]] | None = None
        self.was_cut_short = False
        self.run_attempt = around_attempts(env, self._attempt)

    async def _attempt(self, task: Any, context: ModelContext, **hooks: OnTrace) -> AnyEpisode:
        player = _player.get()
        assert player is not None
        return await player.attempt(context, hooks.get("on_trace"), hooks.get("on_discard"))


class VerifiersPlayer:
    def __init__(self, host: EnvHost, task: Any, name: str, recorder: EpisodeRecorder) -> None:
        self._host, self._task, self._name, self._recorder = host, task, name, recorder
        self._data = task.data.model_dump(mode="json", exclude_none=True)
        self._started = time()
        self.cancelled = False
        self._episode: AnyEpisode | None = None
        self._watchers: list[TraceWatcher] = []
        self._seeds = Seeds(recorder.first_seed)
        self._discarded: list[TraceWatcher] = []
        self._retries: dict[int, int] = {}
        """For each trace, how many came before it in its agent's run."""
        self._attempts = 0
        self._wordings = Wordings()
        self._ended: ev.AttemptFinished | None = None

    async def play(self) -> None:
        host = self._host
        _player.set(self)
        on_env_error.set(self._wordings.note)
        sweeping = asyncio.create_task(self._sweep_regularly())
        try:
            (slot,) = host.env.slots(self._task, 1)
            self._episode = await host.env.run_slot(slot, host.context, None, host.on_complete)
        finally:
            sweeping.cancel()

    async def _sweep_regularly(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self._sweep()

    def _sweep(self) -> None:
        for watcher in self._watchers:
            if not watcher.reported and watcher.has_ended:
                watcher.finish()

    async def attempt(
        self, context: ModelContext, on_trace: OnTrace, on_discard: OnTrace
    ) -> AnyEpisode:
        recorder = self._recorder
        if self._ended:
            self._retried("episode", self._ended.cause, self._attempts, self._ended.time, None)
        self._attempts += 1
        self._seeds = Seeds(recorder.first_seed)
        self._watchers, self._discarded, self._ended, episode = [], [], None, None
        recorder.start_attempt(self._data, self._task.key)
        recorder.emit(ev.EnvHookStarted(*recorder.stamp(), "run"))
        replaced: list[TraceWatcher] = []

        def discarded(trace: AnyTrace) -> None:
            replaced.append(self._host.watchers[trace.id])
            if on_discard:
                on_discard(trace)

        def minted(trace: AnyTrace) -> None:
            self._watch(trace, replaced.pop() if replaced else None)
            if on_trace:
                on_trace(trace)

        try:
            episode = await self._host.run_attempt(
                self._task, context, on_trace=minted, on_discard=discarded
            )
            _fail_unscored(episode)
            if error := recorder.divergence or (recorder.missed_fork if episode.ok else None):
                episode.ok = False
                episode.errors.append(vf.Error(type=error.type, message=error.message))
            return episode
        finally:
            self._end_attempt(episode)

    def _watch(self, trace: AnyTrace, earlier: TraceWatcher | None) -> None:
        self._sweep()
        count = 0
        if earlier:
            earlier.finish()
            self._discarded.append(earlier)
            count = self._retries[earlier.number] + 1
            cause = next(iter(earlier.outcome().errors), None)
            self._retried("agent", cause, count, earlier.finished, earlier.number)
        data = trace.task.data.model_dump(mode="json", exclude_none=True)
        spec = self._host.specs[trace.agent.name]
        sampling = {key.key: key.value for key in spec.sampling}
        watcher = TraceWatcher(
            trace,
            self._recorder,
            spec,
            replaces=earlier.number if earlier else None,
            task=None if data == self._data else data,
            episode_task=self._task,
            wordings=self._wordings,
            seed=earlier.seed
            if earlier
            else self._seeds.take(sampling, trace.agent.name, trace.task.key),
        )
        self._retries[watcher.number] = count
        self._watchers.append(watcher)
        self._host.watchers[trace.id] = watcher

    def _retried(
        self, level: ev.RetryLevel, cause: Error | None, count: int, since: float, trace: int | None
    ) -> None:
        """verifiers' decision is seen only once the next attempt begins."""
        rule = "--env.retries" if level == "episode" else "the agent's retries"
        self._recorder.emit(
            ev.RetryDecided(
                episode=self._recorder.episode,
                time=since,
                level=level,
                cause=cause or CANCELLED,
                rule=f"{rule}, applied by verifiers",
                number=count,
                budget=None,
                wait=time() - since,
                trace=trace,
            )
        )

    def _end_attempt(self, episode: AnyEpisode | None) -> None:
        recorder, revised = self._recorder, {}
        causes = []
        for watcher in self._watchers:
            watcher.finish()
            del self._host.watchers[watcher.trace.id]
            if (outcome := watcher.outcome()) != watcher.reported:
                revised[watcher.number] = outcome
            causes += [] if watcher in self._discarded else outcome.errors
        own = [error_of(error.model_dump()) for error in (episode.errors if episode else ())]
        self._wordings.apply(own)
        own = [*map(recorder.redactor.hide_in, own)]
        ok = bool(episode and episode.ok) and not causes
        cause = None if ok else next(iter(own + causes), None)
        self._ended = ev.AttemptFinished(*recorder.stamp(), ok, own, cause, revised)
        recorder.emit(self._ended)

    def finish(self, run: ev.RunStarted) -> tuple[ev.EpisodeFinished, Json]:
        self.cancelled &= self._episode is None
        self._host.was_cut_short |= self.cancelled
        episode = self._episode or self._cut_short()
        self._wordings.apply(episode.errors)
        for trace in episode.traces:
            self._wordings.apply(trace.errors)
            trace.info = jsonio.snapshot(trace.info)
        record = {"id": self._name, **run_fields(run)} | episode.to_record() | {"id": self._name}
        recorder = self._recorder
        # Before the row's error is cut from them.
        for saved in (record, *record["traces"]):
            for error in saved.get("errors", ()):
                error["message"] = recorder.redactor.error(error["message"])
        for saved in record["traces"]:
            saved["agent"]["config"] = without_secrets(saved["agent"]["config"])
        row = summarise(jsonio.dumps(record)).row
        # Compactions have no events of their own here, and are known from the saved trace.
        tally = replace(recorder.tally)
        tally.compactions += row.tally.compactions
        tally.inferred_compactions += row.tally.inferred_compactions
        finished = ev.EpisodeFinished(
            *recorder.stamp(),
            status=row.status,
            started=self._started,
            tally=tally,
            reward=row.reward,
            stops=list(row.stops),
            truncated=row.truncated,
            error=row.error or None,
        )
        return finished, record

    def _cut_short(self) -> AnyEpisode:
        task = self._task
        described = vf.TraceTask(
            type=type(task).__name__, data=task.data, key=task.key, hash=task.hash
        )
        episode: AnyEpisode = vf.Episode(task=described)
        episode.env.id = self._host.env.config.env_id
        episode.traces += [each.trace for each in self._watchers if each not in self._discarded]
        episode.errors.append(vf.Error(type=CANCELLED.type, message=CANCELLED.message))
        return episode
