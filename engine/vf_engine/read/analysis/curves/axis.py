"""What a chart runs along, and a run's finished episodes in bins along it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from math import floor, log10
from typing import Literal

from vf_engine.read.analysis.groups import Group, groups_of
from vf_engine.read.analysis.results import Steps
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

_MOST_BINS = 60
_LEAST_A_BIN = 4
_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400)
_ROWS_A_STEP = 5000


def round_size(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, in either direction, that is at least that."""
    power: float = 10.0 ** floor(log10(least))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= least * (1 - 1e-9))


@dataclass(frozen=True)
class Axis:
    field: Literal["step", "ended", "task"]
    """As a filter names it."""
    width: int = 1
    """Of a bin."""

    @classmethod
    def of(cls, stores: Sequence[RunStore]) -> "Axis":
        """The first run decides. One that has no steps goes by time, or failing that by task."""
        if stores[0].has_steps:
            return cls("step")
        bins = max(2, min(_MOST_BINS, stores[0].totals.episodes // _LEAST_A_BIN))
        if stores[0].began:
            span = max(each.last_time - each.began for each in stores if each.began)
            fitting = (width for width in _SECONDS if span / width <= bins)
            return cls("ended", next(fitting, int(span / bins) + 1))
        last = max((row.task for store in stores for row in store.rows), default=0)
        return cls("task", last // bins + 1)

    def place(self, row: Row, store: RunStore) -> int | None:
        """Where its bin begins."""
        if self.field == "step":
            return row.cohort.step if row.cohort else None
        if self.field == "task":
            return row.task // self.width * self.width
        if not (row.finished and store.began):
            return None
        return int((row.finished - store.began) // self.width) * self.width

    def filter(self, first: int, last: int) -> str:
        """That which finds the episodes of those bins, and of all between."""
        name = self.field
        if name == "ended" or self.width > 1:
            return f"{name}>={first} {name}<{last + self.width}"
        return f"{name}:{first}" if first == last else f"{name}>={first} {name}<={last}"


@dataclass(eq=False)
class Bin:
    place: int
    kind: str
    env: str
    rows: dict[Row, None] = field(default_factory=dict)
    version: int = 0


class Bins:
    """A training run only grows, and is followed by what is new. Any other is sorted again."""

    def __init__(self, store: RunStore, axis: Axis) -> None:
        self._store, self.axis = store, axis
        self._forget()

    def _forget(self) -> None:
        self.all: dict[Hashable, Bin] = {}
        self._bin_of: dict[Row, Bin] = {}
        self._groups: dict[Hashable, list[Row]] = {}
        self._added = self._annotated = 0
        self._version = -1

    def catch_up(self) -> Steps[None]:
        store = self._store
        if (version := store.order_version) == self._version:
            return
        if self.axis.field != "step" or store.capabilities.records_status:
            self._forget()
            self._annotated = len(store.annotated)
            rows = list(store.rows)
            for start in range(0, len(rows), _ROWS_A_STEP):
                self._put(rows[start : start + _ROWS_A_STEP])
                yield
        else:
            if not self._added:
                # Each row is about to be put where it now belongs.
                self._annotated = len(store.annotated)
            added, annotated = len(store.done), len(store.annotated)
            while self._added < added:
                start, self._added = self._added, min(added, self._added + _ROWS_A_STEP)
                self._put(store.rows[start : self._added])
                yield
            while self._annotated < annotated:
                start = self._annotated
                self._annotated = min(annotated, start + _ROWS_A_STEP)
                self._put(store.annotated[start : self._annotated])
                yield
        self._version = version

    def _put(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if not row.is_finished or (place := self.axis.place(row, self._store)) is None:
                continue
            env, kind, _ = row.cohort or ("", "", None)
            if (bin := self.all.get((place, kind, env))) is None:
                bin = self.all[place, kind, env] = Bin(place, kind, env)
            if earlier := self._bin_of.get(row):
                del earlier.rows[row]
                earlier.version += 1
            elif row.group or self.axis.field != "step":
                group = self._groups.setdefault(_group_key(row), [])
                if group:
                    self._bin_of[group[-1]].version += 1
                group.append(row)
            bin.rows[row] = None
            bin.version += 1
            self._bin_of[row] = bin

    def groups_ending_in(self, rows: Sequence[Row]) -> list[Group]:
        """A group that is spread over several bins counts once, whole, in that of its last row."""
        members: list[Row] = []
        for row in rows:
            group = self._groups.get(_group_key(row))
            if group is None:
                members.append(row)
            elif group[-1] is row:
                members += group
        return groups_of(members)


def _group_key(row: Row) -> Hashable:
    return row.group or (row.task, row.cohort)
