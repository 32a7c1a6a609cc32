"""Giving saved episodes their ids and cohorts on their way into the store.

Ids follow from what the files hold, never from when they were read, so they are the same in a
viewer that watched the run and in one that opens it later.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from vf_engine.events.records import Tally
from vf_engine.events.types import RunStarted
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore


class OwnEpisode(NamedTuple):
    """An episode of one of our runs, whose file may hold a record for each time it was played."""

    run: str
    task: int
    rollout: int


class EpisodeSummary(Struct, gc=False, array_like=True):
    row: Row
    """Its number, task, rollout and cohort are still to be set."""
    task: Hashable
    """The task's index, or else anything that its rollouts share."""
    env: str | None = None
    kind: str | None = None
    step: int | None = None
    id: str = ""
    """The episode's own, as it was saved."""
    trace_ids: tuple[str, ...] = ()
    records_stops: bool = True
    records_retries: bool = False
    records_compactions: bool = False
    """Where this row shows that they are recorded, whatever its format declares."""
    label: str | None = None
    """What to call its env in a training run, if `env` is unknown."""
    own: OwnEpisode | None = None
    rollout: int | None = None
    """Its number, where one was saved."""
    caveat: str | None = None


def saved_row() -> Row:
    """A blank row for an episode that has ended. The intake numbers it."""
    return Row(0, 0, 0, Tally(), "ok", plays=1)


class Numbering:
    """A task keeps its own index. Those that have none are numbered on from the highest."""

    def __init__(self) -> None:
        self._rollouts: dict[Hashable, int] = {}
        """For each task, the number of its next rollout."""
        self._past_indexes = 0
        self._unindexed: dict[Hashable, list[Row]] = {}
        self._numbered_from = 0
        """The number that the first of those has."""

    def add(self, row: Row, task: Hashable, rollout: int | None = None) -> None:
        """A task with no index may share its number with another until `settle`."""
        following = self._rollouts.get(task, 0)
        row.rollout = following if rollout is None else rollout
        if row.rollout >= following:
            self._rollouts[task] = row.rollout + 1
        if type(task) is int and task >= 0:
            row.task = task
            if task >= self._past_indexes:
                self._past_indexes = task + 1
        elif rows := self._unindexed.get(task):
            row.task = rows[0].task
            rows.append(row)
        else:
            row.task = self._numbered_from + len(self._unindexed)
            self._unindexed[task] = [row]

    def reorder(self, rows: Iterable[Row]) -> None:
        """Number them as if they had been added in this order."""
        keys = {row: task for task, some in self._unindexed.items() for row in some}
        self._rollouts, self._unindexed = {}, {}
        for row in rows:
            self.add(row, keys.get(row, row.task))

    def settle(self, in_flight: list[tuple[Row, Hashable]]) -> None:
        """Move invented numbers clear of every index, and number the rows in flight, which
        leave no mark: one may be discarded, or be saved as another task."""
        indexes = [task for _, task in in_flight if type(task) is int]
        first = max(self._past_indexes, max(indexes, default=-1) + 1)
        if first != self._numbered_from:
            self._numbered_from = first
            for number, rows in enumerate(self._unindexed.values(), first):
                for row in rows:
                    row.task = number
        free = first + len(self._unindexed)
        invented: dict[Hashable, int] = {}
        ahead: Counter[Hashable] = Counter()
        for row, task in in_flight:
            if type(task) is int and task >= 0:
                row.task = task
            elif saved := self._unindexed.get(task):
                row.task = saved[0].task
            else:
                row.task = invented.setdefault(task, free + len(invented))
            row.rollout = self._rollouts.get(task, 0) + ahead[task]
            ahead[task] += 1


class Intake:
    """All that a source finds goes through here."""

    def __init__(self, store: RunStore) -> None:
        self.store = store
        self.added = 0
        self.first_unmeasured = 0
        """The number of the first row that may lack its measurements."""
        self.damage: list[Damage] = []
        self.side_damage: list[Damage] = []
        """In files that hold no episodes, and so can't be why there are none."""
        self.is_lost = False
        """The run's one file was deleted, or what took its place can't be read."""
        self._numbering = Numbering()
        self._own: dict[OwnEpisode, Row] = {}
        self._first_env: str | None = None
        self._numbered: set[tuple[Hashable, int]] = set()
        """The tasks and rollouts of the episodes that came with a number."""

    def describe(self, started: RunStarted, planned: int | None) -> None:
        """The envs of its rows overrule the one that its config names."""
        if envs := dict.fromkeys(cohort.env for cohort in self.store.cohorts):
            started = replace(started, env=", ".join(envs))
        self.store.describe(started, planned)

    def add(self, summary: EpisodeSummary) -> Row:
        """Returns its row, which is an earlier one if the episode was played again. Call `settle`
        after the last of those that are new."""
        self.added += 1
        own = summary.own
        if own and (row := self._own.get(own)):
            self.replace(row, summary.row)
            return row
        row, rollout = summary.row, summary.rollout
        if rollout is not None and (summary.task, rollout) in self._numbered:
            # The file joins several runs.
            rollout = None
        if summary.caveat:
            self.store.caveat = summary.caveat
        self._set_cohort(summary)
        if own:
            self._own[own] = row
            # A file that joins two of our runs has each id twice. The first run's are kept.
            rollout = own.rollout if own.run == next(iter(self._own)).run else None
        self._numbering.add(row, summary.task, rollout)
        if summary.rollout is not None:
            self._numbered.add((summary.task, row.rollout))
        self.store.add_result(row)
        return row

    def replace(self, row: Row, later: Row) -> None:
        """An episode that was added has been played again."""
        self.store.replace_result(row, later)
        self.first_unmeasured = min(self.first_unmeasured, row.number)

    def renumber(self, rows: Iterable[Row]) -> None:
        """`rows` are all that were added, in the order of the files. Call `settle` next."""
        if not self._numbered:
            self._numbering.reorder(rows)

    def settle(self, in_flight: Sequence[EpisodeSummary] = ()) -> None:
        """Make the ids final, and show these rollouts as running."""
        self.store.clear_running()
        for summary in in_flight:
            self._set_cohort(summary)
            self.store.add_running(summary.row)
        self._numbering.settle([(summary.row, summary.task) for summary in in_flight])
        for summary in in_flight:
            summary.row.rollout = (
                summary.row.rollout if summary.rollout is None else summary.rollout
            )

    def _set_cohort(self, summary: EpisodeSummary) -> None:
        store = self.store
        if summary.step is not None or summary.kind:
            env = summary.env or summary.label or store.started.env
            summary.row.cohort = store.cohort(env, summary.kind or "train", summary.step)
        elif summary.env:
            # The evals of several envs, in one file, share their indexes and not their tasks.
            self._first_env = self._first_env or summary.env
            if summary.env != self._first_env and not store.cohorts:
                for earlier in store.rows:
                    earlier.cohort = store.cohort(self._first_env, "eval", None)
            if store.cohorts:
                summary.row.cohort = store.cohort(summary.env, "eval", None)
