"""What filters and statistics need to know of an episode, beyond its row."""

from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from vf_engine.events import types as ev
from vf_engine.events.records import Error, Outcome, Tally, Usage


class Measure(NamedTuple):
    kind: Literal["reward", "metric", "phase"]
    agent: str
    name: str
    """Empty for an agent's whole reward."""


class Shape(Struct, eq=False):
    """What most episodes of a run have in common, held once."""

    measures: tuple[Measure, ...]
    agents: frozenset[str]
    errors: frozenset[str]
    """The types and statuses of its errors at every level, recovered ones too."""
    has_info: bool
    """Whether a trace that counts has any `info`, which itself stays on disk."""


class Measurements(Struct, gc=False):
    shape: Shape
    values: tuple[float, ...]
    """One for each of the shape's measures, from the traces that count."""
    latencies: tuple[float, ...]
    first_tokens: tuple[float, ...]
    """Seconds, of each call that succeeded."""
    wasted: Usage | None
    """By failed calls and abandoned attempts."""


@lru_cache(maxsize=4096)
def _shape(
    measures: tuple[tuple[Literal["reward", "metric", "phase"], str, str], ...],
    agents: tuple[str, ...],
    errors: frozenset[str],
    has_info: bool,
) -> Shape:
    return Shape(tuple(Measure(*each) for each in measures), frozenset(agents), errors, has_info)


class MeasurementSheet:
    """Gathers one episode's measurements from its events. It needs none that carries a message."""

    def __init__(self) -> None:
        self._agents: dict[int, str] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._usages: dict[int, list[Usage]] = {}
        self._started: dict[int, float] = {}
        self._replied: dict[int, float] = {}
        self._latencies: list[float] = []
        self._first_tokens: list[float] = []
        self._wasted: list[Usage] = []
        self._errors: set[str] = set()

    def apply(self, event: ev.Event) -> None:
        if type(event) is ev.CallStarted:
            self._started[event.request] = event.time
        elif type(event) is ev.ReplyStarted:
            self._replied[event.request] = event.time
        elif type(event) is ev.CallFinished:
            self._call_finished(event)
        elif type(event) is ev.TraceStarted:
            self._agents[event.trace] = event.agent
            if event.replaces is not None:
                self._abandon(event.replaces)
        elif type(event) is ev.TraceFinished:
            self._outcomes[event.trace] = event.outcome
            self._note(*event.outcome.errors)
        elif type(event) is ev.AttemptFinished:
            self._note(*event.errors)
            self._outcomes |= {n: new for n, new in event.revised.items() if n in self._outcomes}
        elif type(event) is ev.AttemptStarted:
            for trace in self._agents:
                self._abandon(trace)
        elif type(event) is ev.RetryDecided:
            self._note(event.cause)

    def set_aside(self, earlier: Measurements | None, spent: Tally | None) -> None:
        """The episode runs again, so all that it had spent was wasted."""
        if earlier:
            self._errors |= earlier.shape.errors
        if spent and spent.tokens:
            self._wasted.append(Usage(spent.input_tokens, spent.output_tokens, cost=spent.cost))

    def _abandon(self, trace: int) -> None:
        self._outcomes.pop(trace, None)
        self._wasted += self._usages.pop(trace, ())

    def _call_finished(self, event: ev.CallFinished) -> None:
        started, replied = self._started.pop(event.request), self._replied.pop(event.request, None)
        if event.error:
            self._note(event.error)
            if event.usage:
                self._wasted.append(event.usage)
            return
        if event.usage:
            self._usages.setdefault(event.trace, []).append(event.usage)
        if event.source != "live":
            return
        # False of a time that isn't known.
        if event.time >= started:
            self._latencies.append(event.time - started)
        if replied is not None:
            self._first_tokens.append(replied - started)

    def _note(self, *errors: Error) -> None:
        self._errors.update(str(name) for e in errors for name in (e.type, e.status_code) if name)

    def measurements(self) -> Measurements:
        measures: list[tuple[Literal["reward", "metric", "phase"], str, str]] = []
        values: list[float] = []
        has_info = False
        for trace, outcome in self._outcomes.items():
            has_info |= bool(outcome.info)
            agent = self._agents[trace]
            if (reward := outcome.reward) is not None:
                measures.append(("reward", agent, ""))
                values.append(reward)
            for name, part in outcome.rewards.items():
                if part is not None:
                    measures.append(("reward", agent, name))
                    values.append(part.score)
            for name, value in outcome.metrics.items():
                if value is not None:
                    measures.append(("metric", agent, name))
                    values.append(value)
            measures += [("phase", agent, name) for name in outcome.phases]
            values += outcome.phases.values()
        return Measurements(
            _shape(
                tuple(measures), tuple(self._agents.values()), frozenset(self._errors), has_info
            ),
            tuple(values),
            tuple(self._latencies),
            tuple(self._first_tokens),
            Usage.aggregate(self._wasted) if self._wasted else None,
        )
