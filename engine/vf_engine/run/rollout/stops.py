"""The limits and `@stop` hooks that end a rollout early."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, get_origin, get_type_hints

from vf_engine.errors import TaskError, boundary
from vf_engine.events.records import Limit
from vf_engine.redaction.excerpts import head
from vf_engine.run.authoring.calling import call
from vf_engine.run.authoring.hooks import unbound
from vf_engine.run.authoring.messages import Request, Response
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.trace import AnyTrace, Trace
from vf_engine.run.rollout.counts import RolloutCounts
from vf_engine.run.rollout.resolved_agent import ResolvedAgent
from vf_engine.run.rollout.scoring import task_hooks


class Stopped(Exception):
    """Unwinds the harness once the trace has a stop condition."""


@cache
def _parameters(function: Callable[..., Any]) -> dict[str, type]:
    hints = get_type_hints(function)
    kinds = {name: get_origin(hint) or hint for name, hint in hints.items() if name != "return"}
    named = {name: kind for name, kind in kinds.items() if kind in (Trace, Request, Response)}
    if not named or {Request, Response} <= set(named.values()):
        raise TypeError("annotate one parameter as vf.Trace, vf.Request or vf.Response")
    return named


@dataclass(frozen=True, slots=True)
class TraceBudget:
    condition: str
    """The stop that reaching it gives."""
    flag: str
    limit: int
    spent: Callable[[], int]


class Stops:
    def __init__(self, agent: ResolvedAgent, trace: AnyTrace, counts: RolloutCounts) -> None:
        self.limit: Limit | None = None
        """The setting that stopped the trace, if one did."""
        self.budgets: list[TraceBudget] = []
        self._trace = trace
        self._counts = counts
        self._hooks: dict[type, list[tuple[str, Callable[..., Any]]]] = {}
        for condition, spent in (
            ("max_turns", lambda: trace.num_turns + counts.in_flight),
            ("max_input_tokens", lambda: trace.num_input_tokens),
            ("max_output_tokens", lambda: trace.num_output_tokens),
            ("max_total_tokens", lambda: trace.num_total_tokens),
        ):
            if (limit := getattr(agent.config, condition)) is not None:
                self.budgets.append(TraceBudget(condition, agent.flag(condition), limit, spent))

    def add_hooks(self, task: AnyTask) -> None:
        for hook in task_hooks(task, "stop"):
            with boundary(TaskError, f"@stop {hook.name}"):
                kinds = set(_parameters(unbound(hook.function)).values())
            moment = next(iter(kinds - {Trace}), Trace)
            self._hooks.setdefault(moment, []).append((hook.name, hook.function))

    def watches(self, moment: type) -> bool:
        return moment in self._hooks

    def stop_at(self, condition: str, limit: Limit) -> None:
        if self._trace.stop_condition is None:
            self.limit = limit
        self._trace.stop(condition)

    async def before_request(self) -> None:
        """Token budgets are checked between turns, so the turn that crosses one completes."""
        if Trace in self._hooks and not self._over_budget():
            await self.ask(self._trace)
        if self._over_budget():
            raise Stopped

    def _over_budget(self) -> bool:
        for budget in self.budgets:
            if (reached := budget.spent()) >= budget.limit:
                estimated = self._counts.estimated and budget.condition != "max_turns"
                self.stop_at(budget.condition, Limit(budget.flag, budget.limit, reached, estimated))
        return self._trace.stop_condition is not None

    async def ask(self, subject: Request | Response | Trace[Any, Any]) -> None:
        """Raises Stopped if one of the hooks that watch this kind of subject says so."""
        trace = self._trace
        for name, function in self._hooks.get(type(subject), ()):
            arguments = {
                parameter: trace if kind is Trace else subject
                for parameter, kind in _parameters(unbound(function)).items()
            }
            with boundary(TaskError, f"@stop {name}"):
                verdict = await call(function, **arguments)
                if not isinstance(verdict, bool):
                    raise TypeError(f"expected True or False, got {head(repr(verdict), 80)}")
            if verdict:
                trace.stop(name)
                raise Stopped
