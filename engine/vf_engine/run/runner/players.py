"""Choosing what plays each episode, and which recording it gets."""

from vf_engine.events.folder import RunFolder
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.engines.base import Plan, Player
from vf_engine.run.replay.parents import CutOffEpisodes, ParentRun


class Players:
    def __init__(
        self,
        plan: Plan,
        store: RunStore,
        folder: RunFolder,
        *,
        is_resumed: bool,
        parent: JournalRun | None,
    ) -> None:
        """Raises InputError."""
        self._plan = plan
        self._tasks = {task.data.idx: task for task in plan.tasks}
        derivation = store.started.derivation
        self.parent = ParentRun(derivation, plan.redactor, parent) if derivation else None
        self._cut_off = None
        if is_resumed and store.rows and not derivation:
            reader = JournalRun(folder)
            reader.catch_up()
            # The lock is our own, which makes a killed run look alive.
            reader.store.mark_dead()
            self._cut_off = CutOffEpisodes(reader, plan.redactor)

    def new(self, row: Row, recorder: EpisodeRecorder) -> Player:
        if self.parent is not None:
            self.parent.prepare(row, recorder)
        elif self._cut_off is not None:
            self._cut_off.prepare(row, recorder)
        return self._plan.player(self._tasks[row.task], row.id, recorder)
