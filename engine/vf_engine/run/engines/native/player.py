"""Playing one episode: the env's hooks around its agents, and episode retries."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import time
from typing import Any, Literal

from vf_engine.errors import EnvError, boundary, describe
from vf_engine.events.records import DIVERGED, ERROR_CHARS, Error, Status
from vf_engine.events.types import (
    AttemptFinished,
    EnvHookStarted,
    EpisodeFinished,
    RunStarted,
)
from vf_engine.jsonio import Json
from vf_engine.run.authoring.calling import call
from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.hooks import unbound
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.engines.base import CANCELLED
from vf_engine.run.engines.native.trace_rows import episode_row
from vf_engine.run.envs.base import Env
from vf_engine.run.rollout.agents import Agent, Agents, EpisodeAttempt, agent_gate
from vf_engine.run.rollout.harness import Harness
from vf_engine.run.rollout.resolved_agent import ResolvedAgent
from vf_engine.run.rollout.retries import RetryBudgets, failure_errors
from vf_engine.run.rollout.rollout import describe_task
from vf_engine.run.rollout.tools import BoundTool


@dataclass
class LoadedEnv:
    """What all of a run's episodes are played with."""

    env: Env[Any]
    agents: dict[str, ResolvedAgent]
    harnesses: dict[str, Harness[Any]]
    """By agent."""
    shared_tools: list[BoundTool] = field(default_factory=list)

    def agents_for(self, attempt: EpisodeAttempt) -> Agents:
        return Agents(
            {
                name: Agent(agent, self.harnesses[name], attempt)
                for name, agent in self.agents.items()
            }
        )


class NativePlayer:
    def __init__(
        self, loaded: LoadedEnv, task: AnyTask, name: str, recorder: EpisodeRecorder
    ) -> None:
        self._loaded = loaded
        self._env = loaded.env
        self._task = task
        self._recorder = recorder
        self.episode: Episode[Any, Any] = Episode(name, describe_task(task))
        """The latest attempt."""
        self._cause: Error | None = None
        self._started = time()
        self.cancelled = False

    async def play(self) -> None:
        recorder = self._recorder
        budgets = RetryBudgets(self._env.config.retries, "--env.retries")
        history: list[Error] = []
        while True:
            try:
                await self._attempt()
            finally:
                episode = self.episode
                own = list(episode.errors)
                errors = failure_errors(own, episode.traces)
                is_final = episode.ok or self.cancelled or any(e.type == DIVERGED for e in own)
                decision = None if is_final else budgets.decide(errors)
                self._cause = decision.cause if decision else next(iter(errors), None)
                self._report_attempt(own)
                episode.errors[:0] = history
            if decision is not None:
                recorder.emit(decision.event(recorder.episode, "episode"))
            if decision is None or decision.wait is None:
                return
            history = [*history, *(e for trace in episode.traces for e in trace.errors), *own]
            await asyncio.sleep(decision.wait)
            self.episode = Episode(episode.id, episode.task)

    def finish(self, run: RunStarted) -> tuple[EpisodeFinished, Json]:
        episode = self.episode
        if self.cancelled:
            episode.ok = False
            episode.errors.append(CANCELLED)
        status: Status = "cancelled" if self.cancelled else "ok" if episode.ok else "failed"
        error = self._recorder.redactor.error(str(self._cause)) if self._cause else ""
        finished = EpisodeFinished(
            *self._recorder.stamp(),
            status=status,
            started=self._started,
            tally=self._recorder.tally,
            reward=None if self.cancelled else episode.reward,
            stops=[trace.stop_condition for trace in episode.traces if trace.stop_condition],
            truncated=any(trace.is_truncated for trace in episode.traces),
            error=error[:ERROR_CHARS] if self._cause and status == "failed" else None,
        )
        return finished, episode_row(episode, self._loaded.agents, run)

    async def _attempt(self) -> None:
        env, episode, recorder = self._env, self.episode, self._recorder
        gate = agent_gate(env.config.max_concurrent_agents)
        self._current = attempt = EpisodeAttempt(
            self._task, episode, recorder, gate, self._loaded.shared_tools
        )
        recorder.start_attempt(episode.task.record, episode.task.key)
        try:
            await self._within(
                "episode", lambda: self._set_up_and_run(self._loaded.agents_for(attempt))
            )
            await self._end_stragglers(attempt)
            if not episode.errors and unbound(env.finalize) is not Env.finalize:
                await self._within("finalize", lambda: self._hook("finalize", self._task, episode))
            for rollout in attempt.rollouts:
                rollout.stop_noting_reads()
            episode.ok = not episode.errors and all(trace.ok for trace in episode.traces)
            if error := recorder.divergence or (recorder.missed_fork if episode.ok else None):
                episode.ok = False
                episode.errors.append(error)
        except asyncio.CancelledError:
            self.cancelled = True
            await self._end_stragglers(attempt)
            raise
        finally:
            if self.cancelled or episode.errors:
                # What was cut short is saved too.
                cut = [r.trace for r in attempt.rollouts if r.trace not in episode.traces]
                episode.traces += [trace for trace in cut if not trace.errors]

    async def _set_up_and_run(self, agents: Agents) -> None:
        if unbound(self._env.setup) is not Env.setup:
            await self._hook("setup", agents)
        await self._hook("run", self._task, agents)
        if not self.episode.traces:
            raise EnvError(f"{type(self._env).__name__}.run() finished without running any agent")

    async def _hook(self, name: Literal["setup", "run", "finalize"], *arguments: Any) -> None:
        self._recorder.emit(EnvHookStarted(*self._recorder.stamp(), name))
        with boundary(EnvError, f"{type(self._env).__name__}.{name}()"):
            try:
                await call(getattr(self._env, name), *arguments)
            except asyncio.CancelledError as error:
                host = asyncio.current_task()
                if host is not None and host.cancelling():
                    raise
                raise RuntimeError("it awaited something that was cancelled") from error

    async def _within(self, setting: str, work: Callable[[], Awaitable[None]]) -> None:
        limit = getattr(self._env.config.timeout, setting)
        try:
            async with self._recorder.deadline(limit):
                await work()
        except TimeoutError:
            self.episode.is_timeout = True
            message = f"the env took longer than {limit:g}s (--env.timeout.{setting})"
            self.episode.errors.append(Error("TimeoutError", message))
        except Exception as error:
            self.episode.errors.append(self._recorder.redactor.hide_in(describe(error)))

    async def _end_stragglers(self, attempt: EpisodeAttempt) -> None:
        """Agents that `run` left working, as `gather` does when one fails, must not spend on."""
        attempt.over = True
        if workers := list(attempt.workers):
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
        for rollout in attempt.rollouts:
            await rollout.abort()

    def _report_attempt(self, errors: list[Error]) -> None:
        revised = {
            rollout.recorder.number: outcome
            for rollout in self._current.rollouts
            if (outcome := rollout.outcome()) != rollout.reported
        }
        self._recorder.emit(
            AttemptFinished(*self._recorder.stamp(), self.episode.ok, errors, self._cause, revised)
        )
