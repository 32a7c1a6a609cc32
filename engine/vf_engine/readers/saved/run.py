"""Keeping a store up with a run that another program wrote, or is writing."""

import math
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import IO

import platformdirs
from msgspec.structs import replace

from vf_engine import jsonio
from vf_engine.config.hiding import masked
from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.jsonio import Json
from vf_engine.loose import table, text
from vf_engine.readers.base import EpisodeReader, RunReader, Said, Sieve, run_for
from vf_engine.readers.saved import v0, v1
from vf_engine.readers.saved.config import SavedConfig
from vf_engine.readers.saved.files import Replaced, blocks, opened
from vf_engine.readers.saved.layout import Layout, Part
from vf_engine.readers.saved.live import LiveRollouts
from vf_engine.readers.saved.records import check_nesting, load
from vf_engine.readers.saved.results import UNREADABLE, Format, Results, why_unreadable
from vf_engine.readers.saved.sniffing import sniff
from vf_engine.readers.saved.store import SavedStore
from vf_engine.readers.saved.summary import Summary
from vf_engine.store.episode import EpisodeDetail
from vf_engine.store.facts import FactSheet
from vf_engine.store.rows import Row
from vf_engine.store.weaving import fold_episode

QUIET_SECONDS = 600
"""A run that has written nothing for this long is no longer taken to be running."""
_POLLING_SHARE = 0.005
"""Of a core. A run of thousands of files is looked at less often."""
_LONGEST_POLL_SECONDS = 5.0
_FREE_POLL_SECONDS = 0.002


class SavedRun(RunReader):
    store: SavedStore

    def __init__(self, layout: Layout) -> None:
        """Raises InputError."""
        self._layout = layout
        self._config = SavedConfig(layout.folder if layout.owns_its_folder else None)
        found = sniff(layout.file) if layout.file else None
        self._is_delta = found is not None and found[0] == "delta"
        live = layout.path if self._is_delta else layout.stream and layout.stream / "live"
        self._live = LiveRollouts(live) if live else None
        super().__init__(layout.path, SavedStore(self._start(), self._config.planned))
        self._files: list[Results] = []
        self._poll: Iterator[None] | None = None
        self._next_poll = 0.0
        self._grew_at = -math.inf
        self._has_loaded = False
        self._measured = 0

    def _start(self) -> ev.RunStarted:
        layout, config = self._layout, self._config
        parent = layout.folder.absolute().parent.name
        env = config.env or (parent.partition("--")[0] if "--" in parent else "")
        started = ev.RunStarted(0, 0.0, "", layout.name, env, {"agent": config.run_spec()}, None)
        first = None if self._is_delta else next(layout.parts(), None)
        with suppress(InputError, *UNREADABLE):
            if first and (line := (results := Results(first)).identify()):
                started.engine = results.format.NAME
                started.env = env or results.summarise(line).env or ""
                events = results.format.events(results.format.parse(line), 0, config)
                traces = [event for event in events if isinstance(event, ev.TraceStarted)]
                started.agents = {t.agent: t.spec for t in traces if t.spec} or started.agents
        started.env = started.env or layout.folder.absolute().name
        started.engine = started.engine or "verifiers"
        return (
            started if layout.file and not self._is_delta else replace(started, engine="prime-rl")
        )

    def catch_up(self, seconds: float = math.inf) -> bool:
        store, began = self.store, time.monotonic()
        before = store.order_version, store.status, self.is_caught_up, len(self.damage)
        if self._poll is None and (began >= self._next_poll or seconds == math.inf):
            self._poll = self._read_what_is_new()
        if self._poll is not None and run_for(seconds, self._poll):
            self._poll, self._has_loaded = None, True
            cost = time.monotonic() - began
            wait = min(_LONGEST_POLL_SECONDS, cost / _POLLING_SHARE) * (cost > _FREE_POLL_SECONDS)
            self._next_poll = time.monotonic() + (min(wait, 0.5) if store.is_live else wait)
        self.is_caught_up = self._has_loaded
        in_flight = self._live is not None and time.time() - self._live.touched < QUIET_SECONDS
        store.is_growing = in_flight or time.monotonic() - self._grew_at < QUIET_SECONDS
        return before != (store.order_version, store.status, self.is_caught_up, len(self.damage))

    def note_growth(self) -> None:
        self._grew_at = time.monotonic()

    def _read_what_is_new(self) -> Iterator[None]:
        store, landed = self.store, len(self.store.done)
        try:
            known = {results.file.path for results in self._files}
            for part in () if self._is_delta else self._layout.parts():
                self._files += [] if part.path in known else [Results(part)]
                yield
            for index, results in enumerate(self._files):
                yield from self._read(index, results)
        except Replaced:
            store.clear()
            self.damage.clear()
            self._files, self._measured, self._has_loaded = [], 0, False
            self.note_growth()
            yield from self._read_what_is_new()
            return
        if self._has_loaded and len(store.done) > landed:
            self.note_growth()
        if self._live and self._live.catch_up():
            self._show_flights()
        if envs := dict.fromkeys(cohort.env for cohort in store.cohorts):
            store.started.env = ", ".join(envs)

    def _read(self, index: int, results: Results) -> Iterator[None]:
        store = self.store
        try:
            for summaries in results.new_rows(self.damage):
                if summaries:
                    if results.format is v0 and not store.done:
                        store.unrecorded |= {"retries", "compactions", "truncation", "stops"}
                    if results.format is v1:
                        store.unrecorded -= {"retries", "compactions"}
                    store.lift()
                    for summary in summaries:
                        self._land(summary, index, results)
                    if any(summary.records_stops for summary in summaries):
                        store.unrecorded -= {"truncation", "stops"}
                    self._show_flights()
                yield
        except FileNotFoundError:
            if self._layout.file is None and not results.file.current.exists():
                # A trainer that resumes from a checkpoint removes its later steps.
                raise Replaced from None
            if self._layout.file:
                store.last_words = f"{results.file.path.name} is gone"
        except OSError as error:
            store.last_words = f"can't read {results.file.current}: {error.strerror or error}"
        except InputError as error:
            store.last_words = str(error)

    def _land(self, summary: Summary, index: int, results: Results) -> None:
        summary.row.file = index
        if self._live and (flown := self._live.land(summary.trace_ids)):
            for name in Row.__struct_fields__:
                setattr(flown, name, getattr(summary.row, name))
            summary.row = flown
        results.rows.append(self.store.land(summary, results.part))

    def _show_flights(self) -> None:
        self.store.order_version += 1
        if self._live:
            self.store.lift()
            flights = self._live.flights.values()
            self.store.fly([flight.summary() for flight in flights], Part(self.path))

    def _holds(self, row: Row) -> bool:
        return row.number < len(self.store.rows) and self.store.rows[row.number] is row

    def _records(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Format, Json | str]]:
        """With each row's record, or why there is none."""
        flights = {f.row: f for f in self._live.flights.values()} if self._live else {}
        for index, some in groupby(rows, key=lambda row: row.file):
            with ExitStack() as stack:
                file: IO[bytes] | None = None
                for row in some:
                    if row in flights:
                        yield row, v1, flights[row].record
                        continue
                    if not (self._holds(row) and row.plays):
                        yield row, v1, "This episode is no longer in the run's files."
                        continue
                    results = self._files[index]
                    try:
                        file = file or stack.enter_context(opened(results.file.current))
                        file.seek(row.first_byte)
                        record = results.format.parse(file.read(row.last_byte - row.first_byte))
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
            self._give_facts(rows)
            self._measured += len(rows)
            self.measured = self._measured / len(store.done)
            yield
        self._give_facts([row for row in store.running.values() if row.facts is None])

    def _give_facts(self, rows: list[Row]) -> None:
        for row, format, record in self._records(rows):
            sheet = FactSheet()
            with suppress(*UNREADABLE):
                if not isinstance(record, str):
                    for event in format.events(record, 0, self._config, with_messages=False):
                        sheet.apply(event)
            row.facts = sheet.facts()

    def messages(self, sieve: Sieve) -> Iterator[Said | None]:
        for results in list(self._files):
            with suppress(OSError):
                yield from _file_messages(results, sieve)
        for flight in list(self._live.flights.values()) if self._live else ():
            yield from (Said(flight.row, *said) for said in v1.messages(flight.record))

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
            ids = sorted(text(trace.get("id")) for trace in v1.traces_of(record))
            if any(ids):
                return ids[-1]
        return row.id + blake2b(jsonio.dumps(record), digest_size=12).hexdigest()

    def raw(self, row: Row) -> object:
        ((_, _, record),) = self._records([row])
        if isinstance(record, str) or not row.plays:
            return record if isinstance(record, str) else _without_secrets(record)
        with opened(self._files[row.file].file.current) as file:
            file.seek(row.first_byte)
            return _without_secrets(load(file.read(row.last_byte - row.first_byte)))

    def settings(self) -> Json:
        return self._config.settings

    def logs(self) -> list[Path]:
        return self._layout.logs() if self._layout.owns_its_folder else []


def _without_secrets(record: Json) -> Json:
    hidden: Json = {key: masked(record[key]) for key in ("agent", "sampling_args") if key in record}
    if type(record.get("traces")) is list:
        hidden["traces"] = [_without_secrets(table(trace)) for trace in record["traces"]]
    return record | hidden


def _file_messages(results: Results, sieve: Sieve) -> Iterator[Said | None]:
    rows, offset = results.rows, 0
    with opened(results.file.current) as file:
        for block in blocks(file):
            if isinstance(block, int):
                offset += block
                continue
            for place in sieve(block):
                found = bisect_right(rows, offset + place, key=lambda row: row.first_byte)
                if found and offset + place < (row := rows[found - 1]).last_byte:
                    with suppress(*UNREADABLE):
                        line = block[row.first_byte - offset : row.last_byte - offset]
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
