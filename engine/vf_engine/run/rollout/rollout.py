"""One attempt by one agent at one task: setup, its turns, finalize and scoring."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from time import time
from typing import Any

from vf_engine import jsonio
from vf_engine.errors import HarnessError, TaskError, ToolsetError, boundary, leaf_cause
from vf_engine.events.records import NATURAL_STOPS, Limit, Outcome
from vf_engine.events.types import PhaseStarted, TraceFinished
from vf_engine.run.authoring.generics import declared_type
from vf_engine.run.authoring.hooks import call, call_with, unbound
from vf_engine.run.authoring.messages import Messages, UserMessage
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.authoring.state import State
from vf_engine.run.authoring.task import AnyTask, Task, content_hash
from vf_engine.run.authoring.trace import AgentInfo, AnyTrace, Timing, Trace, TraceTask
from vf_engine.run.authoring.verifiers_only import check_data
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.rollout.harness import Session
from vf_engine.run.rollout.resolved_agent import Seat
from vf_engine.run.rollout.scoring import score
from vf_engine.run.rollout.stops import Stopped, Stops
from vf_engine.run.rollout.tools import BoundTool, bind_tools

_PHASES = ("setup", "agent", "finalize", "scoring")


def describe_task(task: AnyTask) -> TraceTask[Any]:
    record = task.data.to_record()
    digest = content_hash(record)
    has_own_key = type(task).key is not Task.key or type(task).hash is not Task.hash
    return TraceTask(
        type(task).__name__, task.data, task.key if has_own_key else digest, digest, record
    )


@dataclass(slots=True)
class Figures:
    """Running counts over a rollout's whole tree of agents."""

    turns_started: int = 0
    """Summaries are not turns."""
    in_flight: int = 0
    lost_tokens: int = 0
    """Output of calls that then failed."""
    estimated: bool = False
    """Some call reported no usage."""
    compactions: int = 0
    rejected_summaries: int = 0
    subagent_calls: int = 0
    depth: int = 0
    peak_context: int = 0

    def metrics(self) -> dict[str, float]:
        return {
            "num_compactions": self.compactions,
            "num_compaction_attempts": self.compactions + self.rejected_summaries,
            "num_failed_compaction_attempts": self.rejected_summaries,
            "num_subagent_calls": self.subagent_calls,
            "subagent_depth": self.depth,
            "peak_context_tokens": self.peak_context,
        }


class Rollout:
    stops: Stops
    _session: Session

    def __init__(
        self,
        seat: Seat,
        task: AnyTask,
        described: TraceTask[Any],
        recorder: EpisodeRecorder,
        trainable: bool,
        tools: list[BoundTool],
        seed: int | None,
    ) -> None:
        self.seat = seat
        self.seed = seed
        own = {} if seed is None else {"seed": seed}
        self.sampling = seat.sampling.sent | own
        self.settings = seat.settings | own
        """Every key of a request's body but its messages and tools."""
        self.task = task
        self.recorder = recorder
        self.number = next(recorder.trace_numbers)
        self.tools = list(tools)
        self.trace: AnyTrace = Trace(
            described, AgentInfo(seat.config, seat.name, trainable), State(), Timing(time())
        )
        self.runtime = Runtime({})
        self.failure: BaseException | None = None
        self.figures = Figures()
        self.records_figures = False
        """Whether the figures become the trace's metrics."""
        self.reported: Outcome | None = None
        """The outcome as it was published; None until the rollout ends."""
        self.inherited_errors = 0
        """How many of the trace's errors came from earlier attempts."""
        self._limit: Limit | None = None
        self._spent = dict.fromkeys(_PHASES, 0.0)
        self._time_left: dict[str, float | None] = {}
        self._resources = AsyncExitStack()

    def emit(self, event_type: Callable[..., Any], *fields: Any) -> None:
        self.recorder.emit(event_type(self.recorder.episode, time(), self.number, *fields))

    @property
    def can_continue(self) -> bool:
        return self.failure is None and self.trace.stop_condition is None

    def stop_at(self, condition: str, limit: Limit) -> None:
        if self.trace.stop_condition is None:
            self._limit = limit
        self.trace.stop(condition)

    def fail(self, error: BaseException) -> None:
        self.failure = error
        self.trace.record_error(error)
        self.recorder.run.redactor.hide_in(self.trace.errors[-1])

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
        if self.records_figures:
            self.trace.record_metrics(self.figures.metrics())
        if self.failure is None and unbound(self.task.finalize) is not Task.finalize:
            self.emit(PhaseStarted, "finalize")
            await self._phase("finalize", lambda: self._task_hook("finalize"))
        if self.failure is None:
            self.emit(PhaseStarted, "scoring")
            await self._phase(
                "scoring", lambda: score(self.task, self.seat.harness, self.trace, self.runtime)
            )
        self.trace.ok = self.failure is None
        await self._end()
        return self.trace

    async def abort(self) -> None:
        """End without scoring, because the episode is being cancelled."""
        if self.reported is None:
            self.trace.stop("cancelled")
            await self._end()

    async def _end(self) -> None:
        self.trace.is_completed = True
        self.reported = self.outcome()
        self.emit(TraceFinished, self.reported)
        try:
            await self._resources.aclose()
        finally:
            self.runtime.remove()
            # Both point back here. Without the cycles, a transcript is freed as its episode ends.
            vars(self).pop("stops", None)
            vars(self).pop("_session", None)

    def outcome(self) -> Outcome:
        trace = self.trace
        return Outcome(
            trace.ok,
            trace.stop_condition,
            trace.is_truncated,
            self._limit,
            trace.errors[self.inherited_errors :],
            dict(trace.rewards),
            dict(trace.metrics),
            jsonio.snapshot(trace.info) if trace.info else {},
            {name: seconds for name, seconds in self._spent.items() if seconds},
        )

    async def _set_up(self, has_user: bool) -> None:
        task = self.task
        if task.data.prompt is None and not has_user:
            raise TaskError("the task has no prompt; give it one, or open it with interaction()")
        with boundary(TaskError, "task setup"):
            check_data(task)
            self.trace.state = declared_type(type(task), State)()
            self.runtime.env = task.runtime_env()
            self.stops = Stops(self)
        if unbound(task.setup) is not Task.setup:
            await self._task_hook("setup")
        with boundary(ToolsetError, "building the task's toolsets"):
            for toolset in task.toolsets(task.config):
                await call(toolset.setup)
                await call(toolset.setup_task, task.data)
                self.tools += bind_tools(toolset)
        with boundary(HarnessError, "harness setup"):
            self._session = await self._resources.enter_async_context(
                self.seat.harness.session(self)
            )

    async def _task_hook(self, name: str) -> None:
        with boundary(TaskError, f"task {name}"):
            await call_with(
                getattr(self.task, name), {"trace": self.trace, "runtime": self.runtime}
            )

    async def _work(self, messages: Messages) -> None:
        with boundary(HarnessError, f"harness {self.seat.harness.config.id}"):
            try:
                await self._session.respond(messages)
            except* Stopped:
                pass

    async def _phase(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """A phase's timeout covers all its stretches, and not the waits between them."""
        setting = "rollout" if name == "agent" else name
        limit = getattr(self.seat.config.timeout, setting) or getattr(self.task.data.timeout, name)
        span = getattr(self.trace.timing, name)
        started = time()
        span.start = span.start or started
        try:
            async with self.recorder.deadline(
                limit and self._time_left.get(name, limit)
            ) as deadline:
                await work()
        except TimeoutError:
            # Authored code's own TimeoutError was wrapped at its boundary, so this is ours.
            self.trace.is_timeout = True
            if self.trace.stop_condition in NATURAL_STOPS:
                self.trace.stop_condition = None
            flag = self.seat.flag("timeout", setting)
            self.stop_at(f"{name}_timeout", Limit(flag, limit))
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
