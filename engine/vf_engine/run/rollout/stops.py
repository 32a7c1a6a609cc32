"""The limits and `@stop` hooks that end a rollout early."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, get_origin, get_type_hints

from vf_engine.errors import TaskError, boundary
from vf_engine.events.records import Limit
from vf_engine.run.authoring.hooks import call, unbound
from vf_engine.run.authoring.messages import Request, Response
from vf_engine.run.authoring.trace import Trace
from vf_engine.run.rollout.scoring import task_hooks

if TYPE_CHECKING:
    from vf_engine.run.rollout.rollout import Rollout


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


class Stops:
    def __init__(self, rollout: "Rollout") -> None:
        self._rollout = rollout
        self._budgets: list[tuple[str, str, int, Callable[[], int]]] = []
        trace, figures = rollout.trace, rollout.figures
        for condition, spent in (
            ("max_turns", lambda: trace.num_turns + figures.in_flight),
            ("max_input_tokens", lambda: trace.num_input_tokens),
            ("max_output_tokens", lambda: trace.num_output_tokens),
            ("max_total_tokens", lambda: trace.num_total_tokens),
        ):
            if (limit := getattr(rollout.seat.config, condition)) is not None:
                self.add_budget(condition, rollout.seat.flag(condition), limit, spent)
        self._hooks: dict[type, list[tuple[str, Callable[..., Any]]]] = {}
        for hook in task_hooks(rollout.task, "stop"):
            with boundary(TaskError, f"@stop {hook.name}"):
                kinds = set(_parameters(unbound(hook.function)).values())
            moment = next(iter(kinds - {Trace}), Trace)
            self._hooks.setdefault(moment, []).append((hook.name, hook.function))

    def watches(self, moment: type) -> bool:
        return moment in self._hooks

    def add_budget(self, condition: str, flag: str, limit: int, spent: Callable[[], int]) -> None:
        self._budgets.append((condition, flag, limit, spent))

    async def before_request(self) -> None:
        """Token budgets are checked between turns, so the turn that crosses one completes."""
        if Trace in self._hooks and not self._over_budget():
            await self.ask(self._rollout.trace)
        if self._over_budget():
            raise Stopped

    def _over_budget(self) -> bool:
        rollout = self._rollout
        for condition, flag, limit, spent in self._budgets:
            if (reached := spent()) >= limit:
                estimated = rollout.figures.estimated and condition != "max_turns"
                rollout.stop_at(condition, Limit(flag, limit, reached, estimated))
        return rollout.trace.stop_condition is not None

    async def ask(self, subject: Request | Response | Trace[Any, Any]) -> None:
        """Raises Stopped if one of the hooks that watch this kind of subject says so."""
        trace = self._rollout.trace
        for name, function in self._hooks.get(type(subject), ()):
            arguments = {
                parameter: trace if kind is Trace else subject
                for parameter, kind in _parameters(unbound(function)).items()
            }
            with boundary(TaskError, f"@stop {name}"):
                verdict = await call(function, **arguments)
                if not isinstance(verdict, bool):
                    raise TypeError(f"expected True or False, got {verdict!r:.80}")
            if verdict:
                trace.stop(name)
                raise Stopped
