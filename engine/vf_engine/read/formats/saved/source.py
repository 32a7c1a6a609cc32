"""What a format must provide for the episodes that another program saved to be read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from vf_engine.events.types import Event, RunStarted
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.parsing import UNREADABLE
from vf_engine.read.formats.saved.intake import Intake
from vf_engine.read.reader import Sieve
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.rows import Row
from vf_engine.read.store.transcripts import TraceMessages, traces_from_events
from vf_engine.read.training import TrainerFiles

QUIET_SECONDS = 600
"""A run that has written nothing for this long is no longer taken to be running."""
NO_LONGER_THERE = "This episode is no longer in the run's files."
SAVED_CAPABILITIES = Capabilities(
    records_waste=False,
    records_refusals=False,
    records_sent_sampling=False,
    records_status=False,
    is_observed=True,
    is_steerable=False,
    has_task_index=False,
)
"""The most that another program's files tell."""

SavedRecord = Json | str
"""An episode as it was saved, or else a sentence that says why it can't be read."""


class EpisodeSource(ABC):
    """The files of one run. When they are replaced, a new source takes over."""

    started: RunStarted
    planned: int | None = None
    """How many episodes the run's config asked for."""
    capabilities = SAVED_CAPABILITIES
    trainer = TrainerFiles()

    @abstractmethod
    def read(self, intake: Intake) -> Iterator[None]:
        """Give the intake the episodes that are new, each with its row's locator. Every yield is
        a moment to pause at. Raises InputError or Replaced."""

    @abstractmethod
    def records(self, rows: Sequence[Row], *, as_saved: bool = False) -> Iterator[SavedRecord]:
        """One for each row, found by its locator, and less any secret. `as_saved` keeps what no
        screen shows."""

    @abstractmethod
    def events(self, row: Row, record: Json) -> Iterator[Event]:
        """The episode as our journal would have it."""

    @abstractmethod
    def task_data(self, row: Row, record: Json) -> Json: ...

    def traces(self, row: Row, record: Json) -> list[TraceMessages]:
        """A format may have a quicker way to its messages than through its events."""
        return traces_from_events(self.events(row, record))

    def sifted(self, rows: Sequence[Row], sieve: Sieve) -> Iterator[SavedRecord | None]:
        """As `records`. A format may give None, unparsed, for one that the sieve leaves out."""
        return self.records(rows)

    def sheets(self, rows: Sequence[Row]) -> Iterator[MeasurementSheet | None]:
        """None for one that can't be read."""
        for row, record in zip(rows, self.records(rows), strict=True):
            try:
                events = None if isinstance(record, str) else self.events(row, record)
                yield None if events is None else MeasurementSheet.of(events)
            except UNREADABLE:
                yield None

    @property
    def shared_bytes(self) -> int:
        """As `RunReader.shared_bytes`."""
        return 0

    def version(self) -> str | None:
        """As `RunReader.version`."""
        return None

    @property
    def has_files(self) -> bool:
        """Until it has, its folder may yet turn out to be laid out otherwise."""
        return True

    @property
    def is_being_written(self) -> bool:
        """By some other sign than new rows."""
        return False

    def saved_id(self, row: Row, record: Json) -> str | None:
        """What the writer calls the episode."""
        return None

    def stored_bytes(self, row: Row) -> int:
        return 0

    def settings(self) -> Json:
        return {}

    def logs(self) -> list[Path]:
        return []

    def episode_logs(self, row: Row) -> list[Path]:
        return []
