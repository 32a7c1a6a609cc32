"""The trials of a large job: on every core, or from the cache."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vf_engine.events.records import AgentSpec
from vf_engine.read.disk_cache import CacheEntry, file_version, prune
from vf_engine.read.formats.harbor import trials
from vf_engine.read.formats.harbor.files import JobFiles, agent_files
from vf_engine.read.formats.harbor.layout import RESULT, TRAJECTORY
from vf_engine.read.formats.jsonl.parsing import UNREADABLE
from vf_engine.read.formats.saved.documents import Stamp, stamp_of
from vf_engine.read.formats.saved.episode_events import summary_of
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.summarising import summarised
from vf_engine.read.packing import Packer
from vf_engine.redaction.redactor import Redactor

_TRIAL_BYTES = 32 << 10
"""Opening a trial's files takes as long as parsing this much."""
_SIZED_TRIALS = 20


class Ended(NamedTuple):
    stamp: Stamp
    """Of its result, before that was read."""
    summary: EpisodeSummary


def trajectory_bytes(trial: Path) -> int:
    stamp = stamp_of(trial / "agent" / TRAJECTORY)
    return stamp[1] if stamp else 0


def job_bytes(folders: Sequence[Path]) -> int:
    """About how much there is to read, going by a few trials."""
    some = [_TRIAL_BYTES + trajectory_bytes(each) for each in islice(folders, _SIZED_TRIALS)]
    return sum(some) * len(folders) // max(1, len(some))


def ended_trials(
    job: Path, folders: Sequence[Path], redactor: Redactor
) -> Iterator[list[Ended | None]]:
    """One for each folder, some at a time. None for a trial that the caller must read itself."""
    packer: Packer[list[Ended | None]] = Packer(list[Ended | None])
    entry = None
    if version := (yield from _version(folders)):
        entry = CacheEntry(job, "trials", version + redactor.digest.hex(), packer, redactor)
        if cached := entry.load():
            yield from cached
            return
    yield from summarised(folders, _Summariser(job, redactor).ended, packer, entry)
    if entry and version == (yield from _version(folders)):
        entry.save()
        prune()


def _version(folders: Sequence[Path]) -> Generator[list[Ended | None], None, str | None]:
    """None unless every trial has ended, and is at rest."""
    versions = []
    for folder in folders:
        for path in (folder / RESULT, *_json_files(folder)):
            if (version := file_version(path)) is None:
                return None
            versions.append(f"{path} {version}")
        yield []
    return "\n".join(versions)


def _json_files(trial: Path) -> list[Path]:
    return sorted(path for path in agent_files(trial) if path.suffix == ".json")


class _Summariser:
    def __init__(self, job: Path, redactor: Redactor) -> None:
        self._files, self._redactor = JobFiles(job, redactor), redactor
        self._agents: list[AgentSpec] = []

    def ended(self, folder: Path) -> Ended | None:
        """The caller must meet each new agent and secret itself. Nor may the cache hold an error,
        or what came from a file that its version doesn't stand for."""
        stamp, secrets = stamp_of(folder / RESULT), self._redactor.digest
        if stamp is None:
            return None
        with suppress(OSError, *UNREADABLE):
            record, links = self._files.record_and_links(folder)
            summary = summary_of(trials.episode_of(record))
            if (agent := trials.agent_spec(record["result"])) not in self._agents:
                self._agents.append(agent)
            elif secrets == self._redactor.digest and not summary.row.error:
                return Ended(stamp, summary) if {*links} <= {*_json_files(folder)} else None
        return None
