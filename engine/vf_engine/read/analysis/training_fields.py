"""What a trainer made of an episode."""

from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore


def was_trained(row: Row, store: RunStore) -> bool | None:
    """None for an eval, where no batch was recorded, and until its step's batch has gone."""
    if row.is_shipped:
        return True
    step, last = _training_step(row), store.last_shipped
    return False if step is not None and last is not None and step <= last else None


def staleness(row: Row) -> int | None:
    """As prime-rl counts it: the batch of step N trains version N - 1 of the policy."""
    step = _training_step(row)
    return None if step is None or row.policy is None else max(0, step - 1 - row.policy)


def lag(row: Row) -> int | None:
    step = _training_step(row)
    return None if step is None or row.dispatched is None else max(0, step - row.dispatched)


def _training_step(row: Row) -> int | None:
    return row.cohort.step if row.cohort and row.cohort.kind == "train" else None
