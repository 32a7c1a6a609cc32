"""Which taskset ids name a file of tasks."""

import re
from pathlib import Path
from typing import NamedTuple

A_TASK_FILE = "a file of tasks (.jsonl, .json, .csv or .tsv, each also as .gz, or .parquet)"
_NAME = re.compile(r"(.*)\.(?:(jsonl|ndjson|json|csv|tsv)(\.gz)?|(parquet))", re.IGNORECASE)


class TaskFileName(NamedTuple):
    stem: str
    format: str
    is_gzipped: bool


def task_file_name(taskset_id: str) -> TaskFileName | None:
    found = _NAME.fullmatch(Path(taskset_id).name)
    if found is None:
        return None
    return TaskFileName(found[1], (found[2] or found[4]).lower(), bool(found[3]))
