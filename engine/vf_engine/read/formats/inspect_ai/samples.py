"""A sample, or its summary, as an episode."""

from collections.abc import Hashable
from typing import Any

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events.records import CUT_OFF_FINISHES, Error, Limit, Outcome, Reward, Usage, known
from vf_engine.jsonio import Json
from vf_engine.read.formats.inspect_ai.messages import converted, resolved
from vf_engine.read.formats.inspect_ai.turns import Timeline, sampling_of, usage_of
from vf_engine.read.formats.saved.episode_events import summary_of
from vf_engine.read.formats.saved.episodes import (
    SavedEpisode,
    Trace,
    Turn,
    conversation,
    no_total,
    spec_of,
)
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.records import dated, raised

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_PHASES = {"init": "setup", "solvers": "agent", "scorers": "scoring"}
_COUNTED_LIMITS = ("message", "token", "turn", "time", "working")


def score_value(value: Any) -> float | None:
    """Inspect takes what it can't read for 0. Here that is unscored."""
    if type(value) is str:
        return _GRADES.get(value, _WORDS.get(value.lower(), as_float(value)))
    return as_float(value)


def scores_of(sample: Json) -> Json:
    """The earliest logs have one score, with no name."""
    return as_dict(sample.get("scores")) or (
        {"score": sample["score"]} if sample.get("score") else {}
    )


def task_of(sample: Json) -> Json:
    given = resolved(sample.get("input"), as_dict(sample.get("attachments")))
    prompt = [*map(converted, as_dicts(given))] if type(given) is list else given
    metadata = as_dict(sample.get("metadata"))
    task = {"name": as_text(sample.get("id")), "id": sample.get("id"), "prompt": prompt}
    task |= {"answer": sample.get("target"), "choices": sample.get("choices"), "metadata": metadata}
    return {key: value for key, value in task.items() if value not in (None, "", {})}


class Samples:
    """Reads the samples of one log."""

    def __init__(self, header: Json) -> None:
        spec = as_dict(header.get("eval"))
        plan = as_dict(header.get("plan"))
        self._sampling = sampling_of(spec.get("model_generate_config")) | sampling_of(
            plan.get("config")
        )
        self._settings = {"model": spec.get("model"), **self._sampling}
        self._solver = "+".join(as_text(step.get("solver")) for step in as_dicts(plan.get("steps")))
        self.spec = spec_of(self._settings, self._solver, self._sampling)
        ids = as_dict(spec.get("dataset")).get("sample_ids")
        ids = ids if type(ids) is list else []
        self._positions = {}
        if not all(type(each) is int and each >= 0 for each in ids):
            self._positions = {as_text(each): position for position, each in enumerate(ids)}
        scorers = as_dicts(spec.get("scorers"))[:1]
        self._declared = [
            as_text(s.get("score_name") or s.get("name")).rpartition("/")[2] for s in scorers
        ]
        self.scorer: str | None = None
        """The first, whose score is the reward."""

    def _task_id(self, sample: Json) -> Hashable:
        name = sample.get("id")
        if self._positions or type(name) is not int:
            return self._positions.get(as_text(name), as_text(name))
        return name

    def summary(self, sample: Json, *, is_whole: bool) -> EpisodeSummary:
        """From a whole sample, or from what an archive lists of it."""
        summary = summary_of(self.episode(sample) if is_whole else self._brief(sample))
        row = summary.row
        row.seconds = as_float(sample.get("total_time")) or row.seconds
        if not is_whole:
            row.tally.turns = as_int(sample.get("turn_count")) or 0
            row.tally.retries = as_int(sample.get("retries")) or 0
        return summary

    def _brief(self, sample: Json) -> SavedEpisode:
        """With no turns, and no task: all that a summary can tell."""
        started, ended = dated(sample.get("started_at")), dated(sample.get("completed_at"))
        usages = [usage_of(as_dict(each)) for each in as_dict(sample.get("model_usage")).values()]
        outcome = self._outcome(sample)
        has_no_total = type(as_dict(scores_of(sample).get(self.scorer or "")).get("value")) is dict
        return SavedEpisode(
            {},
            [Trace([], outcome, spec=self.spec)],
            started,
            ended,
            id=as_text(sample.get("uuid")),
            task_id=self._task_id(sample),
            rollout=max(0, (as_int(sample.get("epoch")) or 1) - 1),
            usage=Usage.aggregate(usages),
            caveat=no_total(outcome.rewards) if has_no_total and outcome.total is None else None,
        )

    def episode(self, sample: Json, *, is_running: bool = False) -> SavedEpisode:
        episode, attachments = self._brief(sample), as_dict(sample.get("attachments"))
        episode.task = task_of(sample)
        events = as_dicts(sample.get("events") or as_dict(sample.get("transcript")).get("events"))
        timeline = Timeline(sample, events, is_running=is_running)
        messages = as_dicts(resolved(sample.get("messages"), attachments))
        trace = episode.traces[0]
        trace.turns, trace.unsent = timeline.solver, timeline.finish(messages)
        if not trace.turns:
            # Its events weren't saved, or it was imported from another program.
            given = sum(message.get("source") == "input" for message in messages)
            trace.unsent = [*map(converted, messages)]
            trace.turns = conversation(trace.unsent, self._settings, given)
        elif trace.turns[0].settings:
            trace.spec = spec_of(trace.turns[0].settings, self._solver, self._sampling)
        if known(episode.started) is None and events:
            episode.started = dated(events[0].get("timestamp"))
            episode.ended = dated(events[-1].get("timestamp"))
        if is_running:
            trace.outcome = None
        elif trace.outcome:
            _add_detail(trace.outcome, sample, trace.turns, events)
        episode.traces += [
            _scorer(name, turns) for name, turns in timeline.scorers.items() if turns
        ]
        episode.failed_attempts = [
            self._retried(sample, each) for each in as_dicts(sample.get("error_retries"))
        ]
        return episode

    def _retried(self, sample: Json, retry: Json) -> Trace:
        """Inspect keeps its events from the last call onwards."""
        timeline = Timeline(sample, retry.get("events"))
        timeline.finish([])
        return Trace(
            timeline.solver, Outcome(False, "error", errors=[_error(retry)]), spec=self.spec
        )

    def _outcome(self, sample: Json) -> Outcome:
        error, limit = sample.get("error"), sample.get("limit")
        outcome = Outcome(not error, "error" if error else "agent_completed", has_weights=False)
        outcome.errors = [_error(error)] if error else []
        if limit:
            kind, value = (
                as_text(as_dict(limit).get("type", limit)),
                as_float(as_dict(limit).get("limit")),
            )
            outcome.stop, outcome.truncated = f"{kind}_limit", True
            if kind in _COUNTED_LIMITS and value is not None:
                outcome.limit = Limit(None, value, value)
        scores = scores_of(sample)
        if self.scorer is None and scores:
            self.scorer = next(
                (name for name in self._declared if name in scores), next(iter(scores))
            )
        for scorer, score in scores.items():
            value = as_dict(score).get("value")
            parts = value if type(value) is dict else {scorer: value}
            for name, part in parts.items():
                is_taken = parts is value and (name in scores or name in outcome.rewards)
                amount = score_value(part)
                outcome.rewards[f"{scorer}_{name}" if is_taken else name] = (
                    None if amount is None else Reward(amount)
                )
                if scorer == self.scorer and len(parts) == 1:
                    outcome.total = amount
        return outcome


def _error(saved: Any) -> Error:
    error = raised(as_text(as_dict(saved).get("message", saved)))
    error.traceback = as_text(as_dict(saved).get("traceback")) or None
    return error


def _scorer(name: str, turns: list[Turn]) -> Trace:
    errors = [turns[-1].error] if turns[-1].error else []
    outcome = Outcome(not errors, "error" if errors else "agent_completed", errors=errors)
    return Trace(turns, outcome, agent=name or "scorer", trainable=False)


def _add_detail(outcome: Outcome, sample: Json, turns: list[Turn], events: list[Json]) -> None:
    outcome.truncated |= bool(turns) and turns[-1].finish_reason in CUT_OFF_FINISHES
    scores = {
        name: {
            key: value for key, value in as_dict(score).items() if value not in (None, "", [], {})
        }
        for name, score in scores_of(sample).items()
    }
    kept = {"scores": scores} | {key: sample.get(key) for key in ("limit", "invalidation", "store")}
    attachments = as_dict(sample.get("attachments"))
    outcome.info = {key: resolved(value, attachments) for key, value in kept.items() if value}
    ends = {as_text(e.get("id")): e for e in events if e.get("event") == "span_end"}
    for event in events:
        phase = (
            _PHASES.get(as_text(event.get("type"))) if event.get("event") == "span_begin" else None
        )
        if phase and (end := ends.get(as_text(event.get("id")))):
            seconds = known(dated(end.get("timestamp")) - dated(event.get("timestamp")))
            outcome.phases |= {} if seconds is None else {phase: seconds}
