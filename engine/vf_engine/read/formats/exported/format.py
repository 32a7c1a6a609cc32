"""Reopening our own export, which has an episode's messages and results but not its calls."""

from dataclasses import replace

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events.records import Outcome, Reward, Tally
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.episodes import SavedEpisode, Trace, Turn, conversation, spec_of
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.formats.saved.messages import chat_message, chat_tools
from vf_engine.read.formats.saved.records import error_of
from vf_engine.read.formats.saved.rows import RowsFormat

_COUNTS = ("input_tokens", "output_tokens", "retries", "compactions")


class ExportFormat(RowsFormat):
    NAME = "vf-tui export"
    CAPABILITIES = replace(RowsFormat.CAPABILITIES, has_mixed_task_data=False)

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        return {"messages", "other_agents", "status"} <= record.keys()

    @classmethod
    def episode(cls, record: Json) -> SavedEpisode:
        if type(record.get("messages")) is not list:
            raise ValueError("it has no messages")
        task = as_dict(record.get("task_data"))
        main, *others = (
            _trace(each, task) for each in (record, *as_dicts(record.get("other_agents")))
        )
        if main.outcome and "trace_reward" not in record:
            main.outcome.total, main.outcome.ok = (
                as_float(record.get("reward")),
                record.get("status") == "ok",
            )
        return SavedEpisode(
            task,
            [main, *others],
            task_id=as_int(record.get("task")),
            task_key=as_text(record.get("task_key")),
            rollout=as_int(record.get("rollout")),
            env=as_text(record.get("env")) or None,
            step=as_int(record.get("step")),
        )

    @classmethod
    def summarise(cls, episode: SavedEpisode, record: Json) -> EpisodeSummary:
        """The row is as it was exported, since it counted calls that the export doesn't hold."""
        summary = super().summarise(episode, record)
        row, status = summary.row, record.get("status")
        row.status = "ok" if status == "ok" else "failed" if status == "failed" else "cancelled"
        row.reward, row.seconds = as_float(record.get("reward")), as_float(record.get("seconds"))
        row.error = as_text(record.get("error")) or None
        row.stops = (
            tuple(map(as_text, record["stops"])) if type(record.get("stops")) is list else ()
        )
        row.truncated = record.get("truncated") is True
        row.group = as_text(record.get("group")) or None
        row.tally = Tally(as_int(record.get("turns")) or 0, cost=as_float(record.get("cost")))
        for name in _COUNTS:
            setattr(row.tally, name, as_int(record.get(name)) or 0)
        row.tally.estimated = record.get("tokens_estimated") is True or not row.tally.tokens
        summary.kind = as_text(record.get("kind")) or None
        summary.records_stops = record.get("truncated") is not None
        summary.records_retries = record.get("retries") is not None
        summary.records_compactions = record.get("compactions") is not None
        return summary


def _messages(saved: object) -> list[Json]:
    """With the keys that they were exported with, and no others."""
    return [
        {key: value for key, value in chat_message(each).items() if key in each or key == "role"}
        for each in as_dicts(saved)
    ]


def _trace(saved: Json, task: Json) -> Trace:
    messages = _messages(saved.get("messages"))
    settings = {"model": saved.get("model"), **as_dict(saved.get("sampling"))}
    spec = spec_of(settings)
    if tools := chat_tools(saved.get("tools")):
        settings["tools"] = tools
    own_task = as_dict(saved.get("own_task_data")) or None
    turns, outcome = (
        conversation(messages, settings, _given(messages, own_task or task)),
        _outcome(saved),
    )
    if tools and not turns:
        # Tools were offered, so a request was made.
        turns = [Turn(messages, None, settings, error=next(reversed(outcome.errors), None))]
    return Trace(
        turns,
        outcome,
        unsent=messages,
        set_aside=_messages(saved.get("other_messages")),
        agent=as_text(saved.get("agent")) or "agent",
        trainable=saved.get("trainable") is not False,
        spec=spec,
        task=own_task,
    )


def _given(messages: list[Json], task: Json) -> int:
    """A prompt may hold examples of replies, which the model didn't write."""
    prompt = _messages(task.get("prompt"))
    starts = (0, 1) if prompt else ()
    return next((n + len(prompt) for n in starts if messages[n : n + len(prompt)] == prompt), 0)


def _outcome(saved: Json) -> Outcome:
    errors = [error_of(error) for error in as_dicts(saved.get("errors"))]
    ok = saved.get("ok")
    outcome = Outcome(
        ok if type(ok) is bool else not errors,
        as_text(saved.get("stop")) or None,
        errors=errors,
        metrics={name: as_float(value) for name, value in as_dict(saved.get("metrics")).items()},
        info=as_dict(saved.get("info")),
        phases={name: as_float(s) or 0.0 for name, s in as_dict(saved.get("phases")).items()},
        total=as_float(saved.get("trace_reward")),
    )
    for name, part in as_dict(saved.get("rewards")).items():
        score, weight = (as_float(as_dict(part).get(key)) for key in ("score", "weight"))
        outcome.rewards[name] = (
            None if score is None else Reward(score, 1.0 if weight is None else weight)
        )
        outcome.has_weights &= score is None or weight is not None
    return outcome
