"""Why a trace stopped, in plain words."""

from vf_engine.events.records import (
    CUT_OFF_FINISHES,
    DIVERGED,
    INFERRED_END,
    NORMAL_FINISHES,
    REWARD_POSTED,
    TOKEN_LIMITS,
    AgentSpec,
    Limit,
)
from vf_engine.events.types import TAP
from vf_engine.read.store.recorded import RecordedTrace

_UNITS = {
    "max_turns": "turn",
    "max_input_tokens": "input token",
    "max_output_tokens": "output token",
    "max_total_tokens": "total token",
    "message_limit": "message",
    "token_limit": "token",
    "turn_limit": "turn",
    "time_limit": "second",
    "working_limit": "working second",
}
_PLAIN = {
    "": "",
    "agent_completed": "",
    "user_closed": "The env ended the conversation.",
    INFERRED_END: "No more requests came, so it is inferred to have ended.",
    REWARD_POSTED: "Its program posted its reward.",
    "cancelled": "It was cancelled before it finished.",
}


def explain_stop(trace: RecordedTrace, spec: AgentSpec | None) -> str:
    """Empty if it is still going, simply finished, or if its stop's name or its error says all."""
    if (outcome := trace.outcome) is None:
        return ""
    stop, error = outcome.stop or "", trace.error
    if outcome.limit is not None:
        return _limit_reached(stop, outcome.limit)
    if error and error.type == DIVERGED:
        return f"It stopped at a request that wasn't recorded: {error.message}"
    if error and stop.endswith("error"):
        return ""
    if stop == "context_overflow" and not trace.is_observed:
        said = "The prompt no longer fit the model's context."
        if trace.policy is None and outcome.ok:
            said += f" {_flag(trace, 'harness.compaction')} true would summarise and go on."
        return said
    if stop in _PLAIN:
        said = _PLAIN[stop]
    elif trace.is_observed:
        said = _observed_stop(stop)
    else:
        said = f"The task's stop condition `{stop}` was met."
    return f"{said} {_cut_reply(trace, spec)}".strip()


def _observed_stop(stop: str) -> str:
    if stop in _UNITS:
        return f"It reached its limit of {_UNITS[stop]}s."
    if stop == "compaction_failed":
        return "Compaction failed: the harness accepted no summary."
    return ""


def _flag(trace: RecordedTrace, setting: str) -> str:
    return f"--env.{trace.agent.replace('_', '-')}.{setting}"


def _limit_reached(stop: str, limit: Limit) -> str:
    change = f" Change it with {limit.flag}." if limit.flag else ""
    if stop == "compaction_failed":
        setting = f" The setting is {limit.flag}, now {limit.value:,.0f}." if limit.flag else ""
        return f"Compaction failed: {limit.reason}.{setting}"
    if stop.endswith("_timeout"):
        phase = stop.removesuffix("_timeout")
        return f"The {phase} phase ran past its timeout of {limit.value:g} seconds.{change}"
    unit = _UNITS.get(stop, stop) + ("" if limit.value == 1 else "s")
    about = "an estimated " if limit.estimated else ""
    used = "" if limit.reached == limit.value else f", having used {about}{limit.reached:,.0f}"
    return f"It reached its limit of {limit.value:,.0f} {unit}{used}.{change}"


def _cut_reply(trace: RecordedTrace, spec: AgentSpec | None) -> str:
    results = [result for request in trace.requests if (result := request.result)]
    reason = results[-1].finish_reason if results else "stop"
    if reason is None or reason in NORMAL_FINISHES:
        return ""
    if reason not in CUT_OFF_FINISHES:
        return f"Its last reply ended on the finish reason `{reason}`."
    limits = [
        key
        for key in (spec.sampling if spec else ())
        if key.key in TOKEN_LIMITS and isinstance(key.value, int)
    ]
    if trace.start.has_threads or (spec and spec.harness == TAP):
        cause = "the token limit."
    elif not limits:
        cause = f"the server's own token limit. Set one with {_flag(trace, 'sampling.max-tokens')}."
    else:
        key = limits[0]
        setting = f"sampling.{key.key.replace('_', '-')}"
        flag = f"--{setting}" if key.source == "run" else _flag(trace, setting)
        cause = f"the token limit ({key.key} is {key.value:,}). Change it with {flag}."
    return f"Its last reply was cut off at {cause}"
