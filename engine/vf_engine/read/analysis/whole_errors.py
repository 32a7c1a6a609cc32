"""A row has only the start of its error, and the cause often comes later."""

from vf_engine.events.records import ERROR_CHARS
from vf_engine.read.analysis.results import Steps
from vf_engine.read.reader import RunReader
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row

_MOST_BYTES = 2 << 20
"""A saved record is parsed in one go, so a longer one would hold up a screen."""
_STEP_SECONDS = 0.004


def whole_error(row: Row, detail: EpisodeDetail) -> str | None:
    errors = (str(trace.error) for trace in reversed(detail.traces.values()) if trace.error)
    return next((error for error in errors if row.error and error.startswith(row.error)), None)


def read_error(reader: RunReader, row: Row) -> Steps[str]:
    """In full, if that is quick to read. Raises OSError."""
    start = row.error or "?"
    if len(start) < ERROR_CHARS or reader.stored_bytes(row) > _MOST_BYTES:
        return start
    episode = reader.episode(row)
    while not episode.is_caught_up:
        episode.catch_up(_STEP_SECONDS)
        yield
    return whole_error(row, episode.detail) or start
