"""The run that a replay, a rescore or a fork is made from, as that run draws on it."""

from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.records import Derivation
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.run.config.flags import read_config_file
from vf_engine.run.hosting.jobs import ParentEpisode
from vf_engine.run.replay.deriving import open_parent
from vf_engine.run.replay.endpoints import with_recorded_hosts, with_saved_endpoints
from vf_engine.run.runner.saved_rows import SavedRows

_READ_AHEAD = 512
_READ_AHEAD_BYTES = 32 << 20


class ParentRun:
    def __init__(self, child: RunStore, derivation: Derivation, reader: JournalRun | None) -> None:
        """`reader` is the parent's, where it is already open. Raises InputError."""
        self._child = child
        self._derivation = derivation
        self._reader = reader or open_parent(Path(derivation.parent))
        if self._reader.store.started.id != derivation.parent_id:
            raise InputError(f"{derivation.parent} now holds another run than it was made from")
        self._rows = _saved_rows(self._reader.folder) if derivation.kind == "rescore" else None
        self._ahead: dict[int, list[bytes]] = {}

    def pass_on_endpoints(self, settings: Json, started: RunStarted) -> Json:
        """A child that calls no model is saved with its parent's. This sets `started.agents`, and
        returns the settings to save."""
        recorded = self._reader.store.started.agents
        if not self._derivation.goes_live:
            settings = with_saved_endpoints(settings, read_config_file(self._reader.folder.config))
            started.agents = with_recorded_hosts(started.agents, recorded)
        if self._derivation.kind == "rescore":
            started.agents = recorded
        return settings

    def episode_for(self, row: Row) -> ParentEpisode | None:
        """`row` is the child's. Raises OSError."""
        if row.origin is None:
            return None
        store, number = self._reader.store, row.origin.parent_number
        if number not in self._ahead:
            self._read_ahead(row)
        saved = self._rows.record_of(store.rows[number]) if self._rows else None
        return ParentEpisode(row.origin, store.started.format, self._ahead[number], saved)

    def _read_ahead(self, first: Row) -> None:
        """Episodes lie interleaved in a journal, so one pass serves many for the price of one."""
        following = self._child.rows[first.number : first.number + _READ_AHEAD]
        numbers = dict.fromkeys(row.origin.parent_number for row in following if row.origin)
        parent, self._ahead, size = self._reader, {}, 0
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
