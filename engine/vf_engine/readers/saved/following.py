"""Keeping a store up with files that another program wrote, or is writing."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from vf_engine.config.hiding import secrets_in
from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.readers.base import RunReader, run_for
from vf_engine.readers.saved import v0, v1
from vf_engine.readers.saved.config import SavedConfig
from vf_engine.readers.saved.files import Replaced
from vf_engine.readers.saved.layout import Layout, Part
from vf_engine.readers.saved.live import LiveRollouts
from vf_engine.readers.saved.results import UNREADABLE, Results
from vf_engine.readers.saved.sniffing import sniff
from vf_engine.readers.saved.store import SavedStore
from vf_engine.readers.saved.summary import Summary
from vf_engine.readers.saved.v0_ids import REGROUPED
from vf_engine.store.rows import Row

QUIET_SECONDS = 600
"""A run that has written nothing for this long is no longer taken to be running."""
_POLLING_SHARE = 0.005
"""Of a core. A run of thousands of files is looked at less often."""
_LONGEST_POLL_SECONDS = 5.0
_FREE_POLL_SECONDS = 0.002


class FollowedFiles(RunReader):
    store: SavedStore

    def __init__(self, layout: Layout) -> None:
        """Raises InputError."""
        self._layout = layout
        self._config = SavedConfig(layout.folder if layout.owns_its_folder else None)
        found = sniff(layout.file) if layout.file else None
        self._is_delta = found is not None and found[0] == "delta"
        live = layout.path if self._is_delta else layout.stream and layout.stream / "live"
        self._live = LiveRollouts(live) if live else None
        self._secrets: list[str] = []
        super().__init__(layout.path, SavedStore(self._start(), self._config.planned))
        self.scrubber.learn(self._secrets)
        self._files: list[Results] = []
        self._poll: Iterator[None] | None = None
        self._next_poll = 0.0
        self._grew_at = -math.inf
        self._measured = 0

    def _start(self) -> ev.RunStarted:
        layout, config = self._layout, self._config
        parent = layout.folder.absolute().parent.name
        env = config.env or (parent.partition("--")[0] if "--" in parent else "")
        started = ev.RunStarted(0, 0.0, "", layout.name, env, {"agent": config.run_spec()}, None)
        self._secrets, self._has_first_record = [*config.secrets], False
        first = None if self._is_delta else next(layout.parts(), None)
        with suppress(InputError, OSError, *UNREADABLE):
            if first and (line := (results := Results(first)).identify()):
                started.engine = results.format.NAME
                started.env = env or results.summarise(line).env or ""
                record, self._has_first_record = results.format.parse(line), True
                for trace in v1.traces_of(record):
                    self._secrets += secrets_in(trace.get("agent"))
                events = results.format.events(record, 0, config)
                traces = [event for event in events if isinstance(event, ev.TraceStarted)]
                started.agents = {t.agent: t.spec for t in traces if t.spec} or started.agents
        named = layout.folder.absolute() if layout.owns_its_folder else layout.path
        started.env = started.env or named.name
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
            self._poll, self.is_caught_up = None, True
            cost = time.monotonic() - began
            wait = min(_LONGEST_POLL_SECONDS, cost / _POLLING_SHARE) * (cost > _FREE_POLL_SECONDS)
            self._next_poll = time.monotonic() + (min(wait, 0.5) if store.is_live else wait)
        in_flight = self._live is not None and time.time() - self._live.touched < QUIET_SECONDS
        store.is_growing = in_flight or time.monotonic() - self._grew_at < QUIET_SECONDS
        return before != (store.order_version, store.status, self.is_caught_up, len(self.damage))

    def note_growth(self) -> None:
        self._grew_at = time.monotonic()

    def _read_what_is_new(self) -> Iterator[None]:
        store, landed = self.store, len(self.store.done)
        if (config := self._config.latest()) is not self._config or not self._has_first_record:
            self._config = config
            store.describe(self._start(), config.planned)
            self.scrubber.learn(self._secrets)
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
            self._files, self._measured, self.is_caught_up = [], 0, False
            self.note_growth()
            yield from self._read_what_is_new()
            return
        if self.is_caught_up and len(store.done) > landed:
            self.note_growth()
        if self._live and self._live.catch_up():
            self._show_flights()
        if envs := dict.fromkeys(cohort.env for cohort in store.cohorts):
            store.started.env = ", ".join(envs)

    def _read(self, index: int, results: Results) -> Iterator[None]:
        store = self.store
        try:
            for summaries in results.new_rows(self.damage, self.scrubber):
                if summaries:
                    if results.format is v0 and not store.done:
                        store.unrecorded |= {
                            "retries",
                            "compactions",
                            "truncation",
                            "stops",
                            "turns",
                        }
                        store.caveat = REGROUPED if results.period else None
                    if results.format is v1:
                        store.unrecorded -= {"retries", "compactions", "turns"}
                    store.lift()
                    for summary in summaries:
                        self._land(summary, index, results)
                    if any(summary.records_stops for summary in summaries):
                        store.unrecorded -= {"truncation", "stops"}
                    if any(summary.row.tally.turns for summary in summaries):
                        store.unrecorded.discard("turns")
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
