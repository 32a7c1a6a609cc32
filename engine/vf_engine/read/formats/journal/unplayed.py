"""Telling what a launch that went no further left behind from a run with something to lose."""

from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import decode_event
from vf_engine.events.types import FORMAT_VERSION, EpisodeEvent, RunStarted
from vf_engine.read.store.thread_inference import DAMAGE

_LINE_START = b'{"event":"'


def is_unplayed(folder: RunFolder) -> bool:
    """Whether the journal is one of ours in which no episode began. In doubt, it is not."""
    try:
        if folder.traces.exists() and folder.traces.stat().st_size:
            return False
        with folder.journal.open("rb") as journal:
            return all(map(_precedes_episodes, journal))
    except (OSError, *DAMAGE):
        return False


def has_no_start(folder: RunFolder) -> bool:
    """Whether its launch ended before even the journal's first line was saved."""
    try:
        if not folder.journal.exists():
            return not any(folder.path.iterdir())
        with folder.journal.open("rb") as journal:
            first = journal.readline()
        return is_unplayed(folder) and not (
            first.endswith(b"\n") and isinstance(decode_event(first), RunStarted)
        )
    except OSError:
        return False


def _precedes_episodes(line: bytes) -> bool:
    if not line.endswith(b"\n"):
        return _LINE_START.startswith(line[: len(_LINE_START)])
    event = decode_event(line)
    if isinstance(event, RunStarted):
        return event.format <= FORMAT_VERSION
    return not isinstance(event, EpisodeEvent)
