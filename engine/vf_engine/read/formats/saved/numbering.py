"""Ids for a saved run's episodes. They follow from what its files hold, never from when it was
read, so they are the same in a viewer that watched it and in one that opens it later."""

from collections import Counter
from collections.abc import Hashable, Iterable

from vf_engine.read.store.rows import Row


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
