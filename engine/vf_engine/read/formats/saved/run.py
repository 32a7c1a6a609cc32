"""A run that another program wrote: its episodes in full, read back from its files."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import IO

import platformdirs

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_text
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved import v1
from vf_engine.read.formats.saved.files import Replaced, blocks
from vf_engine.read.formats.saved.following import FollowedFiles
from vf_engine.read.formats.saved.records import check_nesting, load
from vf_engine.read.formats.saved.results import UNREADABLE, Format, Results, why_unreadable
from vf_engine.read.reader import EpisodeReader, Said, Sieve, run_for
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.rows import Row
from vf_engine.read.store.thread_inference import fold_episode
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked

_NO_LONGER = "This episode is no longer in the run's files."


class SavedRun(FollowedFiles):
    def _holds(self, row: Row) -> bool:
        return row.number < len(self.store.rows) and self.store.rows[row.number] is row

    def _records(
        self, rows: Sequence[Row], *, as_saved: bool = False
    ) -> Iterator[tuple[Row, Format, Json | str]]:
        """With each row's record, or why there is none. `as_saved` keeps what no screen shows."""
        flights = {f.row: f for f in self._live.flights.values()} if self._live else {}
        for index, some in groupby(rows, key=lambda row: row.file):
            with ExitStack() as stack:
                file: IO[bytes] | None = None
                for row in some:
                    if row in flights:
                        yield row, v1, self.redactor.values(flights[row].record)
                        continue
                    if not (self._holds(row) and row.plays):
                        yield row, v1, _NO_LONGER
                        continue
                    results = self._files[index]
                    try:
                        file = file or stack.enter_context(results.file.reopened())
                        file.seek(row.first_byte)
                        line = self.redactor.lines(file.read(row.last_byte - row.first_byte))
                        record = load(line) if as_saved else results.format.parse(line)
                    except Replaced:
                        yield row, v1, _NO_LONGER
                    except (OSError, *UNREADABLE) as error:
                        yield row, v1, f"It can't be opened: {why_unreadable(error)}."
                    else:
                        yield row, results.format, record

    def details(self, rows: Sequence[Row]) -> Iterator[tuple[Row, EpisodeDetail]]:
        for row, format, record in self._records(rows):
            detail = EpisodeDetail(row.number)
            try:
                if isinstance(record, str):
                    detail.problem = record
                else:
                    check_nesting(record)
                    detail = fold_episode(
                        row.number, [*format.events(record, row.number, self._config)]
                    )
            except UNREADABLE as error:
                detail.problem = f"It can't be opened: {why_unreadable(error)}."
            yield row, detail

    def episode(self, row: Row) -> EpisodeReader:
        return _SavedEpisode(self, row)

    def measure(self, seconds: float = math.inf) -> bool:
        return run_for(seconds, self._measuring())

    def _measuring(self) -> Iterator[None]:
        store = self.store
        while rows := store.rows[self._measured : min(len(store.done), self._measured + 64)]:
            self._give_facts([row for row in rows if row.measurements is None])
            self._measured += len(rows)
            self.measured = self._measured / len(store.done)
            yield
        self._give_facts([row for row in store.running.values() if row.measurements is None])

    def _give_facts(self, rows: list[Row]) -> None:
        for row, format, record in self._records(rows):
            sheet = MeasurementSheet()
            with suppress(*UNREADABLE):
                if not isinstance(record, str):
                    for event in format.events(record, 0, self._config, with_messages=False):
                        sheet.apply(event)
            row.measurements = sheet.measurements()

    def messages(self, sieve: Sieve) -> Iterator[Said | None]:
        for results in list(self._files):
            with suppress(OSError, Replaced):
                yield from _file_messages(results, sieve, self.redactor)
        for flight in list(self._live.flights.values()) if self._live else ():
            record = self.redactor.values(flight.record)
            yield from (Said(flight.row, *said) for said in v1.messages(record))

    def tasks(self, rows: Sequence[Row]) -> Iterator[Json | None]:
        for _, format, record in self._records(rows):
            yield None if isinstance(record, str) else format.task_data(record)

    @property
    def notes_file(self) -> Path:
        """Among the user's own data, since nothing is written into another program's run."""
        name = blake2b(bytes(self._layout.folder.resolve()), digest_size=12).hexdigest()
        return platformdirs.user_data_path("vf-tui") / "notes" / f"{name}.notes"

    def fingerprint(self, row: Row) -> str:
        """By content, since a resume that rewrites the file numbers its rollouts anew."""
        ((_, format, record),) = self._records([row])
        if format is v1 and not isinstance(record, str):
            ids = sorted(as_text(trace.get("id")) for trace in v1.traces_of(record))
            if any(ids):
                return ids[-1]
        return row.id + blake2b(jsonio.dumps(record), digest_size=12).hexdigest()

    def raw(self, row: Row) -> object:
        ((_, _, record),) = self._records([row], as_saved=True)
        return record if isinstance(record, str) else _without_secrets(record)

    def settings(self) -> Json:
        return self._config.settings

    def logs(self) -> list[Path]:
        return self._layout.logs() if self._layout.owns_its_folder else []


def _without_secrets(record: Json) -> Json:
    hidden: Json = {key: masked(record[key]) for key in ("agent", "sampling_args") if key in record}
    if type(record.get("traces")) is list:
        hidden["traces"] = [_without_secrets(as_dict(trace)) for trace in record["traces"]]
    return record | hidden


def _file_messages(results: Results, sieve: Sieve, redactor: Redactor) -> Iterator[Said | None]:
    offset = 0
    with results.file.reopened() as file:
        file.seek(0)
        for block in blocks(file):
            if isinstance(block, int):
                offset += block
                continue
            for place in sieve(block):
                if row := results.row_at(offset + place):
                    with suppress(*UNREADABLE):
                        line = redactor.lines(
                            block[row.first_byte - offset : row.last_byte - offset]
                        )
                        for said in results.format.messages(results.format.parse(line)):
                            yield Said(row, *said)
            offset += len(block)
            yield None


class _SavedEpisode(EpisodeReader):
    def __init__(self, run: SavedRun, row: Row) -> None:
        super().__init__(row)
        self._run = run
        self._read: tuple[int, int] | None = None

    @property
    def is_caught_up(self) -> bool:
        return self._read == (self.row.plays, self.row.last_byte)

    def catch_up(self, seconds: float = math.inf) -> None:
        if not self.is_caught_up:
            self._read = self.row.plays, self.row.last_byte
            ((_, self.detail),) = self._run.details([self.row])
