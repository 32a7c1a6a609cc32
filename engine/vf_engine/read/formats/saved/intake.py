"""Giving saved episodes their ids and cohorts on their way into the store."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from vf_engine.events.types import RunStarted
from vf_engine.read.formats.saved.numbering import Numbering
from vf_engine.read.formats.saved.summary import EpisodeSummary, OwnEpisode
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore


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
            self.store.replace_result(row, summary.row)
            self.first_unmeasured = min(self.first_unmeasured, row.number)
            return row
        row, rollout = summary.row, None
        self._set_cohort(summary)
        if own:
            self._own[own] = row
            # A file that joins two of our runs has each id twice. The first run's are kept.
            rollout = own.rollout if own.run == next(iter(self._own)).run else None
        self._numbering.add(row, summary.task, rollout)
        self.store.add_result(row)
        return row

    def renumber(self, rows: Iterable[Row]) -> None:
        """`rows` are all that were added, in the order of the files. Call `settle` next."""
        self._numbering.reorder(rows)

    def settle(self, in_flight: Sequence[EpisodeSummary] = ()) -> None:
        """Make the ids final, and show these rollouts as running."""
        self.store.clear_running()
        for summary in in_flight:
            self._set_cohort(summary)
            self.store.add_running(summary.row)
        self._numbering.settle([(summary.row, summary.task) for summary in in_flight])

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
