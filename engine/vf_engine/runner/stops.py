"""The limits and `@stop` hooks that end a rollout early."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, get_origin, get_type_hints

from vf_engine.authoring.hooks import call, unbound
from vf_engine.authoring.messages import Request, Response
from vf_engine.authoring.trace import Trace
from vf_engine.errors import TaskError, boundary
from vf_engine.events.records import Limit
from vf_engine.runner.scoring import task_hooks

if TYPE_CHECKING:
    from vf_engine.runner.rollout import Rollout

_LIMITS = {
    "max_turns": "num_turns",
    "max_input_tokens": "num_input_tokens",
    "max_output_tokens": "num_output_tokens",
    "max_total_tokens": "num_total_tokens",
}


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
        self._hooks: dict[type, list[tuple[str, Callable[..., Any]]]] = {}
        for hook in task_hooks(rollout.task, "stop"):
            with boundary(TaskError, f"@stop {hook.name}"):
                kinds = set(_parameters(unbound(hook.function)).values())
            moment = next(iter(kinds - {Trace}), Trace)
            self._hooks.setdefault(moment, []).append((hook.name, hook.function))

    def watches(self, moment: type) -> bool:
        return moment in self._hooks

    async def before_request(self) -> None:
        """Token limits are checked between turns, so the turn that crosses one completes."""
        rollout = self._rollout
        trace = rollout.trace
        if trace.stop_condition is not None:
            raise Stopped
        for condition, counter in _LIMITS.items():
            limit = getattr(rollout.seat.config, condition)
            if limit is not None and (reached := getattr(trace, counter)) >= limit:
                estimated = rollout.estimated and condition != "max_turns"
                rollout.stop_at(condition, Limit(rollout.seat.flag(condition), limit, reached, estimated))
                raise Stopped
        if Trace in self._hooks:
            await self.ask(trace)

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
