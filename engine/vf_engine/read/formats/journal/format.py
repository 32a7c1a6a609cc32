"""Recognising our own runs."""

from pathlib import Path
from typing import Self

from vf_engine.events.folder import JOURNAL, RunFolder
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Format, Formats
from vf_engine.read.formats.journal.run import JournalRun


class JournalFormat(Format):
    MAIN_FILE = JOURNAL
    COMPANIONS = ("config.json", "run.log")

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        # The name is enough, so that a launch which wrote nothing is reported as one.
        return cls(folder) if JOURNAL in names else None

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        return record.get("event") == "run_started"

    def open(self, formats: Formats) -> JournalRun:
        return JournalRun(self._files)

    def modified(self) -> float:
        return self._files.journal.stat().st_mtime

    def has_writer(self) -> bool:
        return self._files.has_writer()

    @property
    def _files(self) -> RunFolder:
        return RunFolder(self.file.parent, self.file.name) if self.file else RunFolder(self.path)
