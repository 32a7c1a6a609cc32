"""Recognising prime-rl's runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Formats
from vf_engine.read.formats.prime_rl.layout import Layout, folder_layout
from vf_engine.read.formats.prime_rl.source import TrainingSource
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.verifiers_v1.format import VerifiersV1Format
from vf_engine.redaction.redactor import Redactor


@dataclass(frozen=True)
class PrimeRlFormat(SavedFormat):
    """A folder of steps, a stream, or one file of deltas from a rollout in flight."""

    layout: Layout = field(default_factory=Layout)

    LAYOUT = "prime-rl steps or stream"

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        layout = folder_layout(folder, names)
        return cls(folder, layout=layout) if layout else None

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        is_delta = "open" in record or VerifiersV1Format.recognises_record(record)
        return "trace" in record and is_delta

    @classmethod
    def why_not_a_run(cls, record: Json) -> str | None:
        if "trace_id" in record or "trace_ids" in record:
            return "is a prime-rl index or annotation, with no episodes; open the run's folder"
        return None

    def modified(self) -> float:
        return super().modified() if self.file else self.layout.modified()

    def source(self, formats: Formats, redactor: Redactor) -> TrainingSource:
        return TrainingSource(self, self.layout, formats, redactor)
