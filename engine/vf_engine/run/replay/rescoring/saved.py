"""What a rescore is given of its parent's episode."""

from collections import defaultdict
from dataclasses import dataclass, field

from vf_engine.coerce import as_dict, as_float
from vf_engine.events import types as ev
from vf_engine.events.records import Outcome, Scores, Scoring
from vf_engine.jsonio import Json
from vf_engine.read.formats.verifiers_v1.records import reward_of
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.run.calls.recording import RecordedExchange
from vf_engine.run.rollout.counts import RolloutCounts


@dataclass(eq=False)
class SavedTrace:
    """One of those that count, of an agent's."""

    start: ev.TraceStarted
    outcome: Outcome
    """With the env's changes."""
    row: Json
    """From `traces.jsonl`."""
    calls: list[ev.CallFinished]
    scoring: Scoring | None

    @property
    def can_be_scored(self) -> bool:
        """Nothing but its scoring failed, if anything did."""
        scoring = self.scoring
        if scoring is None or self.outcome.stop == "cancelled":
            return False
        return self.outcome.ok or scoring.failed or scoring.final is not None

    @property
    def played(self) -> Scores:
        """What it ended with when the env ran."""
        return (self.scoring and self.scoring.final) or _scores(self.row)


@dataclass
class SavedEpisode:
    events: list[ev.EpisodeEvent]
    """Of the play whose result counts, its abandoned attempts included, without its last."""
    row: Json | None
    """None where the parent's files are damaged."""
    finished: ev.EpisodeFinished | None = None
    traces: list[SavedTrace] = field(default_factory=list)
    """In the order that they were scored."""
    direct_calls: dict[int, RecordedExchange | None] = field(default_factory=dict)
    """By trace, those that a reward may have made, and so may make again."""

    @property
    def can_be_scored(self) -> bool:
        ends = [event for event in self.events if type(event) is ev.AttemptFinished]
        if not (self.traces and ends and self.finished) or ends[-1].errors:
            return False
        has_a_cause = self.finished.status == "ok" or any(
            trace.scoring and (trace.scoring.failed or trace.scoring.final is not None)
            for trace in self.traces
        )
        return has_a_cause and all(trace.can_be_scored for trace in self.traces)


def saved_episode(events: list[ev.Event], detail: EpisodeDetail, row: Json | None) -> SavedEpisode:
    """`events` are all of the episode's."""
    episode = _standing_play(events, row)
    attempt = detail.final_attempt
    if row is None or episode.row is None or attempt is None:
        return episode
    calls: dict[int, list[ev.CallFinished]] = defaultdict(list)
    ends: dict[int, ev.TraceFinished] = {}
    final = {trace.start.trace: trace for trace in attempt.traces if not trace.is_abandoned}
    order: dict[int, int] = {}
    for event in episode.events:
        if type(event) is ev.CallFinished:
            calls[event.trace].append(event)
        elif type(event) is ev.TraceFinished:
            ends[event.trace] = event
        elif type(event) is ev.PhaseStarted and event.phase == "scoring" and event.trace in final:
            order[event.trace] = len(order)
        elif type(event) is ev.TraceStarted and event.is_direct_call and order:
            episode.direct_calls[event.trace] = None
    rows = {saved["id"]: saved for saved in row["traces"]}
    for number in sorted(final, key=lambda number: order.get(number, 0)):
        start, outcome = final[number].start, final[number].outcome
        if outcome and number in ends and (saved := rows.get(start.id)):
            scoring = ends[number].scoring or _inferred(ends[number].outcome, saved)
            episode.traces.append(SavedTrace(start, outcome, saved, calls[number], scoring))
    return episode


def _standing_play(events: list[ev.Event], row: Json | None) -> SavedEpisode:
    standing = SavedEpisode([], None)
    play: list[ev.EpisodeEvent] = []
    for event in events:
        if type(event) is ev.EpisodeFinished and event.status != "cancelled":
            standing = SavedEpisode(play, row, event)
        if type(event) in (ev.EpisodeFinished, ev.EpisodeRequeued):
            play = []
        elif isinstance(event, ev.EpisodeEvent):
            play.append(event)
    return standing


def _scores(row: Json) -> Scores:
    return Scores(
        {name: reward_of(part) for name, part in as_dict(row.get("rewards")).items()},
        {name: as_float(value) for name, value in as_dict(row.get("metrics")).items()},
    )


def _inferred(outcome: Outcome, row: Json) -> Scoring | None:
    """For a run of format 1. `outcome` is the one that the trace finished with."""
    has_replied = any(node.get("sampled") for node in row["nodes"])
    if not row["timing"]["scoring"]["start"] or not (outcome.ok or has_replied):
        return None
    timed_out = outcome.stop == "scoring_timeout"
    counts = {k: v for k, v in outcome.metrics.items() if k in RolloutCounts().metrics()}
    return Scoring(
        stop="agent_completed" if timed_out else outcome.stop,
        after=Scores(outcome.rewards, outcome.metrics),
        failed=timed_out or not outcome.ok,
        is_timeout=bool(row.get("is_timeout")) and not timed_out,
        before=Scores({}, counts),
        # verifiers' judges add to this list.
        added_info=["judge_calls"],
        is_inferred=True,
    )
