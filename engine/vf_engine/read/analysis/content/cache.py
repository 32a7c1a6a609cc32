"""Making readings of a run's episodes, and keeping them level with it as it grows."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import merge
from itertools import groupby, islice
from typing import Any, TypeVar

from vf_engine.read.analysis.content.paths import paths_in
from vf_engine.read.analysis.content.readings import MessageReading, Reading, RecordReading
from vf_engine.read.analysis.content.texts import Content
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.analysis.results import Steps
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_engine.read.store.task_data import own_fields

T = TypeVar("T")
_MOST_READINGS = 96
_ROWS_A_STEP = 20_000
_SAMPLED_ROWS, _SAMPLED_BYTES = 8, 1 << 18


class _Column:
    """One reading of every episode."""

    def __init__(self) -> None:
        self.values: dict[Row, Any] = {}
        """Without those that are false or empty, which are usually most."""
        self.plays = array("i")
        """By row number, how many times the episode had ended when it was read."""
        self.version: int | None = None
        """The store's, when every row had last been read."""

    def due(self, rows: Sequence[Row]) -> list[Row]:
        plays = self.plays
        plays.extend([0] * (1 + max([row.number for row in rows], default=0) - len(plays)))
        return [row for row in rows if row.status == "running" or plays[row.number] != row.plays]

    def put(self, row: Row, plays: int, value: object) -> None:
        if row.number < len(self.plays):
            self.plays[row.number] = plays
        if value:
            self.values[row] = value
        else:
            self.values.pop(row, None)


class Contents:
    """Of one run. When that is replaced, so must this be."""

    def __init__(self, reader: RunReader) -> None:
        self.reader = reader
        self.progress = 0.0
        """Of the pass that is being made, from 0 to 1."""
        self._columns: dict[Reading[Any], _Column] = {}

    def values(self, reading: Reading[T]) -> Mapping[Row, T]:
        """As far as they have been read. A row that is missing has none."""
        column = self._columns.get(reading)
        return column.values if column else {}

    def has(self, reading: Reading[Any]) -> bool:
        """Whether it has been made of the whole run, though that may have grown since."""
        return reading in self._columns and self._columns[reading].version is not None

    def is_current(self, reading: Reading[Any]) -> bool:
        store, column = self.reader.store, self._columns.get(reading)
        return bool(column and column.version == store.order_version and not store.running)

    @cached_property
    def paths(self) -> list[str]:
        """Some of the `data.` and `info.` fields, from the first few episodes."""
        reader = self.reader
        first = islice(reader.store.done.values(), _SAMPLED_ROWS)
        rows = [row for row in first if reader.stored_bytes(row) < _SAMPLED_BYTES]
        names = [
            f"data.{p}" for data in reader.tasks(rows) for p in paths_in(own_fields(data or {}))
        ]
        names += [f"info.{p}" for infos in reader.infos(rows) for i in infos for p in paths_in(i)]
        return list(dict.fromkeys(names))

    def load(
        self, readings: Iterable[Reading[Any]], rows: Sequence[Row] | None = None
    ) -> Steps[None]:
        """Of those rows, or of all. Only what is new is read. Raises InputError."""
        store = self.reader.store
        version, wanted = store.order_version, list(store.rows if rows is None else rows)
        columns = {reading: self._column(reading) for reading in readings}
        by_messages: dict[MessageReading[Any], _Column] = {}
        due: set[Row] = set()
        for reading, column in columns.items():
            if self.is_current(reading) or not (unread := column.due(wanted)):
                continue
            if isinstance(reading, MessageReading):
                by_messages[reading] = column
                due.update(unread)
            elif isinstance(reading, RecordReading):
                yield from self._read_records(reading, column, unread)
            yield
        if due:
            unread = [row for row in wanted if row in due]
            patterns = [each.hint() for each in by_messages if each.hint]
            hints = [pattern for pattern in patterns if pattern.can_skip_lines]
            if len(hints) == len(by_messages) and len(unread) > len(store.rows) / 2:
                yield from self._scan(by_messages, unread, hints)
            else:
                yield from self._read_messages(by_messages, unread)
        if rows is None:
            for column in columns.values():
                column.version = version

    def forget(self, reading: Reading[Any]) -> None:
        self._columns.pop(reading, None)

    def _column(self, reading: Reading[Any]) -> _Column:
        """Each letter that is typed makes a new reading, so the least recently used go."""
        column = self._columns.pop(reading) if reading in self._columns else _Column()
        self._columns[reading] = column
        if len(self._columns) > _MOST_READINGS:
            del self._columns[next(iter(self._columns))]
        return column

    def _read_records(
        self, reading: RecordReading[Any], column: _Column, rows: list[Row]
    ) -> Steps[None]:
        # Taken first, since an episode may end between two steps.
        plays = [row.plays for row in rows]
        for place, value in enumerate(reading.read(self.reader, rows)):
            column.put(rows[place], plays[place], value)
            self.progress = place / len(rows)
            yield

    def _read_messages(
        self, columns: dict[MessageReading[Any], _Column], rows: list[Row]
    ) -> Steps[None]:
        plays = [row.plays for row in rows]
        for place, transcript in enumerate(self.reader.transcripts(rows)):
            content = Content(transcript)
            for reading, column in columns.items():
                column.put(transcript.row, plays[place], reading.read(content))
            self.progress = place / len(rows)
            yield

    def _scan(
        self, columns: dict[MessageReading[Any], _Column], rows: list[Row], hints: list[Pattern]
    ) -> Steps[None]:
        def find_lines(block: bytes) -> Iterator[int]:
            places = merge(*(hint.candidates(block) for hint in hints))
            return (next(same) for _, same in groupby(places, lambda at: block.find(b"\n", at)))

        plays, size = [row.plays for row in rows], max(len(rows), len(self.reader.store.rows))
        found: dict[Row, list[object]] = {}
        for item in self.reader.scan(find_lines if len(hints) > 1 else hints[0].candidates):
            if isinstance(item, int):
                self.progress = item / size
            else:
                content, self.progress = Content(item), item.row.number / size
                found[item.row] = [reading.read(content) for reading in columns]
            yield
        for index, column in enumerate(columns.values()):
            for place, row in enumerate(rows):
                column.put(row, plays[place], found[row][index] if row in found else None)
                if not place % _ROWS_A_STEP:
                    yield
