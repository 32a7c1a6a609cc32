"""Recognising the traces of verifiers v1, and what they record."""

from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Formats
from vf_engine.read.formats.saved.results_source import ResultsSource
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import SAVED_CAPABILITIES, RecordFormat
from vf_engine.read.formats.verifiers_v1 import records, rows
from vf_engine.redaction.redactor import Redactor


class VerifiersV1Format(SavedFormat):
    MAIN_FILE = "traces.jsonl"
    COMPANIONS = ("config.toml", "eval.log")
    RECORDS = RecordFormat(
        name="verifiers v1",
        capabilities=SAVED_CAPABILITIES,
        summarise=rows.summarise,
        parse=records.parse,
        task_data=records.task_data,
        messages=records.messages,
        events=records.events,
        secrets=records.agent_secrets,
        saved_id=records.saved_id,
    )

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        return type(record.get("traces")) is list or type(record.get("nodes")) is list

    def source(self, formats: Formats, redactor: Redactor) -> ResultsSource:
        return ResultsSource(self, formats, redactor)
