"""One attempt by one agent at one task: setup, its turns, finalize and scoring."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from time import time
from typing import Any

from vf_engine import jsonio
from vf_engine.errors import HarnessError, TaskError, ToolsetError, boundary, leaf_cause
from vf_engine.events.records import NATURAL_STOPS, Limit, Outcome
from vf_engine.events.types import TraceFinished
from vf_engine.run.authoring.calling import call
from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.authoring.hooks import call_with, unbound
from vf_engine.run.authoring.messages import Messages, UserMessage
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.state import State
from vf_engine.run.authoring.task import AnyTask, Task
from vf_engine.run.authoring.task_data import content_hash
from vf_engine.run.authoring.trace import AnyTrace, Trace, TraceTask
from vf_engine.run.authoring.verifiers_only import check_data
from vf_engine.run.calls.recorder import TraceRecorder
from vf_engine.run.rollout.counts import RolloutCounts
from vf_engine.run.rollout.env_reads import watched_fields
from vf_engine.run.rollout.harness import Harness, RolloutParts, Session
from vf_engine.run.rollout.preparing import PreparePrompt
from vf_engine.run.rollout.resolved_agent import ResolvedAgent
from vf_engine.run.rollout.scoring import score
from vf_engine.run.rollout.scoring_record import ScoringRecorder
from vf_engine.run.rollout.stops import Stopped, Stops
from vf_engine.run.rollout.tools import BoundTool, bind_tools
from vf_engine.run.rollout.turns import TurnTaker

_PHASES = ("setup", "agent", "finalize", "scoring")
_ScoredTrace = type("Trace", (Trace,), watched_fields())


def describe_task(task: AnyTask) -> TraceTask[Any]:
    record = task.data.to_record()
    digest = content_hash(record)
    has_own_key = type(task).key is not Task.key or type(task).hash is not Task.hash
    return TraceTask(
        type(task).__name__, task.data, task.key if has_own_key else digest, digest, record
    )


class Rollout:
    _session: Session

    def __init__(
        self,
        agent: ResolvedAgent,
        harness: Harness[Any],
        task: AnyTask,
        trace: AnyTrace,
        recorder: TraceRecorder,
        *,
        tools: list[BoundTool],
        seed: int | None,
        episode_task: AnyTask,
    ) -> None:
        self.task = task
        self.trace = trace
        self.recorder = recorder
        self.seed = seed
        self.failure: BaseException | None = None
        self.reported: Outcome | None = None
        """The outcome as it was published; None until the rollout ends."""
        self.inherited_errors = 0
        """How many of the trace's errors came from earlier attempts."""
        self._agent = agent
        self._harness = harness
        self._tools = list(tools)
        self._runtime = Runtime({})
        self._counts = RolloutCounts()
        self._scoring = ScoringRecorder(task, episode_task)
        self._stops = Stops(agent, trace, self._counts)
        self._spent = dict.fromkeys(_PHASES, 0.0)
        self._time_left: dict[str, float | None] = {}
        self._resources = AsyncExitStack()

    @property
    def can_continue(self) -> bool:
        return self.failure is None and self.trace.stop_condition is None

    def fail(self, error: BaseException) -> None:
        self.failure = error
        self.trace.record_error(error)
        self.recorder.redactor.hide_in(self.trace.errors[-1])

    async def open(self, *, has_user: bool) -> None:
        await self._phase("setup", lambda: self._set_up(has_user))

    async def respond(self, messages: Messages | None) -> None:
        """Work until the agent yields. With no messages, it starts from the task's prompt."""
        if not self.can_continue:
            return
        if messages is None:
            prompt = self.task.data.prompt
            messages = [UserMessage(content=prompt)] if isinstance(prompt, str) else list(prompt)
        await self._phase("agent", lambda: self._work(messages))

    async def close(self) -> AnyTrace:
        """A stopped rollout is still scored; a failed one is not."""
        if self.reported is not None:
            return self.trace
        if self._counts.are_metrics:
            self.trace.record_metrics(self._counts.metrics())
        if self.failure is None and unbound(self.task.finalize) is not Task.finalize:
            self.recorder.phase("finalize")
            await self._phase("finalize", lambda: self._task_hook("finalize"))
        if self.failure is None:
            self.recorder.phase("scoring")
            self._scoring.begin(self.trace)
            await self._phase(
                "scoring", lambda: score(self.task, self._harness, self.trace, self._runtime)
            )
        self._scoring.end(self.trace, _ScoredTrace, has_failed=self.failure is not None)
        self.trace.ok = self.failure is None
        await self._end()
        return self.trace

    async def abort(self) -> None:
        """End without scoring, because the episode is being cancelled."""
        if self.reported is None:
            self.trace.stop("cancelled")
            await self._end()

    def stop_noting_reads(self) -> None:
        """Once the env's hooks have ended, only the engine reads the trace, which it does often."""
        self.trace.__class__ = Trace

    async def _end(self) -> None:
        self.trace.is_completed = True
        self.reported = self.outcome()
        self.recorder.emit(
            TraceFinished(*self.recorder.stamp(), self.reported, self._scoring.record)
        )
        try:
            await self._resources.aclose()
        finally:
            self._runtime.remove()

    def outcome(self) -> Outcome:
        trace = self.trace
        outcome = Outcome(
            ok=trace.ok,
            stop=trace.stop_condition,
            truncated=trace.is_truncated,
            limit=self._stops.limit,
            errors=trace.errors[self.inherited_errors :],
            rewards=dict(trace.rewards),
            metrics=dict(trace.metrics),
            info=jsonio.snapshot(trace.info) if trace.info else {},
            phases={name: seconds for name, seconds in self._spent.items() if seconds},
        )
        return self._scoring.with_env_use(outcome, trace)

    async def _set_up(self, has_user: bool) -> None:
        task = self.task
        if task.data.prompt is None and not has_user:
            raise TaskError("the task has no prompt; give it one, or open it with interaction()")
        with boundary(TaskError, "task setup"):
            check_data(task)
            self.trace.state = declared_type(type(task), State)()
            self._runtime.env = task.runtime_env()
            self._stops.add_hooks(task)
        if unbound(task.setup) is not Task.setup:
            await self._task_hook("setup")
        with boundary(ToolsetError, "building the task's toolsets"):
            for toolset in task.toolsets(task.config):
                await call(toolset.setup)
                await call(toolset.setup_task, task.data)
                self._tools += bind_tools(toolset)
        with boundary(HarnessError, "harness setup"):
            self._session = await self._resources.enter_async_context(
                self._harness.session(self._parts())
            )

    def _parts(self) -> RolloutParts:
        hook = self._harness.prepare_prompt
        prepare_prompt = None
        if unbound(hook) is not Harness.prepare_prompt:
            prepare_prompt = PreparePrompt(type(self._harness).__name__, hook)
        return RolloutParts(
            agent=self._agent,
            task=self.task,
            trace=self.trace,
            runtime=self._runtime,
            tools=self._tools,
            stops=self._stops,
            counts=self._counts,
            turns=TurnTaker(
                self._agent, self.trace, self._stops, self._counts, prepare_prompt, self.seed
            ),
            recorder=self.recorder,
        )

    async def _task_hook(self, name: str) -> None:
        with boundary(TaskError, f"task {name}"):
            await call_with(
                getattr(self.task, name), {"trace": self.trace, "runtime": self._runtime}
            )

    async def _work(self, messages: Messages) -> None:
        with boundary(HarnessError, f"harness {self._harness.config.id}"):
            try:
                await self._session.respond(messages)
            except* Stopped:
                pass

    async def _phase(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """A phase's timeout covers all its stretches, and not the waits between them."""
        setting = "rollout" if name == "agent" else name
        limit = getattr(self._agent.config.timeout, setting) or getattr(
            self.task.data.timeout, name
        )
        span = getattr(self.trace.timing, name)
        started = time()
        span.start = span.start or started
        try:
            async with self.recorder.episode.deadline(
                limit and self._time_left.get(name, limit)
            ) as deadline:
                await work()
        except TimeoutError:
            # Authored code's own TimeoutError was wrapped at its boundary, so this is ours.
            self.trace.is_timeout = True
            if self.trace.stop_condition in NATURAL_STOPS:
                self.trace.stop_condition = None
            flag = self._agent.flag("timeout", setting)
            self._stops.stop_at(f"{name}_timeout", Limit(flag, limit))
            # Left out of the mean as unscored, these would make a run look better than it is.
            if name == "scoring":
                self.fail(TimeoutError(f"scoring took longer than {limit:g}s ({flag})"))
            elif name != "finalize" and not self.trace.num_turns:
                self.fail(TimeoutError(f"the model gave no reply within {limit:g}s ({flag})"))
        except Exception as error:
            self.fail(leaf_cause(error))
        finally:
            span.end = time()
            self._spent[name] += span.end - started
            self._time_left[name] = deadline.left
