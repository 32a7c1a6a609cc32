"""What a field may look at besides its row: the run, the time, notes and labels."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from vf_engine.read.analysis.content.cache import Contents
from vf_engine.read.analysis.content.readings import FINGERPRINT, Reading
from vf_engine.read.analysis.labels import Labels
from vf_engine.read.analysis.notes import Notes
from vf_engine.read.analysis.results import Steps
from vf_engine.read.reader import RunReader
from vf_engine.read.store.measurements import Measure, Shape
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore


@dataclass(eq=False)
class Scope:
    """A run at one moment."""

    store: RunStore
    now: float
    notes: Notes
    contents: Contents
    labels: Labels

    @classmethod
    def of(cls, reader: RunReader) -> "Scope":
        """As it stands now, with nothing of its content read yet."""
        contents = Contents(reader)
        return cls(reader.store, 0.0, Notes(reader), contents, Labels(contents)).moved_on()

    def moved_on(self) -> "Scope":
        """The same run, as it stands now."""
        return replace(self, now=time.time() if self.store.is_live else self.store.last_time)

    @cached_property
    def shapes(self) -> set[Shape]:
        return {row.measurements.shape for row in self.store.rows if row.measurements}

    @cached_property
    def measures(self) -> list[Measure]:
        """The run's own reward parts, metrics and phases."""
        return sorted({measure for shape in self.shapes for measure in shape.measures})


@dataclass(frozen=True)
class Needs:
    """The passes over a run that must be made before some fields have their values."""

    measurements: bool = False
    readings: frozenset[Reading[Any]] = frozenset()

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.measurements or other.measurements, self.readings | other.readings)

    @classmethod
    def of(cls, *readings: Reading[Any]) -> "Needs":
        return cls(readings=frozenset(readings))

    def meet(self, scope: Scope, rows: Sequence[Row] | None = None) -> Steps[None]:
        """For those rows, or for all. Raises InputError."""
        if self.measurements:
            yield from scope.contents.reader.measuring(scope.store.rows if rows is None else rows)
            for cached in ("shapes", "measures"):
                vars(scope).pop(cached, None)
        yield from scope.contents.load(self.readings, rows)


NOTHING = Needs()
MEASUREMENTS = Needs(measurements=True)


def label_needs(scope: Scope) -> Needs:
    """For looking up the labels of many episodes."""
    return Needs.of(FINGERPRINT) if scope.labels.sets else NOTHING


def spellings(measure: Measure) -> list[str]:
    """The names that a user may type for it, shortest first. The last names no other."""
    kind, agent, name = measure
    if not name:
        return [f"{agent}.reward"]
    if kind == "phase":
        return [f"phase.{name}", f"{agent}.phase.{name}"]
    return [name, f"{kind}.{name}", f"{agent}.{name}", f"{agent}.{kind}.{name}"]
