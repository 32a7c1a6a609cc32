"""Exit statuses."""

from typing import TYPE_CHECKING

from vf_engine.errors import INTERRUPTED

if TYPE_CHECKING:
    from vf_engine.read.store.run import RunStore

FINISHED = 0
FAILED = NO_MATCH = 1
BAD_INPUT = 2
PARTIAL = 3
"""Some of a run couldn't be read, so the output leaves it out."""


def run_status(store: "RunStore") -> int:
    if store.ended and store.ended.exit_status is not None:
        return store.ended.exit_status
    if store.ended is None or store.ended.is_fault:
        return FAILED
    if store.ended.status == "interrupted":
        return INTERRUPTED
    return FAILED if store.totals.failed == store.totals.episodes else FINISHED
