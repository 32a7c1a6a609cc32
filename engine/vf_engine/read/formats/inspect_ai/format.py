"""Recognising Inspect's logs."""

import re
from pathlib import Path

from vf_engine.read.formats.base import Formats, head_of
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import EpisodeSource
from vf_engine.redaction.redactor import Redactor

_ZIP = b"PK\x03\x04"
_JSON_LOG = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{(\s*"\w+"\s*:\s*("[^"]*"|\w+)\s*,)*\s*"eval"\s*:\s*\{'
)
_OF_AN_EVAL = re.compile(rb'"(run_id|task_id|eval_id)"\s*:')


class InspectFormat(SavedFormat):
    FILE_NAMES = re.compile(r".+\.(eval|json)")

    @classmethod
    def recognises_file(cls, path: Path) -> bool:
        head = head_of(path, 1 << 14)
        if head.startswith(_ZIP):
            return path.suffix == ".eval" or b"_journal/start.json" in head[:64]
        return bool(_JSON_LOG.match(head) and _OF_AN_EVAL.search(head))

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        from vf_engine.read.formats.inspect_ai.logs import ArchiveLog, JsonLog
        from vf_engine.read.formats.inspect_ai.source import InspectSource

        path = self.file or self.path
        return InspectSource(path, ArchiveLog if head_of(path, 4) == _ZIP else JsonLog, redactor)
