"""Making readings of a run's episodes, and keeping them level with it as it grows."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, compress, filterfalse, islice
from operator import attrgetter
from types import GenericAlias
from typing import Any, TypeVar

from vf_engine.read.analysis.content.paths import paths_in
from vf_engine.read.analysis.content.readings import MessageReading, Reading, RecordReading
from vf_engine.read.analysis.content.texts import Content
from vf_engine.read.analysis.results import Steps
from vf_engine.read.reader import RunReader, Sieve
from vf_engine.read.row_passes import Read, pass_over
from vf_engine.read.store.measurements import Measure
from vf_engine.read.store.rows import Row
from vf_engine.read.store.task_data import own_fields
from vf_engine.read.store.transcripts import Transcript

T = TypeVar("T")
_MOST_READINGS = 96
_SEARCHED_ROWS = 1000
_Values = tuple[Any, ...]
"""One episode's, of several readings."""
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

    def due(self, rows: Sequence[Row], size: int) -> list[Row]:
        """`size` is past the highest of their numbers."""
        plays = self.plays
        plays.extend([0] * (size - len(plays)))
        return [row for row in rows if plays[row.number] != row.plays or row.status == "running"]

    def put(self, rows: Sequence[Row], plays: Sequence[int], values: Sequence[object]) -> None:
        for row, play in zip(rows, plays, strict=True):
            self.plays[row.number] = play
        if self.values:
            for row in rows:
                self.values.pop(row, None)
        self.values.update(compress(zip(rows, values, strict=True), values))

    def put_none(self, rows: Sequence[Row]) -> None:
        self.put(rows, [row.plays for row in rows], [None] * len(rows))


class Contents:
    """Of one run. When that is replaced, so must this be."""

    def __init__(self, reader: RunReader) -> None:
        self.reader = reader
        self.progress = 0.0
        """Of the pass that is being made, from 0 to 1."""
        self._columns: dict[Reading[Any], _Column] = {}
        self._first_measures: tuple[Measure, ...] | None = None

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

    def first_measures(self) -> tuple[Measure, ...]:
        """Those of the first episode that succeeded, which need no pass over the run."""
        if self._first_measures is None:
            first = islice(self.reader.store.done.values(), _SEARCHED_ROWS)
            if row := next((row for row in first if row.status == "ok"), None):
                measured = row.measurements or self.reader.measurements_of(row)
                self._first_measures = measured.shape.measures if measured else ()
        return self._first_measures or ()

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
        # In one order, so that the same readings find the same entry in the cache.
        ordered = sorted(readings, key=lambda reading: reading.key)
        columns = {reading: self._column(reading) for reading in ordered}
        by_messages: dict[MessageReading[Any], _Column] = {}
        due: list[list[Row]] = []
        size = 1 + max(map(attrgetter("number"), wanted), default=0)
        for reading, column in columns.items():
            if self.is_current(reading) or not (unread := column.due(wanted, size)):
                continue
            if isinstance(reading, MessageReading):
                if reading.may_have:
                    column.put_none(list(filterfalse(reading.may_have, unread)))
                    unread = list(filter(reading.may_have, unread))
                if unread:
                    by_messages[reading] = column
                    due.append(unread)
            elif isinstance(reading, RecordReading):
                yield from self._read({reading: column}, unread, partial(self._of_records, reading))
            yield
        if due:
            in_any = set(chain(*due)) if due[1:] else None
            unread = [row for row in wanted if row in in_any] if in_any else due[0]
            yield from self._read(by_messages, unread, partial(self._of_messages, [*by_messages]))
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

    def _of_records(self, reading: RecordReading[Any], rows: Sequence[Row]) -> Iterator[_Values]:
        return zip(reading.read(self.reader, rows))

    def _of_messages(
        self, readings: list[MessageReading[Any]], rows: Sequence[Row]
    ) -> Iterator[_Values]:
        sieves = [reading.sieve for reading in readings if reading.sieve]
        sieve = Sieve.of_any(sieves) if len(sieves) == len(readings) else None

        def values(transcript: Transcript) -> _Values:
            content = Content(transcript)
            return tuple([reading.read(content) for reading in readings])

        # Most episodes are sifted out, and all of those have the same values.
        of_nothing = values(Transcript(rows[0], []))
        for transcript in self.reader.transcripts(rows, sieve):
            yield values(transcript) if transcript.traces else of_nothing

    def _read(
        self, columns: Mapping[Any, _Column], rows: list[Row], read: Read[_Values]
    ) -> Steps[None]:
        """`read` gives a value for each of the readings in `columns`."""
        kinds = tuple(reading.kind for reading in columns)
        kind = None if None in kinds else GenericAlias(tuple, kinds)
        is_kept = not any(reading.holds_text for reading in columns)
        name = repr([reading.key for reading in columns]) if is_kept else None
        # Taken first, since an episode may end between two steps.
        plays, count = [row.plays for row in rows], 0
        for values in pass_over(self.reader, rows, read, kind, name):
            some, end = zip(*values, strict=True), count + len(values)
            for column, own in zip(columns.values(), some, strict=False):
                column.put(rows[count:end], plays[count:end], own)
            count, self.progress = end, end / len(rows)
            yield
