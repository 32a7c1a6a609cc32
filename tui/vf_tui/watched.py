"""The run that the screens are looking at."""

import time
from collections.abc import Callable

from vf_engine.read.analysis.content.cache import Contents
from vf_engine.read.analysis.labels import Labels
from vf_engine.read.analysis.notes import Notes
from vf_engine.read.analysis.scope import Needs, Scope
from vf_engine.read.reader import EpisodeReader, RunReader
from vf_engine.read.store.activity import Activity
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.launching.watching import ReplayWatch
from vf_tui.passes import Vigil, WantedReadings
from vf_tui.preferences import remember, remembered
from vf_tui.render.activity import waiting_for_a_person
from vf_tui.selection import Selection

SLICE_SECONDS = 0.02
"""How long reading may hold up the screen. What is left is done at the next beat."""


class Watched:
    def __init__(
        self,
        reader: RunReader,
        clock: Callable[[], float] = time.time,
        replays: ReplayWatch | None = None,
    ) -> None:
        self.reader = reader
        self.replays = replays
        """What replays into the run's folder at each save of the env's source."""
        self.on_ctrl_c: Callable[[], None] | None = None
        """Passes it on, in the monitor that began a tap."""
        self.clock = clock
        self._begin_run()
        self.selection = Selection()
        self.selection.columns = remembered(self._columns_key)
        self.told: str | None = None
        """The last reason for a stop or a pause that the user was alerted to."""
        self.wants_measurements = False
        """Measuring is a second pass over the run, made only once something needs it."""
        self.has_measurements = False
        self._is_measuring = False
        self._episode: EpisodeReader | None = None
        self._has_loaded = False
        self._restarts = reader.restarts

    def _begin_run(self) -> None:
        self.notes = Notes(self.reader)
        self.contents = Contents(self.reader)
        self.labels = Labels(self.contents)
        self.readings = WantedReadings()
        self.vigil = Vigil(self.clock())

    @property
    def store(self) -> RunStore:
        return self.reader.store

    @property
    def now(self) -> float:
        return self.clock() if self.store.is_live else self.store.last_time

    @property
    def scope(self) -> Scope:
        return Scope(self.store, self.now, self.notes, self.contents, self.labels)

    @property
    def can_be_steered(self) -> bool:
        return self.store.is_live and self.store.capabilities.is_steerable

    @property
    def is_loading(self) -> bool:
        if self.replays and self.replays.is_loading:
            return False
        return (
            not self.reader.is_caught_up
            or self._is_measuring
            or self.readings.is_awaited(self.contents)
            or (not self.selection.is_ready and not self.readings.problem)
            or self.vigil.is_starting
            or (self.wants_measurements and not self.has_measurements)
            or bool(self._episode and not self._episode.is_caught_up)
        )

    def advance(self) -> bool:
        """Returns whether there may be something new to draw."""
        reader, was_loading = self.reader, self.is_loading
        if self.replays and self.replays.is_loading:
            # The folder is about to be emptied, and its last results stay in view until then.
            return False
        changed = reader.catch_up(SLICE_SECONDS)
        if reader.restarts != self._restarts:
            self._forget_old_run()
        self._has_loaded |= reader.is_caught_up
        changed |= reader.take_tokens()
        if self.wants_measurements and self._has_loaded:
            was_measuring = self._is_measuring
            self._is_measuring = not reader.measure(SLICE_SECONDS)
            self.has_measurements |= not self._is_measuring
            if was_measuring and not self._is_measuring:
                self.selection.note_new_values()
        changed |= self.labels.catch_up()
        if self._has_loaded:
            changed |= self._read_content()
        if self._episode is not None:
            self._episode.catch_up(SLICE_SECONDS)
        return changed or was_loading or self.store.is_live or self.selection.is_stale

    def _read_content(self) -> bool:
        """Returns whether a pass has ended. What the user asked for comes first."""
        version = self.readings.version
        self.readings.advance(self.scope, SLICE_SECONDS)
        if self.readings.version != version:
            self.selection.note_new_values()
            return True
        return not self.readings.is_working and self.vigil.advance(self.scope, self.clock())

    def reading_words(self) -> str:
        if self.wants_measurements and not self.has_measurements:
            return f"Reading every episode's scores… {self.reader.measured:.0%}"
        return f"Reading every episode… {self.contents.progress:.0%}"

    @property
    def _columns_key(self) -> str:
        return f"columns of {self.store.started.env}"

    def show_columns(self, names: list[str]) -> None:
        self.selection.columns = names
        remember(self._columns_key, names)

    def _forget_old_run(self) -> None:
        """The filter and the order are the user's, and stay."""
        self._restarts = self.reader.restarts
        self.readings.stop()
        self.vigil.stop()
        self._begin_run()
        self.selection.forget_rows()
        self._episode = None
        self.has_measurements = self._has_loaded = False

    def close(self) -> None:
        self.reader.close()
        self.readings.stop()
        self.vigil.stop()
        if self.replays:
            self.replays.close()

    @property
    def waiting(self) -> list[tuple[Row, Activity]]:
        return waiting_for_a_person(self.store)

    def counterpart(self, row: Row) -> Row | None:
        """For a row of an earlier replay in this folder, the same episode's in today's."""
        return row if self.store.holds(row) else next(iter(self.store.find(row.id)), None)

    def select(self) -> Selection:
        """The selection, brought up to date."""
        needs, scope = self.selection.needs, self.scope
        self.wants_measurements |= needs.measurements
        self.readings.want(needs)
        self.selection.refresh(scope, self._is_met, not self._has_loaded)
        return self.selection

    def _is_met(self, needs: Needs) -> bool:
        is_read = all(map(self.contents.has, needs.readings))
        return is_read and (self.has_measurements or not needs.measurements)

    def episode(self, row: Row) -> EpisodeReader:
        """Only one episode is held at a time, so a load for an earlier selection just ends."""
        if self._episode is None or self._episode.row is not row:
            self._episode = self.reader.episode(row)
        self._episode.catch_up(SLICE_SECONDS)
        return self._episode
