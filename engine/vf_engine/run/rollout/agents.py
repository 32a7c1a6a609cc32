"""The agents that `Env.run` is given."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from time import time
from typing import Any

from vf_engine.errors import leaf_cause
from vf_engine.events.records import Error
from vf_engine.events.types import TraceStarted
from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.messages import Messages, UserMessage, as_messages, content_text
from vf_engine.run.authoring.state import State
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.trace import AgentInfo, AnyTrace, Timing, Trace
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.seeds import Seeds
from vf_engine.run.rollout.harness import Harness
from vf_engine.run.rollout.resolved_agent import ResolvedAgent
from vf_engine.run.rollout.retries import RetryBudgets, failure_errors
from vf_engine.run.rollout.rollout import Rollout, describe_task
from vf_engine.run.rollout.tools import BoundTool

OnTrace = Callable[[AnyTrace], None]


@dataclass
class EpisodeAttempt:
    """What the agents of one attempt at an episode share."""

    task: AnyTask
    episode: Episode[Any, Any]
    recorder: EpisodeRecorder
    gate: AbstractAsyncContextManager[Any]
    """Held while an agent works, to honour `max_concurrent_agents`."""
    shared_tools: list[BoundTool]
    """The taskset's own, which every rollout of its tasks gets."""
    rollouts: list[Rollout] = field(default_factory=list)
    workers: set[asyncio.Task[Any]] = field(default_factory=set)
    """The asyncio tasks that are inside `Agent.run`."""
    over: bool = False

    def __post_init__(self) -> None:
        self.seeds = Seeds(self.recorder.first_seed)


def agent_gate(limit: int | None) -> AbstractAsyncContextManager[Any]:
    return asyncio.Semaphore(limit) if limit else nullcontext()


@dataclass(frozen=True)
class Segment:
    """What an agent said and did in answer to one `turn`."""

    messages: Messages
    root_reply: str | None = None
    terminated: bool = False
    """The rollout had ended, so nothing was answered."""

    @property
    def last_reply(self) -> str:
        if self.root_reply is not None:
            return self.root_reply.strip()
        replies = [message for message in self.messages if message.role == "assistant"]
        return content_text(replies[-1].content).strip() if replies else ""


class Interaction:
    """A rollout that is held open, with its caller as the user."""

    def __init__(self, rollout: Rollout, gate: AbstractAsyncContextManager[Any]) -> None:
        self._rollout = rollout
        self._gate = gate
        self._one_at_a_time = asyncio.Lock()
        self._task_speaks_next = rollout.task.data.prompt is not None
        self._over = False

    @property
    def trace(self) -> AnyTrace:
        return self._rollout.trace

    async def turn(self, message: str | Messages | None = None) -> Segment:
        """Send a user turn. A task with a prompt speaks first, through a bare `turn()`."""
        async with self._one_at_a_time, self._gate:
            if self._over or self._rollout.reported:
                raise RuntimeError("this interaction has ended; read its trace")
            if message is None and not self._task_speaks_next:
                raise ValueError(
                    "turn() needs a message, since the task has no prompt left to send"
                )
            if message is not None and self._task_speaks_next:
                raise ValueError("the task has a prompt, so begin with a bare turn()")
            self._task_speaks_next = False
            if isinstance(message, str):
                message = [UserMessage(content=message)]
            trace, known = self.trace, len(self.trace.nodes)
            await self._rollout.respond(None if message is None else as_messages(message))
            self._rollout.recorder.phase("idle")
            said: Messages = []
            for node in trace.nodes[known:]:
                if node.sampled or (
                    said and node.message.role == "tool" and node.message not in said
                ):
                    said.append(node.message)
            self._over = not said
            return Segment(said, trace.root_reply if said else None, terminated=self._over)

    async def close(self) -> AnyTrace:
        async with self._one_at_a_time, self._gate:
            if self._rollout.can_continue:
                self.trace.stop("user_closed")
            return await self._rollout.close()


class Agent:
    def __init__(
        self, agent: ResolvedAgent, harness: Harness[Any], attempt: EpisodeAttempt
    ) -> None:
        self.config = agent.config
        self.harness = harness
        self.trainable = True
        """Whether this agent's reward counts towards the episode's."""
        self._agent = agent
        self._attempt = attempt

    async def run(self, task: AnyTask, *, on_trace: OnTrace | None = None) -> AnyTrace:
        """Work on `task` until done, and again on failure if `retries` allows. A failure is
        returned on the trace, not raised."""
        attempt, worker = self._attempt, asyncio.current_task()
        assert worker is not None
        attempt.workers.add(worker)
        try:
            async with attempt.gate:
                trace = await self._run_with_retries(task, on_trace)
        finally:
            attempt.workers.discard(worker)
        attempt.episode.traces.append(trace)
        return trace

    async def _run_with_retries(self, task: AnyTask, on_trace: OnTrace | None) -> AnyTrace:
        recorder = self._attempt.recorder
        budgets = RetryBudgets(self.config.retries, self._agent.flag("retries"))
        history: list[Error] = []
        abandoned = None
        while True:
            rollout = self._new_rollout(task, on_trace, abandoned)
            try:
                await rollout.open(has_user=False)
                await rollout.respond(None)
                rollout.trace.stop("agent_completed")
                trace = await rollout.close()
            finally:
                await rollout.abort()
            # A replay that has diverged would only diverge again.
            errors = [] if trace.stop_condition == "diverged" else failure_errors([], [trace])
            if decision := budgets.decide(errors):
                recorder.emit(decision.event(recorder.episode, "agent", rollout.recorder.number))
            rollout.inherited_errors = len(history)
            trace.errors[:0] = history
            if decision is None or decision.wait is None:
                return trace
            history, abandoned = trace.errors, rollout
            await asyncio.sleep(decision.wait)

    @asynccontextmanager
    async def interaction(
        self, task: AnyTask, *, on_trace: OnTrace | None = None
    ) -> AsyncIterator[Interaction]:
        """Talk to the agent turn by turn. Leaving the block scores the rollout. Agent retries
        don't apply, since the caller's side can't be replayed."""
        rollout = self._new_rollout(task, on_trace, None)
        interaction = Interaction(rollout, self._attempt.gate)
        try:
            try:
                async with self._attempt.gate:
                    await rollout.open(has_user=True)
                if rollout.failure is not None:
                    raise rollout.failure
                rollout.recorder.phase("idle")
                yield interaction
            except Exception as error:
                if error is not rollout.failure and not rollout.reported:
                    rollout.fail(leaf_cause(error))
                await interaction.close()
                self._attempt.episode.traces.append(rollout.trace)
                raise
            self._attempt.episode.traces.append(await interaction.close())
        finally:
            await rollout.abort()

    def _new_rollout(
        self, task: AnyTask, on_trace: OnTrace | None, replaces: Rollout | None
    ) -> Rollout:
        attempt = self._attempt
        if attempt.over:
            raise RuntimeError("this episode has ended; await every agent inside Env.run")
        is_episodes_own = task is attempt.task and task.data is attempt.episode.task.data
        described = attempt.episode.task if is_episodes_own else describe_task(task)
        shared = attempt.shared_tools if isinstance(task, type(attempt.task)) else []
        agent, recorder = self._agent, attempt.recorder.new_trace()
        if replaces:
            seed = replaces.seed
        else:
            seed = attempt.seeds.take(agent.sampling.sent, agent.name, described.key)
        info = AgentInfo(agent.config, agent.name, self.trainable)
        trace: AnyTrace = Trace(described, info, State(), Timing(time()))
        rollout = Rollout(
            agent,
            self.harness,
            task,
            trace,
            recorder,
            tools=shared,
            seed=seed,
            episode_task=attempt.task,
        )
        attempt.rollouts.append(rollout)
        recorder.emit(
            TraceStarted(
                *recorder.stamp(),
                id=trace.id,
                agent=agent.name,
                trainable=self.trainable,
                replaces=replaces.recorder.number if replaces else None,
                task=None if is_episodes_own else described.record,
                seed=seed,
            )
        )
        if on_trace is not None:
            on_trace(rollout.trace)
        return rollout


class Agents:
    """The env's agents, as attributes named after their config fields."""

    def __init__(self, agents: dict[str, Agent]) -> None:
        self._agents = agents

    def __getattr__(self, name: str) -> Agent:
        agents: dict[str, Agent] = vars(self).get("_agents", {})
        if name not in agents:
            raise AttributeError(f"no agent {name!r}; the env's config has {', '.join(agents)}")
        return agents[name]

    def __iter__(self) -> Iterator[Agent]:
        return iter(self._agents.values())
