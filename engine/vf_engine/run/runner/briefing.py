"""Making each episode's job, with the recorded calls that it may use."""

from typing import TYPE_CHECKING

from vf_engine.events.folder import RunFolder
from vf_engine.read.store.rows import Row
from vf_engine.run.hosting.jobs import Job

if TYPE_CHECKING:
    from vf_engine.read.formats.journal.run import JournalRun
    from vf_engine.run.runner.parent import ParentRun


class Briefing:
    def __init__(self, folder: RunFolder, parent: "ParentRun | None") -> None:
        self._folder = folder
        self._parent = parent
        self._own: JournalRun | None = None

    def job(self, row: Row, *, recovers: bool) -> Job:
        """With `recovers`, it goes on from its own recorded calls. Raises OSError."""
        return Job(
            row.number,
            row.id,
            row.task,
            row.rollout,
            spent=row.tally,
            plays=row.plays,
            parent=self._parent.episode_for(row) if self._parent else None,
            own_lines=self.own_lines(row) if recovers else None,
        )

    def own_lines(self, row: Row) -> list[bytes]:
        """Those that have been written. Raises OSError."""
        # Imported here, so that a run in which nothing is cut off needs no reader.
        from vf_engine.read.formats.journal.run import JournalRun

        self._own = self._own or JournalRun(self._folder)
        self._own.catch_up()
        ((_, lines),) = self._own.lines([self._own.store.rows[row.number]])
        return lines
