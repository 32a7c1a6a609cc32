"""The turns that an episode can be forked at, and what forking there may cost."""

from collections import Counter
from collections.abc import Iterable

from vf_engine.errors import InputError
from vf_engine.events.types import NUMBERS_PER_PLAY
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest, RecordedTrace
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

FORK_ROLLOUTS = 4


def standing_traces(detail: EpisodeDetail) -> list[RecordedTrace]:
    """Those of the play whose result counts, its abandoned attempts included."""
    main = detail.main_trace
    return traces_of_play(detail, main.start.trace) if main else []


def traces_of_play(detail: EpisodeDetail, trace: int) -> list[RecordedTrace]:
    play = trace // NUMBERS_PER_PLAY
    return [each for number, each in detail.traces.items() if number // NUMBERS_PER_PLAY == play]


def forkable_traces(detail: EpisodeDetail) -> dict[str, RecordedTrace]:
    """By agent. One that played several times, as in best-of-n, is `NAME`, `NAME:2` and so on."""
    traces: dict[str, RecordedTrace] = {}
    plays: Counter[str] = Counter()
    for trace in standing_traces(detail):
        if not (trace.is_abandoned or trace.is_direct_call):
            plays[trace.agent] += 1
            count = plays[trace.agent]
            traces[trace.agent if count == 1 else f"{trace.agent}:{count}"] = trace
    return traces


def forked_trace(detail: EpisodeDetail, agent: str | None) -> RecordedTrace | None:
    """That of the agent that counts, or of the one named."""
    return detail.main_trace if agent is None else forkable_traces(detail).get(agent)


def turns_of(detail: EpisodeDetail, agent: str | None) -> list[RecordedRequest]:
    """Raises InputError."""
    trace = forked_trace(detail, agent)
    if trace is None and agent is not None:
        names = ", ".join(forkable_traces(detail)) or "none"
        raise InputError(f"the episode has no agent {agent!r}; its agents are: {names}")
    requests = trace.root.requests if trace else []
    return [request for request in requests if request.event.purpose == "turn"]


def is_fork_turn(
    store: RunStore, row: Row, detail: EpisodeDetail, request: RecordedRequest
) -> bool:
    """Whether a fork's episode leaves its parent's at this request."""
    derivation, thread = store.started.derivation, request.thread
    return bool(
        derivation
        and row.origin
        and (request.event.purpose, request.ordinal) == ("turn", row.origin.forked_at)
        and thread.number == 0
        and request.divergence is None
        and thread.trace is forked_trace(detail, derivation.agent)
    )


def expected_calls(
    detail: EpisodeDetail, turns: Iterable[RecordedRequest], rollouts: int, *, is_typed: bool
) -> int:
    """The live calls of forks from those turns, if each is as long as the episode was.
    `is_typed` says that the turn's own reply is given."""
    numbers = sorted(r.event.request for trace in standing_traces(detail) for r in trace.requests)
    left = {number: len(numbers) - place for place, number in enumerate(numbers)}
    return rollouts * sum(left[turn.event.request] - is_typed for turn in turns)
