"""Making each episode's job, with the recorded calls that it may use."""

from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.hosting.jobs import Job, ParentEpisode
from vf_engine.run.replay.deriving import open_parent
from vf_engine.run.runner.saved_rows import SavedRows

_READ_AHEAD = 512
_READ_AHEAD_BYTES = 32 << 20


class Briefing:
    def __init__(self, store: RunStore, folder: RunFolder, parent: JournalRun | None) -> None:
        """`parent` is that of a derived run, where it is already open. Raises InputError."""
        self._store = store
        self._folder = folder
        self._own: JournalRun | None = None
        self._ahead: dict[int, list[bytes]] = {}
        self._parent_rows: SavedRows | None = None
        self.parent = parent
        if derivation := store.started.derivation:
            self.parent = parent or open_parent(Path(derivation.parent))
            if self.parent.store.started.id != derivation.parent_id:
                raise InputError(f"{derivation.parent} now holds another run than it was made from")
            if derivation.kind == "rescore":
                self._parent_rows = _saved_rows(self.parent.folder)

    def job(self, row: Row, *, recovers: bool) -> Job:
        """With `recovers`, it goes on from its own recorded calls. Raises OSError."""
        return Job(
            row.number,
            row.id,
            row.task,
            row.rollout,
            spent=row.tally,
            plays=row.plays,
            parent=self._parent_episode(row),
            own_lines=self.own_lines(row) if recovers else None,
        )

    def own_lines(self, row: Row) -> list[bytes]:
        """Those that have been written. Raises OSError."""
        self._own = self._own or JournalRun(self._folder)
        self._own.catch_up()
        ((_, lines),) = self._own.lines([self._own.store.rows[row.number]])
        return lines

    def _parent_episode(self, row: Row) -> ParentEpisode | None:
        if self.parent is None or row.origin is None:
            return None
        if row.origin.parent_number not in self._ahead:
            self._read_ahead(self.parent, row)
        store, number = self.parent.store, row.origin.parent_number
        saved = self._parent_rows.record_of(store.rows[number]) if self._parent_rows else None
        return ParentEpisode(row.origin, store.started.format, self._ahead[number], saved)

    def _read_ahead(self, parent: JournalRun, first: Row) -> None:
        """Episodes lie interleaved in a journal, so one pass serves many for the price of one."""
        following = self._store.rows[first.number : first.number + _READ_AHEAD]
        numbers = dict.fromkeys(row.origin.parent_number for row in following if row.origin)
        self._ahead, size = {}, 0
        for row, lines in parent.lines([parent.store.rows[number] for number in numbers]):
            self._ahead[row.number] = lines
            if (size := size + sum(map(len, lines))) > _READ_AHEAD_BYTES:
                return


def _saved_rows(folder: RunFolder) -> SavedRows:
    """Raises InputError."""
    rows = SavedRows(folder.traces)
    try:
        folder.traces.stat()
        rows.catch_up()
    except OSError as error:
        raise InputError(
            f"can't read {folder.traces}: {error.strerror}. A rescore needs it; "
            "`vf-tui replay` needs only the journal"
        ) from None
    return rows
