"""Recognising the traces of verifiers v1, and what they record."""

from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.record_format import RecordFormat
from vf_engine.read.formats.saved.results import ResultsFormat
from vf_engine.read.formats.saved.source import SAVED_CAPABILITIES
from vf_engine.read.formats.verifiers_v1 import records, rows


class VerifiersV1Format(ResultsFormat):
    MAIN_FILE = "traces.jsonl"
    COMPANIONS = ("config.toml", "eval.log")
    RECORDS = RecordFormat(
        name="verifiers v1",
        capabilities=SAVED_CAPABILITIES,
        summarise=rows.summarise,
        parse=records.parse,
        task_data=records.task_data,
        traces=records.trace_messages,
        events=records.events,
        measure=lambda line: records.measure(records.skim(line)),
        secrets=records.agent_secrets,
        saved_id=records.saved_id,
    )

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        return type(record.get("traces")) is list or type(record.get("nodes")) is list
