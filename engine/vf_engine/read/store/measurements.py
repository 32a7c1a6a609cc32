"""What filters and statistics need to know of an episode, beyond its row."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Self

from msgspec import Struct, msgpack

from vf_engine.events import types as ev
from vf_engine.events.records import Error, Outcome, Tally, Usage
from vf_engine.jsonio import Json

Kind = Literal["reward", "metric", "phase"]


class Measure(NamedTuple):
    kind: Kind
    agent: str
    name: str
    """Empty for an agent's whole reward."""


_ShapeKey = tuple[tuple[tuple[Kind, str, str], ...], tuple[str, ...], tuple[str, ...], bool]
"""Its measures, agents and errors, and whether it has info."""


class Shape:
    """What most episodes of a run have in common, held once."""

    def __init__(self, key: _ShapeKey) -> None:
        measures, agents, errors, has_info = self._key = key
        self.measures = tuple(Measure(*each) for each in measures)
        self.agents = frozenset(agents)
        self.errors = frozenset(errors)
        """The types and statuses of its errors at every level, recovered ones too."""
        self.has_info = has_info
        """Whether a trace that counts has any `info`, which itself stays on disk."""

    @cached_property
    def packed(self) -> bytes:
        return msgpack.encode(self._key)

    @staticmethod
    @lru_cache(maxsize=4096)
    def unpacked(packed: bytes) -> "Shape":
        return _shape(msgpack.decode(packed, type=_ShapeKey))


_shape = lru_cache(maxsize=4096)(Shape)


class Measurements(Struct, gc=False, array_like=True):
    shape: Shape
    values: tuple[float, ...]
    """One for each of the shape's measures, from the traces that count."""
    latencies: tuple[float, ...]
    first_tokens: tuple[float, ...]
    """Seconds, of each call that succeeded."""
    wasted: Usage | None
    """By failed calls and abandoned attempts."""


class MeasurementSheet:
    """Gathers one episode's measurements, from its events or straight from a saved record."""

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

    @classmethod
    def of(cls, events: Iterable[ev.Event]) -> Self:
        sheet = cls()
        for event in events:
            sheet.apply(event)
        return sheet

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
            self.add_trace(event.trace, self._agents[event.trace], event.outcome)
        elif type(event) is ev.AttemptFinished:
            self.add_errors(event.errors)
            self._outcomes |= {n: new for n, new in event.revised.items() if n in self._outcomes}
        elif type(event) is ev.AttemptStarted:
            for trace in self._agents:
                self._abandon(trace)
        elif type(event) is ev.RetryDecided:
            self.add_errors([event.cause])

    def add_trace(self, trace: int, agent: str, outcome: Outcome | None) -> None:
        """One that is still running has no outcome."""
        self._agents[trace] = agent
        if outcome:
            self._outcomes[trace] = outcome
            if outcome.errors:
                self.add_errors(outcome.errors)

    def add_failed_call(self, error: Error, usage: Usage | None) -> None:
        self.add_errors([error])
        if usage:
            self._wasted.append(usage)

    def add_latency(self, started: float, ended: float) -> None:
        # False of a time that isn't known.
        if ended >= started:
            self._latencies.append(ended - started)

    def add_errors(self, errors: Iterable[Error]) -> None:
        self._errors.update(str(name) for e in errors for name in (e.type, e.status_code) if name)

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
            self.add_failed_call(event.error, event.usage)
            return
        if event.usage:
            self._usages.setdefault(event.trace, []).append(event.usage)
        if event.source != "live":
            return
        self.add_latency(started, event.time)
        if replied is not None:
            self._first_tokens.append(replied - started)

    @property
    def infos(self) -> list[Json]:
        """Of the traces that count."""
        return [outcome.info for outcome in self._outcomes.values()]

    def measurements(self) -> Measurements:
        measures: list[tuple[Kind, str, str]] = []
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
        agents, errors = tuple(self._agents.values()), tuple(sorted(self._errors))
        return Measurements(
            _shape((tuple(measures), agents, errors, has_info)),
            tuple(values),
            tuple(self._latencies),
            tuple(self._first_tokens),
            Usage.aggregate(self._wasted) if self._wasted else None,
        )
