"""Numbers as people read them. What is unknown is a dash, never 0."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import isnan

from msgspec.structs import replace

from vf_engine.events.records import Tally, Usage
from vf_engine.events.types import CallFinished, RetryDecided

UNKNOWN = "–"
TOO_FEW = "too few tasks for an interval"
_ROUNDING = 1e-15
"""What is left when parts such as 0.3, -0.1 and -0.2 are summed."""


def clock(seconds: float | None) -> str:
    if seconds is None or isnan(seconds):
        return UNKNOWN
    minutes, second = divmod(int(max(0, seconds)), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def duration(seconds: float | None) -> str:
    if seconds is None or isnan(seconds):
        return UNKNOWN
    if seconds < 1:
        return f"{seconds * 1000:z.0f}ms"
    return f"{seconds:.1f}s" if seconds < 60 else clock(seconds)


def compact(number: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            scaled = number / size
            return f"{scaled:.1f}{unit}" if scaled < 9.95 else f"{scaled:.0f}{unit}"
    return f"{number:z.0f}"


def estimate(number: float, is_estimated: bool) -> str:
    return f"~{compact(number)}" if is_estimated else compact(number)


def score(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 1000 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    if abs(value) < _ROUNDING:
        value = 0.0
    # A small reward must not look like none at all.
    return f"{value:z.2f}" if value == 0 or 0.005 <= abs(value) < 1000 else f"{value:.3g}"


def signed(value: float | None) -> str:
    return f"+{score(value)}" if value is not None and value >= _ROUNDING else score(value)


def interval_text(interval: Sequence[float] | None, shown: Callable[[float], str] = score) -> str:
    return " to ".join(map(shown, interval)) if interval else UNKNOWN


def money(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.1 else f"${dollars:z.4f}"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def retry_count(retry: RetryDecided) -> str:
    return str(retry.number) if retry.budget is None else f"{retry.number}/{retry.budget}"


def tally_tokens(tally: Tally) -> str:
    return estimate(tally.tokens, tally.estimated) if tally.tokens else UNKNOWN


def _usage_text(usage: Usage, estimated: bool) -> str:
    cached = f" ({compact(usage.cached_input_tokens)} cached)" if usage.cached_input_tokens else ""
    thought = f" ({compact(usage.reasoning_tokens)} reasoning)" if usage.reasoning_tokens else ""
    cost = "" if usage.cost is None else f" · {money(usage.cost)}"
    return (
        f"{estimate(usage.input_tokens, estimated)} in{cached} · "
        f"{estimate(usage.completion_tokens, estimated)} out{thought}{cost}"
    )


def age(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(0, seconds):.0f}s"


def usage_text(end: CallFinished) -> str | None:
    """One call's; None if it has none."""
    return _usage_text(usage, end.estimated) if (usage := _as_paid(end)) else None


def spend_text(ends: list[CallFinished]) -> str | None:
    """The usage of some calls together; None if none of them has any."""
    usage = Usage.aggregate(filter(None, map(_as_paid, ends)))
    return _usage_text(usage, any(end.estimated for end in ends)) if usage else None


def stand_ins_text(ends: list[CallFinished]) -> str:
    """As in " (3 replayed, 1 typed)". Empty where a model answered every call."""
    sources = Counter(end.source for end in ends if end.source != "live")
    said = ", ".join(f"{calls:,} {source}" for source, calls in sources.items())
    return f" ({said})" if said else ""


def _as_paid(end: CallFinished) -> Usage | None:
    """A replayed call keeps its recorded usage, but cost nothing this time."""
    return replace(end.usage, cost=None) if end.usage and end.source != "live" else end.usage
