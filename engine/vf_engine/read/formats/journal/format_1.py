"""What a journal of format 1 may hold that is now read otherwise."""

from msgspec.structs import replace

from vf_engine.events.records import EARLY_TIMEOUTS
from vf_engine.events.types import EpisodeFinished

_UNSCORED_STOPS = {
    "scoring_timeout": "TimeoutError: scoring timed out",
    "finalize_timeout": "TimeoutError: finalizing timed out",
}
_NO_REPLY = {
    "context_overflow": "ProviderError: the first request did not fit the model's context",
    **dict.fromkeys(EARLY_TIMEOUTS, "TimeoutError: it timed out before the model had replied"),
}


def with_failure(event: EpisodeFinished) -> EpisodeFinished:
    """0.1.0 saved as `ok` an episode whose scoring timed out, and one that got no reply at all.
    Both failed, and a mean that leaves out the one or scores the other misleads."""
    if event.status == "ok":
        for stop in event.stops:
            if stop in _UNSCORED_STOPS and event.reward is None:
                return replace(event, status="failed", error=_UNSCORED_STOPS[stop])
            if stop in _NO_REPLY and not event.tally.turns:
                return replace(event, status="failed", error=_NO_REPLY[stop], reward=None)
    return event
