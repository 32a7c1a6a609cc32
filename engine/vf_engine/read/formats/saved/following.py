"""Keeping a store up with files that another program wrote, or is writing."""

import dataclasses
import math
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.read.formats.saved import v0, v1
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.files import Replaced
from vf_engine.read.formats.saved.layout import Layout, Part, folder_layout, names_in
from vf_engine.read.formats.saved.live import LiveRollouts
from vf_engine.read.formats.saved.results import UNREADABLE, Results, why_unreadable
from vf_engine.read.formats.saved.shipping import Shipping
from vf_engine.read.formats.saved.sniffing import sniff
from vf_engine.read.formats.saved.store import SavedStore, overwrite
from vf_engine.read.formats.saved.stream_index import INDEX, listed_episodes
from vf_engine.read.formats.saved.summary import Summary
from vf_engine.read.formats.saved.v0_ids import REGROUPED
from vf_engine.read.reader import Damage, RunReader, run_for
from vf_engine.read.store.rows import Row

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
        self._begin(layout)
        super().__init__(layout.path, SavedStore(self._started, self._config.planned))
        self.redactor.learn(self._secrets)
        self._poll: Iterator[None] | None = None
        self._next_poll = 0.0
        self._grew_at = -math.inf

    def _begin(self, layout: Layout) -> None:
        """With nothing read. Raises InputError."""
        found = sniff(layout.file) if layout.file else None
        self._layout = layout
        self._config = SavedConfig(layout.folder if layout.owns_its_folder else None)
        self._is_delta = found is not None and found[0] == "delta"
        live = layout.path if self._is_delta else layout.stream and layout.stream / "live"
        self._live = LiveRollouts(live) if live else None
        self._shipping = Shipping(layout)
        self._files: list[Results] = []
        self._is_gone = False
        self._measured = 0
        self._secrets: list[str] = []
        self._started = self._start()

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
                self._secrets += v1.agent_secrets(record)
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
        try:
            if layout := self._redone():
                self._start_again(layout)
            try:
                yield from self._read_files()
            except Replaced:
                self._start_again(self._layout)
                yield from self._read_what_is_new()
        except InputError as error:
            self._is_gone, self.store.last_words = True, str(error)

    def _redone(self) -> Layout | None:
        """Where the run is now, if it was deleted and another has taken its place."""
        old = self._layout
        if self._files and not self._is_gone:
            return None
        if old.path == old.file:
            return old if self._is_gone and old.path.exists() else None
        new = folder_layout(old.path, names_in(old.path))
        return new if self._is_gone or new != old else None

    def _start_again(self, layout: Layout) -> None:
        """Raises InputError."""
        self.store.clear()
        self.damage.clear()
        self.restarts += 1
        self._files, self.is_caught_up = [], False
        self._begin(layout)
        self.redactor.learn(self._secrets)
        self.note_growth()

    def _read_files(self) -> Iterator[None]:
        store, stream = self.store, self._layout.stream
        if (config := self._config.latest()) is not self._config or not self._has_first_record:
            self._config = config
            self._started = self._start()
            self.redactor.learn(self._secrets)
        store.describe(self._started, config.planned)
        # Before the stream is read, so that a run that is writing can't seem to lack any.
        listed = listed_episodes(stream) if stream else 0
        known = {results.file.path: index for index, results in enumerate(self._files)}
        order = []
        for part in () if self._is_delta else self._layout.parts():
            if part.path not in known:
                known[part.path] = len(self._files)
                self._files.append(Results(part))
            order.append(known[part.path])
            yield
        if len(order) < len(known):
            # A trainer that resumes from a checkpoint removes its later steps.
            raise Replaced
        has_grown = is_out_of_order = False
        unread: list[Damage] = []
        for index in order:
            results = self._files[index]
            count = len(results.rows)
            is_out_of_order |= has_grown and count > 0
            yield from self._read(index, unread)
            has_grown |= len(results.rows) > count
        if is_out_of_order:
            store.renumber(row for index in order for row in self._files[index].rows)
        if has_grown and self.is_caught_up:
            self.note_growth()
        has_flown = self._live is not None and self._live.catch_up(self._shipping.landed)
        if has_grown or has_flown:
            self._show_flights()
        moves: list[tuple[Row, int]] = []
        yield from self._shipping.read(moves)
        store.move_to_steps(moves)
        store.describe(self._started, config.planned)
        self._report_damage(unread, listed)

    def _read(self, index: int, unread: list[Damage]) -> Iterator[None]:
        """A file that can't be read to its end is added to `unread`, and tried again later."""
        results = self._files[index]
        try:
            for summaries in results.new_rows(self.redactor):
                if summaries:
                    self._note_what_is_recorded(results, summaries)
                    self.store.lift()
                    for summary in summaries:
                        self._land(summary, index)
                    self.store.order_version += 1
                    if self._live and self._live.flights:
                        self._show_flights()
                yield
        except FileNotFoundError:
            # A chunk that was sealed just now is read at the next poll.
            self._is_gone = self._layout.file is not None
        except (OSError, InputError) as error:
            place = results.file
            why = str(error).removeprefix(f"{place.current} ")
            why = why_unreadable(error) if isinstance(error, OSError) else f"it {why}"
            unread.append(Damage(place.current, place.lines + 1, why))

    def _note_what_is_recorded(self, results: Results, summaries: list[Summary]) -> None:
        store = self.store
        if results.format is v0 and not store.done:
            store.capabilities = dataclasses.replace(
                store.capabilities,
                records_retries=False,
                records_compactions=False,
                records_truncation=False,
                records_stops=False,
                records_turns=False,
            )
            store.caveat = REGROUPED if results.period else None
        if results.format is v1:
            store.capabilities = dataclasses.replace(
                store.capabilities,
                records_retries=True,
                records_compactions=True,
                records_turns=True,
            )
        if any(summary.records_stops for summary in summaries):
            store.capabilities = dataclasses.replace(
                store.capabilities, records_truncation=True, records_stops=True
            )
        if any(summary.row.tally.turns for summary in summaries):
            store.capabilities = dataclasses.replace(store.capabilities, records_turns=True)

    def _land(self, summary: Summary, index: int) -> None:
        results, first_byte = self._files[index], summary.row.first_byte
        summary.row.file = index
        if self._live and (flown := self._live.land(summary.trace_ids)):
            overwrite(flown, summary.row)
            summary.row = flown
        row = self.store.land(summary, results.part)
        results.add(row, first_byte)
        self._shipping.note(summary, row)
        if row.number < self._measured:
            # It was played again, and so is measured again.
            self._measured = row.number

    def _show_flights(self) -> None:
        self.store.fly(self._live.summaries() if self._live else [], Part(self.path))

    def _report_damage(self, unread: list[Damage], listed: int) -> None:
        store, stream = self.store, self._layout.stream
        damage = [each for results in self._files for each in results.damage] + unread
        if stream and not damage and (read := len(store.done)) < listed:
            why = f"it lists {listed:,} episodes, and the stream holds only {read:,}"
            damage.append(Damage(stream / INDEX, read + 1, why))
        self.damage = damage + self._shipping.damage
        store.last_words = None
        if self._is_gone or not self.path.exists():
            store.last_words = f"{(self._layout.file or self.path).name} is gone"
            self._grew_at = -math.inf
        elif damage and not store.rows:
            store.last_words = f"{damage[0].file}: {damage[0].why}"
