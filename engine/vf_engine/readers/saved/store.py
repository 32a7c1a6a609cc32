"""A store for a run whose writer says nothing of its own state."""

from collections import Counter
from collections.abc import Hashable

from vf_engine.events.types import RunStarted
from vf_engine.readers.saved.layout import Part
from vf_engine.readers.saved.summary import Summary
from vf_engine.store.rows import Cohort, Row
from vf_engine.store.run import RunStatus, RunStore


class SavedStore(RunStore):
    """Its rows are those that have landed, and after them those in flight."""

    def __init__(self, started: RunStarted, expected: int | None) -> None:
        super().__init__(started)
        self.expected = expected
        """How many episodes its config asked for."""
        self.is_growing = False
        self.unrecorded = {"waste"}
        self._first_time: float | None = None
        self._rollouts: Counter[int] = Counter()
        self._task_numbers: dict[Hashable, int] = {}
        """Of the tasks that have no index of their own, or whose index one of those has taken."""
        self._given: set[int] = set()
        self._next_number = 0
        self._first_env: str | None = None

    def describe(self, started: RunStarted, expected: int | None) -> None:
        if (started, expected) != (self.started, self.expected) and not self.cohorts:
            self.started, self.expected = started, expected
            self.order_version += 1

    def clear(self) -> None:
        """Screens hold on to the store, so it starts again in place."""
        version = self.order_version
        SavedStore.__init__(self, self.started, self.expected)
        self.order_version = version + 1

    @property
    def planned(self) -> int | None:
        return self.expected if self.expected and self.expected >= len(self.rows) else None

    @property
    def began(self) -> float | None:
        return self._first_time

    @property
    def status(self) -> RunStatus:
        if self.planned == self.totals.episodes:
            return "finished"
        return "running" if self.is_growing else "unknown"

    @property
    def status_basis(self) -> str | None:
        if self.status == "finished":
            return "it holds every episode that its config asked for"
        return "its files are being written" if self.is_growing else None

    @property
    def is_live(self) -> bool:
        return self.status == "running"

    @property
    def reason(self) -> str | None:
        return self.last_words

    def elapsed(self, now: float) -> float | None:
        if self._first_time is None:
            return None
        return max(0.0, (now if self.is_live else self.last_time) - self._first_time)

    def output_rate(self, now: float) -> float | None:
        elapsed = self.elapsed(now)
        return self.spent.output_tokens / elapsed if elapsed and self.spent.output_tokens else None

    def _number_of(self, task: Hashable) -> int:
        if type(task) is int and task >= 0 and task not in self._given:
            if task >= self._next_number:
                self._next_number = task + 1
            return task
        if task not in self._task_numbers:
            self._task_numbers[task] = self._next_number
            self._given.add(self._next_number)
            self._next_number += 1
        return self._task_numbers[task]

    def _cohort(self, env: str, kind: str, step: int | None) -> Cohort:
        return self.cohorts.setdefault(cohort := Cohort(env, kind, step), cohort)

    def _place(self, summary: Summary, part: Part) -> Row:
        row, task = summary.row, self._number_of(summary.task)
        row.number, row.task, row.rollout = len(self.rows), task, self._rollouts.get(task, 0)
        if summary.step is not None or summary.kind or part.step is not None:
            step = summary.step if part.step is None else part.step
            env = summary.env or part.env or summary.label or self.started.env
            row.cohort = self._cohort(env, part.kind or summary.kind or "train", step)
        elif summary.env:
            # The evals of several envs, in one file, share their indexes and not their tasks.
            self._first_env = self._first_env or summary.env
            if summary.env != self._first_env and not self.cohorts:
                for earlier in self.rows:
                    earlier.cohort = self._cohort(self._first_env, "eval", None)
            if self.cohorts:
                row.cohort = self._cohort(summary.env, "eval", None)
        self.rows.append(row)
        if row.started:
            self._first_time = min(row.started, self._first_time or row.started)
            self.last_time = max(self.last_time, row.finished or row.started)
        return row

    def land(self, summary: Summary, part: Part) -> Row:
        """Call `lift` first, while there are rows in flight."""
        row = self._place(summary, part)
        self._rollouts[row.task] = row.rollout + 1
        self.done[row.number] = row
        self.totals.count(row)
        self.spent.add(row.tally)
        return row

    def lift(self) -> None:
        """Take away the rows in flight."""
        del self.rows[len(self.done) :]
        self.running.clear()
        self.queued.clear()

    def fly(self, summaries: list[Summary], part: Part) -> None:
        ahead: Counter[int] = Counter()
        for summary in summaries:
            row = self._place(summary, part)
            row.rollout += ahead[row.task]
            ahead[row.task] += 1
            (self.running if row.status == "running" else self.queued)[row.number] = row
            self.last_time = max(self.last_time, row.progress.last_time if row.progress else 0)
