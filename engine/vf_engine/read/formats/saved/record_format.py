"""What a format with one episode on each line must provide. `ResultsSource` does the rest."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.transcripts import TraceMessages


class RecordFormat(NamedTuple):
    name: str
    capabilities: Capabilities
    summarise: Callable[[bytes | memoryview], EpisodeSummary]
    parse: Callable[[bytes], Json]
    task_data: Callable[[Json], Json]
    traces: Callable[[Json], list[TraceMessages]]
    events: Callable[[Json, int, SavedConfig], Iterator[Event]]
    """Takes the record, the number of its row, and the run's config."""
    secrets: Callable[[Json], list[str]]
    measure: Callable[[bytes], MeasurementSheet] | None = None
    """A quicker way than through its events."""
    saved_id: Callable[[Json], str | None] | None = None
    task_period: Callable[[Path], int | None] | None = None
    """How many tasks a file cycles through, where its ids are wrong."""
    is_built_in: bool = True
    """Another package's code is never forked, and its results are never cached."""
