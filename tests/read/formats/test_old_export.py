"""The JSONL export of 0.1.0, which has fewer keys."""

from support.runs import Saved
from support.saved import said, write


def test_it_records_stops_but_not_truncation():
    messages = [said("user", "2+2?"), said("assistant", "4")]
    row = {"messages": messages, "status": "ok", "stops": ["max_turns"], "other_agents": []}
    run = Saved(write("export.jsonl", row))
    assert run.summary["stops"] == {"max_turns": 1}
    assert run.store.capabilities.missing == ["compactions", "retries", "truncation"]
