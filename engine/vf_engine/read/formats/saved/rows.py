"""Formats that have one episode in each row of a file, and say only what a row means."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import ClassVar

from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import ROWS_NAME
from vf_engine.read.formats.jsonl.parsing import load
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.record_format import RecordFormat
from vf_engine.read.formats.saved.results import ResultsFormat
from vf_engine.read.formats.saved.source import SAVED_CAPABILITIES
from vf_engine.read.store.transcripts import TraceMessages, traces_from_events
from vf_engine.redaction.settings import secrets_in


class RowsFormat(ResultsFormat):
    """Its files may be JSON lines, plain or compressed, a JSON array or Parquet."""

    NAME: ClassVar[str]
    """The program that writes it."""
    FILE_NAMES = ROWS_NAME
    CAPABILITIES = replace(
        SAVED_CAPABILITIES,
        records_retries=False,
        records_compactions=False,
        records_truncation=False,
        records_stops=False,
        has_mixed_task_data=True,
    )

    @classmethod
    @abstractmethod
    def episode(cls, record: Json) -> SavedEpisode:
        """Raises ValueError or LookupError for a row that is damaged, which is then skipped."""

    @classmethod
    def summarise(cls, episode: SavedEpisode, record: Json) -> EpisodeSummary:
        from vf_engine.read.formats.saved.episode_events import summary_of

        return summary_of(episode)

    @classmethod
    @cache
    def records(cls) -> RecordFormat:
        from vf_engine.read.formats.saved.episode_events import events_of

        def summarise(line: bytes | memoryview) -> EpisodeSummary:
            record = load(bytes(line))
            return cls.summarise(cls.episode(record), record)

        def events(record: Json, episode: int, config: SavedConfig) -> Iterator[Event]:
            return events_of(cls.episode(record), episode)

        def traces(record: Json) -> list[TraceMessages]:
            return traces_from_events(events_of(cls.episode(record), 0))

        return RecordFormat(
            name=cls.NAME,
            capabilities=cls.CAPABILITIES,
            summarise=summarise,
            parse=load,
            task_data=lambda record: cls.episode(record).task,
            traces=traces,
            events=events,
            secrets=lambda record: list(secrets_in(record.get("agent"))),
        )
