"""A store for a run whose writer says nothing of its own state."""

from collections.abc import Iterable

from msgspec.structs import replace

from vf_engine.events.types import RunStarted
from vf_engine.read.formats.saved.layout import Part
from vf_engine.read.formats.saved.numbering import Numbering
from vf_engine.read.formats.saved.summary import OwnEpisode, Summary
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.rows import Cohort, Row
from vf_engine.read.store.run import RunStatus, RunStore


class SavedStore(RunStore):
    """Its rows are those that have landed, and after them those in flight."""

    def __init__(self, started: RunStarted, expected: int | None) -> None:
        super().__init__(started)
        self.expected = expected
        """How many episodes its config asked for."""
        self.is_growing = False
        self.capabilities = Capabilities(
            records_waste=False,
            records_refusals=False,
            records_sent_sampling=False,
            is_steerable=False,
            has_task_index=False,
        )
        self._first_time: float | None = None
        self._numbering = Numbering()
        self._own: dict[OwnEpisode, Row] = {}
        self._first_env: str | None = None

    def describe(self, started: RunStarted, expected: int | None) -> None:
        if envs := dict.fromkeys(cohort.env for cohort in self.cohorts):
            started = replace(started, env=", ".join(envs))
        if (started, expected) != (self.started, self.expected):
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

    def _cohort(self, env: str, kind: str, step: int | None) -> Cohort:
        return self.cohorts.setdefault(cohort := Cohort(env, kind, step), cohort)

    def _place(self, summary: Summary, part: Part) -> Row:
        row = summary.row
        row.number = len(self.rows)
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
        self._note_times(row)
        return row

    def _note_times(self, row: Row) -> None:
        if row.started:
            self._first_time = min(row.started, self._first_time or row.started)
            self.last_time = max(self.last_time, row.finished or row.started)

    def land(self, summary: Summary, part: Part) -> Row:
        """Call `lift` first, while there are rows in flight."""
        if summary.own and (row := self._own.get(summary.own)):
            self._play_again(row, summary.row)
            return row
        row = self._place(summary, part)
        # A file that joins two of our runs has each id twice, so only the first run's are kept.
        rollout = None
        if own := summary.own:
            self._own[own] = row
            rollout = own.rollout if own.run == next(iter(self._own)).run else None
        self._numbering.land(row, summary.task, rollout)
        self.done[row.number] = row
        self.totals.count(row)
        self.spent.add(row.tally)
        return row

    def _play_again(self, row: Row, later: Row) -> None:
        """A result stands until another replaces it, which a cancelled play does not."""
        if later.status == "cancelled" and row.status != "cancelled":
            return
        self.totals.count(row, -1)
        self.spent.add(row.tally, -1)
        later.number, later.task, later.rollout = row.number, row.task, row.rollout
        later.cohort, later.plays = row.cohort, row.plays + 1
        overwrite(row, later)
        self.totals.count(row)
        self.spent.add(row.tally)
        self._note_times(row)

    def move_to_steps(self, moves: list[tuple[Row, int]]) -> None:
        """Of training episodes. An eval stays under the step that asked for it."""
        has_moved = False
        for row, step in moves:
            if row.cohort and row.cohort.kind == "train" and row.cohort.step != step:
                row.cohort, has_moved = self._cohort(row.cohort.env, "train", step), True
        if has_moved:
            self.cohorts = {row.cohort: row.cohort for row in self.rows if row.cohort}
            self.order_version += 1

    def renumber(self, rows: Iterable[Row]) -> None:
        """`rows` are all that have landed, in the order of the files. Call `fly` next."""
        self._numbering.reorder(rows)

    def lift(self) -> None:
        """Take away the rows in flight."""
        del self.rows[len(self.done) :]
        self.running.clear()
        self.queued.clear()

    def fly(self, summaries: list[Summary], part: Part) -> None:
        """Show these in flight. Ids are final after it."""
        self.lift()
        for summary in summaries:
            row = self._place(summary, part)
            (self.running if row.status == "running" else self.queued)[row.number] = row
            self.last_time = max(self.last_time, row.progress.last_time if row.progress else 0)
        self._numbering.settle([(summary.row, summary.task) for summary in summaries])
        self.order_version += 1


def overwrite(row: Row, other: Row) -> None:
    """In place, so that a selection stays on the row."""
    for name in Row.__struct_fields__:
        setattr(row, name, getattr(other, name))
