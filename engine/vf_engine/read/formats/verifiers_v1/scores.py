"""What a verifiers v1 trace scored, and the failures that verifiers saves as successes."""

from typing import Any

from vf_engine.coerce import as_float, as_text
from vf_engine.events.records import (
    CUT_OFF_FINISHES,
    EARLY_TIMEOUTS,
    TRUNCATING_STOPS,
    Error,
    Reward,
)
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.records import error_of

_TRUNCATING_STOPS = TRUNCATING_STOPS | {"max_turn_tokens"}
_TIMED_OUT = {"scoring_timeout": "scoring", "finalize_timeout": "finalize"}


def is_truncated(stop: str, last_finish_reason: Any) -> bool:
    return as_text(last_finish_reason) in CUT_OFF_FINISHES or stop in _TRUNCATING_STOPS


def reward_of(saved: Any) -> Reward | None:
    if type(saved) is not dict:
        return None if (score := as_float(saved)) is None else Reward(score)
    score, weight = as_float(saved.get("score")), as_float(saved.get("weight", 1.0))
    return None if score is None or weight is None else Reward(score, weight)


def saved_total(rewards: Json | None, *, is_skipped: bool) -> float | None:
    """As verifiers sums it: a part that wasn't scored is left out, and one NaN spoils all.
    An env skips scoring to give a trace 0, as for one that was cut off."""
    total = 0.0 if is_skipped else None
    for saved in rewards.values() if rewards else ():
        if part := reward_of(saved):
            total = (total or 0.0) + part.score * part.weight
        elif saved is not None:
            return None
    return as_float(total)


def passed_over_failure(
    stop: str, rewards: Json, *, has_reply: bool, first_error: Any, is_skipped: bool
) -> Error | None:
    """Why a trace that verifiers calls `ok` has no result. `first_error` is its first call's, as
    it was saved."""
    if not has_reply and stop in EARLY_TIMEOUTS:
        return Error("TimeoutError", f"the model never replied: it stopped on {stop}")
    # One with no status was cut off by the harness, for reasons of its own.
    if not has_reply and first_error and (refusal := error_of(first_error)).status_code:
        refusal.message = f"the model never replied: {refusal.message}"
        return refusal
    # A reward that is due is saved as null until it has been scored.
    if stop in _TIMED_OUT and not is_skipped and (not rewards or None in rewards.values()):
        return Error("TimeoutError", f"{_TIMED_OUT[stop]} timed out, so it has no reward")
    return None
