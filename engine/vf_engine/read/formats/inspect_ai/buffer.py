"""The samples that Inspect has begun and not yet written to the log, which it keeps in SQLite."""

import os
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import platformdirs

from vf_engine import jsonio
from vf_engine.coerce import as_text
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import names_in
from vf_engine.read.formats.inspect_ai.logs import SampleKey
from vf_engine.read.formats.jsonl.parsing import load

_OF_A_SAMPLE = "SELECT {} FROM {} WHERE sample_id = ? AND sample_epoch = ? ORDER BY id"


class Buffer(NamedTuple):
    """Its methods raise OSError."""

    path: Path
    pid: int

    @property
    def has_writer(self) -> bool:
        try:
            os.kill(self.pid, 0)
        except (ProcessLookupError, OverflowError):
            return False
        except PermissionError:
            pass
        return True

    def _query(self, sql: str, *values: object) -> list[tuple[str, ...]]:
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", 0.05, uri=True)) as db:
                return db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise OSError(f"Inspect's buffer can't be read: {error}") from None

    def versions(self) -> dict[SampleKey, str]:
        """For each sample, something that changes when it does."""
        last = "SELECT max(id) FROM events WHERE sample_id = s.id AND sample_epoch = s.epoch"
        rows = self._query(f"SELECT s.id, s.epoch, ({last}) FROM samples s")
        return {(str(name), int(epoch)): version for name, epoch, version in rows}

    def sample(self, key: SampleKey) -> Json:
        """As the log will have it, so far. Raises ValueError too."""
        for (summary,) in self._query("SELECT data FROM samples WHERE id = ? AND epoch = ?", *key):
            # An event is saved again when it ends.
            rows = self._query(_OF_A_SAMPLE.format("event_id, data", "events"), *key)
            events = {row[0]: row[1] for row in rows}
            attachments = self._query(_OF_A_SAMPLE.format("hash, content", "attachments"), *key)
            return load(summary.encode()) | {
                "events": [load(data.encode()) for data in events.values()],
                "attachments": {name: as_text(content) for name, content in attachments},
                "events_data": {
                    "messages": self._pool("message_pool", key),
                    "calls": self._pool("call_pool", key),
                },
            }
        raise ValueError("it has just been saved, or dropped")

    def _pool(self, table: str, key: SampleKey) -> list[object]:
        if not self._query("SELECT name FROM sqlite_master WHERE name = ?", table):
            return []
        return [
            jsonio.loads(data.encode())
            for (data,) in self._query(_OF_A_SAMPLE.format("data", table), *key)
        ]


def buffer_of(log: Path) -> Buffer | None:
    """It is on the machine that ran the eval, under a hash of the log's folder."""
    root = platformdirs.user_data_path("inspect_ai") / "samplebuffer"
    for parent in dict.fromkeys((log.absolute().parent, log.resolve().parent)):
        folder = root / sha256(os.fsencode(f"file://{parent}")).hexdigest()
        for name in names_in(folder):
            pid = name.removeprefix(f"{log.name}.").removesuffix(".db")
            if pid.isdecimal() and int(pid):
                return Buffer(folder / name, int(pid))
    return None
