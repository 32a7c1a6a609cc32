"""Recognising a job, a trial, and a trajectory by itself."""

from pathlib import Path
from typing import Self

from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Formats, last_modified
from vf_engine.read.formats.harbor.layout import (
    ATIF_CAPABILITIES,
    CONFIG,
    RESULT,
    TRAJECTORY,
    is_job,
    is_trajectory,
    is_trial,
)
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.rows import RowsFormat
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import EpisodeSource
from vf_engine.redaction.redactor import Redactor


class HarborFormat(SavedFormat):
    LAYOUT = "a Harbor job or trial"
    COMPANIONS = (RESULT, CONFIG, "job.log", "trial.log")

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        may_be_trial = RESULT in names or "trial.log" in names
        return cls(folder) if (may_be_trial and is_trial(folder)) or is_job(folder, names) else None

    def modified(self) -> float:
        return last_modified([self.path, self.path / RESULT, self.path / "agent" / TRAJECTORY])

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        from vf_engine.read.formats.harbor.source import HarborSource

        return HarborSource(self.path, redactor)


class AtifFormat(RowsFormat):
    """One trajectory, with the files that it refers to; or else a trajectory in each row."""

    NAME = "ATIF"
    CAPABILITIES = ATIF_CAPABILITIES

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        others = (name for name in names if name.endswith((".json", ".jsonl", ".eval")))
        if TRAJECTORY not in names or not all(name.startswith("trajectory.") for name in others):
            return None
        return (
            cls(folder, folder / TRAJECTORY) if cls.recognises_file(folder / TRAJECTORY) else None
        )

    @classmethod
    def recognises_file(cls, path: Path) -> bool:
        return is_trajectory(path)

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        return str(record.get("schema_version")).startswith("ATIF") and "steps" in record

    @classmethod
    def episode(cls, record: Json) -> SavedEpisode:
        from vf_engine.read.formats.harbor.atif import lone_episode

        return lone_episode(record)

    def is_listed(self) -> bool:
        """Harbor names a trajectory's other files after it."""
        name = self.path.name
        return not (
            name.startswith("trajectory.")
            and name != TRAJECTORY
            and (self.folder / TRAJECTORY).exists()
        )

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        from vf_engine.read.formats.harbor.trajectory import TrajectorySource

        file = self.file or self.path
        if self.recognises_file(file):
            return TrajectorySource(file, self.path.absolute().name, redactor)
        return super().source(formats, redactor)
