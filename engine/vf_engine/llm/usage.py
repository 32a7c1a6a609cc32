"""The tokens and cost of a call, each counted once however the provider reports them."""

from typing import Any

from vf_engine.coerce import as_dict, as_float
from vf_engine.events.records import Usage
from vf_engine.jsonio import Json

_TICKS_PER_DOLLAR = 1e10


def read_usage(raw: Json) -> Usage | None:
    """From a chat completion's `usage`. None where it counts nothing."""
    prompt, completion = _count(raw, "prompt_tokens"), _count(raw, "completion_tokens")
    if prompt is None or completion is None or not (prompt or completion):
        return None
    cached = _count(raw.get("prompt_tokens_details"), "cached_tokens")
    if cached is None:
        cached = _count(raw, "prompt_cache_hit_tokens")
    reasoning = _count(raw.get("completion_tokens_details"), "reasoning_tokens")
    if reasoning is None:
        # SGLang has it here, and says 0 when it doesn't count it.
        reasoning = _count(raw, "reasoning_tokens") or None

    beside = (_count(raw, "total_tokens") or 0) - prompt - completion
    if beside > 0 and beside == cached:
        prompt += beside
    elif beside > 0:
        # Gemini and xAI bill for reasoning, and leave it out of the completion.
        completion += beside
        reasoning = reasoning or beside
    elif reasoning and reasoning > completion and "total_tokens" not in raw:
        completion += reasoning
    return Usage(
        prompt_tokens=max(0, prompt - (cached or 0)),
        completion_tokens=completion,
        cached_input_tokens=cached,
        reasoning_tokens=reasoning,
        cost=read_cost(raw),
    )


def write_usage(usage: Usage) -> Json:
    """As a chat completion has it."""
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "cost": usage.cost,
    }


def read_cost(raw: Json) -> float | None:
    """In dollars, whoever sends the bill."""
    cost = raw.get("cost", raw.get("estimated_cost"))
    charged = as_float(cost.get("total_cost") if isinstance(cost, dict) else cost)
    if charged is None and (ticks := as_float(raw.get("cost_in_usd_ticks"))) is not None:
        charged = ticks / _TICKS_PER_DOLLAR
    upstream = as_float(as_dict(raw.get("cost_details")).get("upstream_inference_cost"))
    # With the user's own provider key, a router's `cost` is only its fee. Otherwise it holds
    # the upstream cost already.
    if upstream and raw.get("is_byok", not charged):
        return (charged or 0.0) + upstream
    return charged


def _count(counts: Any, key: str) -> int | None:
    value = counts.get(key) if isinstance(counts, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None
