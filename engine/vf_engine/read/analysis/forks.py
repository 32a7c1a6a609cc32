"""The turns that an episode can be forked at, and what forking there may cost."""

from collections.abc import Iterable

from vf_engine.errors import InputError
from vf_engine.events.types import NUMBERS_PER_PLAY
from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest, RecordedTrace

FORK_ROLLOUTS = 4


def standing_traces(detail: EpisodeDetail) -> list[RecordedTrace]:
    """Those of the play whose result counts, its abandoned attempts included."""
    main = detail.main_trace
    return traces_of_play(detail, main.start.trace) if main else []


def traces_of_play(detail: EpisodeDetail, trace: int) -> list[RecordedTrace]:
    play = trace // NUMBERS_PER_PLAY
    return [each for number, each in detail.traces.items() if number // NUMBERS_PER_PLAY == play]


def turns_of(detail: EpisodeDetail, agent: str | None) -> list[RecordedRequest]:
    """Those of the agent that counts, or of the one named. Raises InputError."""
    final = [t for t in standing_traces(detail) if not (t.is_abandoned or t.is_direct_call)]
    trace = detail.main_trace
    if agent is not None:
        trace = next((each for each in final if each.agent == agent), None)
        if trace is None:
            names = ", ".join(dict.fromkeys(each.agent for each in final)) or "none"
            raise InputError(f"the episode has no agent {agent!r}; its agents are: {names}")
    requests = trace.root.requests if trace else []
    return [request for request in requests if request.event.purpose == "turn"]


def expected_calls(
    detail: EpisodeDetail, turns: Iterable[RecordedRequest], rollouts: int, *, is_typed: bool
) -> int:
    """The live calls of forks from those turns, if each is as long as the episode was.
    `is_typed` says that the turn's own reply is given."""
    numbers = sorted(r.event.request for trace in standing_traces(detail) for r in trace.requests)
    left = {number: len(numbers) - place for place, number in enumerate(numbers)}
    return rollouts * sum(left[turn.event.request] - is_typed for turn in turns)
