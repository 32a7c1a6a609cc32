"""The numbers that an episode can be filtered, sorted and compared by."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from vf_engine.errors import InputError
from vf_engine.read.analysis.notes import Notes
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.store.measurements import Measure, Shape
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

Field = Callable[[Row], float | None]


@dataclass
class Scope:
    """A run at one moment."""

    store: RunStore
    now: float
    notes: Notes

    @cached_property
    def shapes(self) -> set[Shape]:
        return {row.measurements.shape for row in self.store.rows if row.measurements}

    @cached_property
    def measures(self) -> list[Measure]:
        return sorted({measure for shape in self.shapes for measure in shape.measures})

    def measure_names(self) -> list[str]:
        """The shortest spelling that names each reward part and metric alone."""
        spelled = [spellings(measure) for measure in self.measures]
        taken = Counter([name for names in spelled for name in {*names}] + [*FIELDS])
        return [
            next((name for name in names if taken[name] == 1), names[-1])
            for measure, names in zip(self.measures, spelled, strict=True)
            if measure.kind != "phase"
        ]


def spellings(measure: Measure) -> list[str]:
    """Shortest first."""
    kind, agent, name = measure
    if not name:
        return [f"{agent}.reward"]
    bare = [] if kind == "phase" else [name, f"{agent}.{name}"]
    return [*bare[:1], f"{kind}.{name}", *bare[1:], f"{agent}.{kind}.{name}"]


def _unless(is_unrecorded: bool, field: Field) -> Field:
    return unknown if is_unrecorded else field


def _context(row: Row) -> float | None:
    context = row.progress and row.progress.context
    return context[0] / context[1] if context else None


def _since(began: float | None) -> Field:
    return lambda row: row.finished - began if row.finished and began else None


FIELDS: dict[str, tuple[str, Callable[[Scope], Field]]] = {
    "idle": ("seconds since its last activity", lambda s: lambda row: row.idle(s.now)),
    "time": ("seconds it took, or has taken", lambda s: lambda row: row.age(s.now)),
    "reward": ("its reward", lambda _: lambda row: row.reward),
    "turns": (
        "model turns",
        lambda s: _unless(not s.store.capabilities.records_turns, lambda row: row.tally.turns),
    ),
    "tokens": ("input and output", lambda _: lambda row: row.tally.tokens or None),
    "cost": ("dollars", lambda _: lambda row: row.tally.cost),
    "retries": (
        "at every level",
        lambda s: _unless(not s.store.capabilities.records_retries, lambda row: row.tally.retries),
    ),
    "compactions": (
        "accepted ones",
        lambda s: _unless(
            not s.store.capabilities.records_compactions, lambda row: row.tally.compactions
        ),
    ),
    "context": ("as a share of the compaction threshold", lambda _: _context),
    "task": ("its task's index", lambda _: lambda row: row.task),
    "rollout": ("its number within its task", lambda _: lambda row: row.rollout),
    "step": ("its training step", lambda _: lambda row: row.cohort.step if row.cohort else None),
    "ended": ("seconds into the run that it ended", lambda s: _since(s.store.began)),
    "latency": (
        "seconds of its slowest call",
        lambda _: (
            lambda row: max(row.measurements.latencies, default=None) if row.measurements else None
        ),
    ),
    "ttft": (
        "seconds of its longest wait for a first token",
        lambda _: (
            lambda row: (
                max(row.measurements.first_tokens, default=None) if row.measurements else None
            )
        ),
    ),
    "wasted": (
        "tokens spent on failed calls and abandoned attempts",
        lambda _: (
            lambda row: (
                row.measurements.wasted.total_tokens
                if row.measurements and row.measurements.wasted
                else None
            )
        ),
    ),
}
_FROM_FACTS = ("latency", "ttft", "wasted")


def is_score(name: str) -> bool:
    """A reward or an env's metric, as against an amount such as tokens or seconds."""
    key = name.lower()
    return key == "reward" or (key not in FIELDS and "phase." not in key)


def needs_measurements(name: str) -> bool:
    return name.lower() not in FIELDS or name.lower() in _FROM_FACTS


def measured(name: str, scope: Scope) -> Callable[[Row], list[float]]:
    """A reward part, metric or phase, in each trace that has it. Raises InputError."""
    wanted = {m for m in scope.measures if name in spellings(m)} or {
        m for m in scope.measures if name.lower() in map(str.lower, spellings(m))
    }
    if not wanted:
        raise unknown_name(name, [*FIELDS, *scope.measure_names()])
    places = {
        shape: [place for place, measure in enumerate(shape.measures) if measure in wanted]
        for shape in scope.shapes
    }

    def values(row: Row) -> list[float]:
        facts = row.measurements
        if facts is None or not (found := places.get(facts.shape)):
            return []
        return [facts.values[found[0]]] if len(found) == 1 else [facts.values[n] for n in found]

    return values


def unknown_name(name: str, known: Sequence[str]) -> InputError:
    nearest = get_close_matches(name, known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"try {', '.join(known[:8])}"
    return InputError(f"nothing here is called {name!r}; {hint}")


def field(name: str, scope: Scope) -> Field:
    """Where several traces have a measure, their mean. Raises InputError."""
    if name.lower() in FIELDS:
        return FIELDS[name.lower()][1](scope)
    values = measured(name, scope)
    return lambda row: found[0] if len(found := values(row)) == 1 else mean(found)


def field_if_any(name: str, scope: Scope) -> Field:
    """For runs that are compared, of which some may have no such measure."""
    try:
        return field(name, scope)
    except InputError:
        return unknown


def unknown(_row: Row) -> None:
    return None


def sorted_rows(rows: Sequence[Row], name: str, scope: Scope, *, descending: bool) -> list[Row]:
    """Those with no value come last, either way. Raises InputError."""
    if name == "status":
        return sorted(
            rows, key=lambda row: (row.status, row.error or "", row.stops), reverse=descending
        )
    values = [*map(field(name, scope), rows)]
    known = [place for place, value in enumerate(values) if value is not None]
    known.sort(key=values.__getitem__, reverse=descending)  # type: ignore[arg-type]
    rest = [row for row, value in zip(rows, values, strict=True) if value is None]
    return [rows[place] for place in known] + rest
