"""Recognising NeMo Gym's rollouts, and the file of failures beside them."""

from pathlib import Path

from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Formats, last_modified
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.rows import RowsFormat
from vf_engine.read.formats.saved.source import EpisodeSource
from vf_engine.redaction.redactor import Redactor

_FAILURES = "_failures"


class NemoGymFormat(RowsFormat):
    NAME = "NeMo Gym"

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        has_result = type(record.get("response")) is dict or "reward" in record
        return "_ng_failure_class" in record or ("responses_create_params" in record and has_result)

    @classmethod
    def why_not_a_run(cls, record: Json) -> str | None:
        if "responses_create_params" in record:
            return "holds NeMo Gym's inputs, and no rollouts; open the file that it wrote"
        return None

    @classmethod
    def episode(cls, record: Json) -> SavedEpisode:
        from vf_engine.read.formats.nemo_gym.records import episode_of

        return episode_of(record)

    @property
    def _failures(self) -> Path:
        rollouts = self.file or self.path
        return rollouts.with_stem(rollouts.stem + _FAILURES)

    def is_listed(self) -> bool:
        """Failures are part of the run beside them, unless it has nothing else."""
        if not self.path.stem.endswith(_FAILURES) or self.path.stem == _FAILURES:
            return True
        rollouts = self.path.with_stem(self.path.stem.removesuffix(_FAILURES))
        return not (rollouts.is_file() and rollouts.stat().st_size)

    def modified(self) -> float:
        return last_modified([self.file or self.path, self._failures])

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        from vf_engine.read.formats.nemo_gym.source import NemoGymSource

        return NemoGymSource(self, self._failures, formats, redactor)
