"""Recognising the results of verifiers 0.1, and what they record."""

from dataclasses import replace

from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.record_format import RecordFormat
from vf_engine.read.formats.saved.results import ResultsFormat
from vf_engine.read.formats.saved.source import SAVED_CAPABILITIES
from vf_engine.read.formats.verifiers_v0 import records, task_ids


class VerifiersV0Format(ResultsFormat):
    MAIN_FILE = "results.jsonl"
    COMPANIONS = ("metadata.json", "eval.log")
    RECORDS = RecordFormat(
        name="verifiers 0.1",
        # Later releases save stops, and most rows have turns: a row that does says so.
        capabilities=replace(
            SAVED_CAPABILITIES,
            records_retries=False,
            records_compactions=False,
            records_truncation=False,
            records_stops=False,
            records_turns=False,
        ),
        summarise=records.summarise,
        parse=records.parse,
        task_data=records.task_data,
        traces=records.trace_messages,
        events=records.events,
        measure=records.measure,
        secrets=records.agent_secrets,
        task_period=task_ids.task_period,
    )

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        if "trace_id" in record or "trace_ids" in record:
            # It is about an episode that is saved elsewhere, whose reward it may repeat.
            return False
        return "reward" in record or {"prompt", "completion"} <= record.keys()
