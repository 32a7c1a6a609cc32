"""What a field may look at besides its row: the run, the time, and the user's notes."""

from dataclasses import dataclass
from functools import cached_property

from vf_engine.read.analysis.notes import Notes
from vf_engine.read.store.measurements import Measure, Shape
from vf_engine.read.store.run import RunStore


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
        """The run's own reward parts, metrics and phases."""
        return sorted({measure for shape in self.shapes for measure in shape.measures})


def spellings(measure: Measure) -> list[str]:
    """The names that a user may type for it, shortest first. The last names no other."""
    kind, agent, name = measure
    if not name:
        return [f"{agent}.reward"]
    if kind == "phase":
        return [f"phase.{name}", f"{agent}.phase.{name}"]
    return [name, f"{kind}.{name}", f"{agent}.{name}", f"{agent}.{kind}.{name}"]
