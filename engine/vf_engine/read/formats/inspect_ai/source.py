"""The samples of one log, followed while Inspect writes it.

Rows come first, from the summaries alone. Each sample is then skimmed for what those leave out.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, cast
from zlib import crc32

from vf_engine.coerce import as_dict, as_int, as_text
from vf_engine.errors import InputError
from vf_engine.events.records import ERROR_CHARS
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.read import parallel
from vf_engine.read.disk_cache import file_version
from vf_engine.read.formats.inspect_ai.buffer import Buffer, buffer_of
from vf_engine.read.formats.inspect_ai.headline import headline_note
from vf_engine.read.formats.inspect_ai.large import Summarised, other_samples
from vf_engine.read.formats.inspect_ai.logs import JsonLog, Log, SampleKey, key_of
from vf_engine.read.formats.inspect_ai.samples import Samples, task_of
from vf_engine.read.formats.jsonl.files import Replaced
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, why_unreadable
from vf_engine.read.formats.saved.documents import DocumentSource, Stamp, document, stamp_of
from vf_engine.read.formats.saved.episode_events import show_running, summary_of
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.source import SAVED_CAPABILITIES, SavedRecord
from vf_engine.read.reader import Damage, Sieve
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStatus
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked, secrets_in

_CUT_OFF = re.compile(rb'"stop_reason": ?"(?:max_tokens|model_length)"')
_COMPACTED = re.compile(rb'"event": ?"compaction"')
_REWORDED = re.compile(rb'"error": ?\{|"tool_use"')
"""A tool's error, and a call that the provider ran, are shown in words that the log lacks."""
_IS_RUNNING = "_is_running"
_SIZED_SAMPLES = 100
_FIRST_SAMPLES = 50


class _InFlight(NamedTuple):
    """The locator of a sample in the buffer. A saved one's is its key."""

    key: SampleKey
    version: str


class InspectSource(DocumentSource):
    capabilities = replace(SAVED_CAPABILITIES, has_mixed_task_data=True)

    def __init__(self, path: Path, open_log: type[Log], redactor: Redactor) -> None:
        self._path, self._open_log, self._redactor = path, open_log, redactor
        self._version = file_version(path)
        self._stamp: Stamp | None = None
        self._rows: dict[SampleKey, Row] = {}
        self._checksums: dict[SampleKey, int] = {}
        """Of the summaries that those rows were made from."""
        self._already: set[object] = set()
        self._unskimmed: dict[SampleKey, bool] = {}
        """With whether the summary counted its turns."""
        self._in_flight: dict[SampleKey, EpisodeSummary] = {}
        self._buffer: Buffer | None = None
        self._caveat: str | None = None
        self._log = self._open()
        self._samples = Samples(self._log.header)
        self._is_read = False
        spec = as_dict(self._log.header.get("eval"))
        env, agents = as_text(spec.get("task")), {"agent": self._samples.spec}
        self.started = RunStarted(0, 0.0, "", path.name, env, agents, None, engine="Inspect")
        self.planned = _planned(self._log.header)

    def _open(self) -> Log:
        """Raises InputError."""
        self._stamp = stamp_of(self._path)
        try:
            log = self._open_log(self._path)
        except (OSError, *UNREADABLE) as error:
            raise InputError(f"{self._path} can't be read: {why_unreadable(error)}") from None
        self._redactor.learn(secrets_in([log.header.get("eval"), log.header.get("plan")]))
        return log

    def read(self, intake: Intake) -> Iterator[None]:
        stamp = stamp_of(self._path)
        intake.is_lost = stamp is None
        if stamp and stamp != self._stamp:
            self._take_new_copy()
        if not self._is_read:
            yield from self._read_summaries(intake)
            intake.settle(list(self._in_flight.values()))
            yield from self._skim(intake)
            self._is_read = True
            note = headline_note(self._log.header, self._samples.scorer, intake.store.totals)
            intake.store.caveat = "; ".join(filter(None, (self._caveat, note))) or None
        intake.store.stated = yield from self._status(intake)

    def _take_new_copy(self) -> None:
        """Inspect writes the whole file anew each time, and not always at one stroke."""
        try:
            log = self._open()
        except InputError:
            return
        if _identity(log.header) != _identity(self._log.header):
            raise Replaced
        if not log.damage:
            self._log, self._is_read = log, False

    def _read_summaries(self, intake: Intake) -> Iterator[None]:
        log, damage = self._log, intake.damage
        damage[:] = [Damage(self._path, 0, log.damage)] if log.damage else []
        try:
            if isinstance(log, JsonLog) and not self._rows:
                yield from self._read_large(intake, log)
            for data in log.summaries(self._already):
                self._add_listed(intake, data)
                yield
        except (OSError, *UNREADABLE) as error:
            damage.append(Damage(self._path, 0, why_unreadable(error)))
        for key in log.keys():  # noqa: SIM118
            if key not in self._rows:
                self._add_whole(intake, key)
                yield

    def _read_large(self, intake: Intake, log: JsonLog) -> Iterator[None]:
        """Its first samples are read here, since they decide which score is the reward."""
        if log.size < parallel.WORTH_BYTES:
            return
        for place in log.unread:
            self._add_listed(intake, log.found(place))
            yield
            if self._samples.scorer and len(self._rows) >= _FIRST_SAMPLES:
                break
        else:
            return
        for some in other_samples(self._path, log, self._samples, self._redactor, self.version):
            for place, known in some:
                if known:
                    log.places[known.key] = place
                    self._take(intake, known)
                else:
                    self._add_listed(intake, log.found(place))
                    yield
            yield

    def _add_listed(self, intake: Intake, data: bytes) -> None:
        try:
            self._add(intake, data, is_whole=not self._log.has_summaries)
        except UNREADABLE as error:
            intake.damage.append(Damage(self._path, 0, f"a sample: {why_unreadable(error)}"))

    def _add(self, intake: Intake, data: bytes, *, is_whole: bool) -> None:
        sample = document(data, self._redactor)
        key, checksum = key_of(sample), crc32(data)
        if self._checksums.get(key) == checksum:
            return
        summary = self._samples.summary(sample, is_whole=is_whole)
        if not is_whole:
            has_turns = as_int(sample.get("turn_count")) is not None
            self._unskimmed[key] = has_turns and summary.row.seconds is not None
        self._take(intake, Summarised(key, checksum, summary))

    def _take(self, intake: Intake, sample: Summarised) -> None:
        key, summary = sample.key, sample.summary
        self._checksums[key] = sample.checksum
        row, self._caveat = summary.row, summary.caveat or self._caveat
        row.locator = key
        if known := self._rows.get(key):
            intake.replace(known, row)
            return
        intake.store.clear_running()
        if flown := self._in_flight.pop(key, None):
            flown.row.overwrite(row)
            summary.row = flown.row
        self._rows[key] = intake.add(summary)

    def _add_whole(self, intake: Intake, key: SampleKey) -> None:
        try:
            checksum = self._checksums.pop(key, None)
            self._add(intake, self._log.sample(key), is_whole=True)
            self._checksums[key] = checksum or 0
        except (OSError, *UNREADABLE) as error:
            self._note_damage(intake, key, error)

    def _note_damage(self, intake: Intake, key: SampleKey, error: Exception) -> None:
        why = f"sample {key[0]}, epoch {key[1]}: {why_unreadable(error)}"
        intake.damage.append(Damage(self._path, 0, why))

    def _skim(self, intake: Intake) -> Iterator[None]:
        """A summary tells of no compaction, nor of a reply that was cut off. An old one doesn't
        count turns."""
        for key, has_turns in list(self._unskimmed.items()):
            try:
                data = self._log.sample(key)
                if not has_turns or _CUT_OFF.search(data) or _COMPACTED.search(data):
                    self._add_whole(intake, key)
            except (OSError, *UNREADABLE) as error:
                self._note_damage(intake, key, error)
            yield
        self._unskimmed.clear()

    def _status(self, intake: Intake) -> Generator[None, None, tuple[RunStatus, str | None] | None]:
        header = self._log.header
        status = header.get("status", "started")
        self._buffer = buffer = buffer_of(self._path) if status == "started" else None
        is_alive = buffer is not None and buffer.has_writer
        unsaved: dict[SampleKey, str] = {}
        try:
            versions = buffer.versions() if buffer else {}
            unsaved = {key: version for key, version in versions.items() if key not in self._rows}
        except OSError:
            if is_alive:
                return "running", None
        yield from self._follow(intake, unsaved if is_alive else {})
        if status == "success":
            return "finished", None
        if status != "started":
            cause = self._redactor.error(as_text(as_dict(header.get("error")).get("message")))
            return "interrupted", cause[:ERROR_CHARS] or f"its status is {status}"
        if buffer is None or is_alive:
            return ("running", None) if is_alive else None
        held = f"; `inspect log recover` can add {len(unsaved):,} more from its buffer"
        return "interrupted", f"its process died{held if unsaved else ''}"

    def _follow(self, intake: Intake, unsaved: dict[SampleKey, str]) -> Iterator[None]:
        """Show the samples in flight. They count only once they are in the log."""
        before = {key: flown.row.locator for key, flown in self._in_flight.items()}
        if before == {key: (key, version) for key, version in unsaved.items()}:
            return
        flying = {key: flown for key, flown in self._in_flight.items() if key in unsaved}
        for key, version in unsaved.items():
            if before.get(key) != (key, version):
                with suppress(OSError, *UNREADABLE):
                    episode = self.episode(self._buffered(key))
                    row = flying.setdefault(key, summary_of(episode)).row
                    show_running(row, episode)
                    row.locator = _InFlight(key, version)
                yield
        self._in_flight = flying
        intake.settle(list(flying.values()))

    def _buffered(self, key: SampleKey) -> Json:
        if self._buffer is None:
            raise ValueError("it was never saved")
        sample: Json = self._redactor.values(self._buffer.sample(key))
        return sample | {_IS_RUNNING: True}

    def load(self, row: Row) -> Json:
        if isinstance(row.locator, _InFlight):
            return self._buffered(row.locator.key)
        return document(self._log.sample(_key(row)), self._redactor)

    def episode(self, record: Json) -> SavedEpisode:
        return self._samples.episode(record, is_running=_IS_RUNNING in record)

    def task_data(self, row: Row, record: Json) -> Json:
        return task_of(record)

    def saved_id(self, row: Row, record: Json) -> str | None:
        return f"{_identity(self._log.header)} {record.get('id')} {record.get('epoch')}"

    def sifted(self, rows: Sequence[Row], sieve: Sieve) -> Iterator[SavedRecord | None]:
        for row in rows:
            is_wanted = True
            with suppress(OSError, *UNREADABLE):
                if row.plays:
                    data = self._log.sample(_key(row))
                    is_wanted = sieve.keeps(data) or _REWORDED.search(data) is not None
            yield from self.records([row]) if is_wanted else [None]

    @property
    def shared_bytes(self) -> int:
        some = list(islice(self._rows, _SIZED_SAMPLES))
        return sum(map(self._log.size_of, some)) * len(self._rows) // max(1, len(some))

    def version(self) -> str | None:
        return self._version if self._version == file_version(self._path) else None

    def stored_bytes(self, row: Row) -> int:
        return self._log.size_of(_key(row)) if row.plays else 0

    def settings(self) -> Json:
        settings: Json = self._redactor.values(masked(self._log.header))
        return settings


def _key(row: Row) -> SampleKey:
    return cast(SampleKey, row.locator)


def _identity(header: Json) -> str:
    spec = as_dict(header.get("eval"))
    return as_text(spec.get("eval_id") or [spec.get("run_id"), spec.get("task_id")])


def _planned(header: Json) -> int | None:
    spec = as_dict(header.get("eval"))
    ids, epochs = (
        as_dict(spec.get("dataset")).get("sample_ids"),
        as_dict(spec.get("config")).get("epochs"),
    )
    planned = len(ids) * (as_int(epochs) or 1) if type(ids) is list else None
    return as_int(as_dict(header.get("results")).get("total_samples")) or planned
