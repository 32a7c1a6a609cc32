"""Telling Harbor's folders and files apart, by how they begin."""

import re
from dataclasses import replace
from pathlib import Path

from vf_engine.read.formats.base import head_of
from vf_engine.read.formats.jsonl.parsing import BOM
from vf_engine.read.formats.saved.rows import RowsFormat

ATIF_CAPABILITIES = replace(RowsFormat.CAPABILITIES, records_compactions=True)
RESULT, CONFIG, TRAJECTORY = "result.json", "config.json", "trajectory.json"
_TRIAL_NAME = re.compile(r".+__[A-Za-z0-9]{7}")
_OF_A_JOB = re.compile(rb'"(n_total_trials|job_name)"\s*:')
_ATIF = re.compile(rb'"schema_version"\s*:\s*"ATIF')
_HEAD_BYTES = 1 << 16
_TRIALS_TRIED = 3


def is_trial(folder: Path) -> bool:
    heads = (head_of(folder / name, _HEAD_BYTES) for name in (RESULT, CONFIG))
    return any(b'"trial_name"' in head and not _OF_A_JOB.search(head) for head in heads)


def is_job(folder: Path, names: list[str]) -> bool:
    own = [folder / name for name in (RESULT, CONFIG) if name in names]
    has_its_files = RESULT in names or "job.log" in names
    if has_its_files and any(_OF_A_JOB.search(head_of(path, _HEAD_BYTES)) for path in own):
        return True
    # One that was published may be only its trials.
    trials = [name for name in names if "__" in name and _TRIAL_NAME.fullmatch(name)]
    return any(is_trial(folder / name) for name in trials[:_TRIALS_TRIED])


def is_trajectory(path: Path) -> bool:
    head = head_of(path, _HEAD_BYTES) if path.suffix == ".json" else b""
    return head.removeprefix(BOM).lstrip().startswith(b"{") and bool(_ATIF.search(head))
