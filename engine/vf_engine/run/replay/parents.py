"""Where each episode of a run gets its recorded replies from, if anywhere."""

from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.records import Derivation, TraceScores
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.replay.deriving import open_parent
from vf_engine.run.replay.recordings import parent_recording, recovery_recording


class ParentRun:
    """The run that a replay, a rescore or a fork was made from. It is only ever read."""

    def __init__(
        self, derivation: Derivation, redactor: Redactor, reader: JournalRun | None
    ) -> None:
        """`reader` is the parent, where it is already open. Raises InputError."""
        self.derivation = derivation
        self.reader = reader or open_parent(Path(derivation.parent))
        self._redactor = redactor
        if self.reader.store.started.id != derivation.parent_id:
            raise InputError(f"{derivation.parent} now holds another run than it was made from")

    def row_of(self, row: Row) -> Row:
        assert row.origin is not None
        return self.reader.store.rows[row.origin.parent_number]

    def prepare(self, row: Row, recorder: EpisodeRecorder) -> EpisodeDetail:
        """Gives the episode its recording, and returns the parent's episode."""
        assert row.origin is not None
        ((_, detail),) = self.reader.details([self.row_of(row)])
        forked_at = row.origin.forked_at
        recorder.recording = parent_recording(detail, self.derivation, forked_at, self._redactor)
        recorder.earlier_scores = [
            TraceScores(trace.agent, trace.outcome.rewards, trace.outcome.metrics)
            for trace in detail.traces.values()
            if trace.outcome and not (trace.is_abandoned or trace.is_direct_call)
        ]
        return detail


class CutOffEpisodes:
    """Those of a resumed run that may go on from their last recorded call."""

    def __init__(self, reader: JournalRun, redactor: Redactor) -> None:
        self._reader = reader
        self._redactor = redactor
        self._played: set[int] = set()

    def prepare(self, row: Row, recorder: EpisodeRecorder) -> None:
        # A re-run that the user asks for later starts afresh.
        if row.plays and row.number not in self._played:
            self._played.add(row.number)
            ((_, detail),) = self._reader.details([self._reader.store.rows[row.number]])
            recorder.recording = recovery_recording(detail, self._redactor)
