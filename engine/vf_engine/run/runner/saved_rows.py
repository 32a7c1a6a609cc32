"""Which rows of `traces.jsonl` hold what the journal counts.

The file is appended to while a run plays, so an episode that ran again has several rows. A row
is written before its journal line, so after a kill the last may be one that never counted.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from vf_engine import jsonio
from vf_engine.events.rows import OWN_KEY, with_tally
from vf_engine.jsonio import Json
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

_ROW_ID = re.compile(rb'\{"id": ?"([^"]+)"')


class SavedRows:
    """Its methods raise OSError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, list[int]] = {}
        """Where each episode's rows start."""
        self._end = 0

    def catch_up(self) -> None:
        if not self._path.exists():
            return
        with self._path.open("rb") as traces:
            traces.seek(self._end)
            for line in traces:
                if not line.endswith(b"\n"):
                    return
                if line.endswith(b"}\n") and (match := _ROW_ID.match(line)):
                    self._offsets.setdefault(match[1].decode(), []).append(self._end)
                self._end += len(line)

    def record_of(self, row: Row) -> Json | None:
        """The one that holds the episode as the journal has it."""
        return next((r for r in reversed(self._records(row)) if _is_of(r, row)), None)

    def holds(self, row: Row) -> bool:
        return self._is_settled(row) or self.record_of(row) is not None

    def is_settled(self, rows: list[Row]) -> bool:
        """Whether `settled_lines` would give the file as it is."""
        return all(self._is_settled(row) for row in rows if row.id in self._offsets)

    def settled_lines(self, rows: list[Row]) -> Iterator[bytes]:
        """One for each episode, with its whole tally and the errors of the rows it replaces."""
        saved = [row for row in rows if row.id in self._offsets]
        with self._path.open("rb") as traces:
            for row in sorted(saved, key=lambda row: self._offsets[row.id][-1]):
                if self._is_settled(row):
                    traces.seek(self._offsets[row.id][0])
                    yield traces.readline()
                elif record := _merged(self._records(row), row):
                    yield jsonio.dumps(record) + b"\n"

    def _is_settled(self, row: Row) -> bool:
        """It ran once, and has one row, which therefore needs no parsing."""
        return row.plays == 1 and row.is_finished and len(self._offsets.get(row.id, ())) == 1

    def _records(self, row: Row) -> list[Json]:
        if row.id not in self._offsets:
            return []
        records = []
        with self._path.open("rb") as traces:
            for offset in self._offsets[row.id]:
                traces.seek(offset)
                try:
                    records.append(jsonio.loads(traces.readline()))
                except ValueError:
                    continue
        return records


def rows_to_run_again(traces: Path, store: RunStore) -> list[Row]:
    """Those that failed or were cancelled, and those whose row of `traces.jsonl` is lost."""
    saved = SavedRows(traces)
    saved.catch_up()
    return [row for row in store.done.values() if row.status != "ok" or not saved.holds(row)]


def _is_cancellation(error: Json) -> bool:
    return bool(error["type"] == "Cancelled")


def _is_of(record: Json, row: Row) -> bool:
    errors = record["errors"]
    if not record["ok"] and errors and _is_cancellation(errors[-1]):
        return not row.is_finished
    # 0.1.0 wrote no stamp.
    return row.is_finished and record.get(OWN_KEY, {}).get("ended") in (None, row.finished)


def _merged(records: list[Json], row: Row) -> Json | None:
    places = [place for place, record in enumerate(records) if _is_of(record, row)]
    if not places:
        # 0.1.0 may have kept no row of the result. What it did keep is better than nothing.
        return next((record for record in reversed(records) if OWN_KEY not in record), None)
    # A row that was written again for its tally's sake holds the same traces and errors.
    distinct: list[Json] = []
    for record in records[: places[-1] + 1]:
        current = with_tally(record, row.tally)
        if current not in distinct[-1:]:
            distinct.append(current)
    *earlier, latest = distinct
    history = [
        error
        for record in earlier
        for part in (*record["traces"], record)
        for error in part["errors"]
        if not _is_cancellation(error)
    ]
    return {**latest, "errors": history + latest["errors"]}
