"""What we add to each row of `traces.jsonl`."""

from vf_engine.events.records import Tally
from vf_engine.events.types import EpisodeFinished
from vf_engine.jsonio import Json

OWN_KEY = "vf_tui"
"""What verifiers' format has no place for. Its reader passes over the key."""


def stamped(record: Json, finished: EpisodeFinished) -> Json:
    """With all that the episode has spent, and the time that ties it to its journal line."""
    return {**record, OWN_KEY: {"tally": finished.tally, "ended": finished.time}}


def with_tally(record: Json, tally: Tally) -> Json:
    return {**record, OWN_KEY: {**record.get(OWN_KEY, {}), "tally": tally}}
