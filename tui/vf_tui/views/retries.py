"""The Retries tab: one timeline over calls, agents and the episode."""

from collections.abc import Iterable

from vf_engine.events.records import Usage
from vf_engine.events.types import RetryDecided
from vf_engine.store.episode import Call, EpisodeDetail, Trace
from vf_tui.text import bodies
from vf_tui.text.blocks import Block, heading, note
from vf_tui.text.format import clock, counted, duration, usage_text
from vf_tui.text.lines import Line, Span
from vf_tui.views.places import Place, place_name

_NONE = (
    "Nothing was retried.\n\n"
    "Calls are retried after a transient fault (--call-retries). Whole agents and episodes are "
    "retried only with --env.<agent>.retries.max-retries or --env.retries.max-retries."
)
_PENDING: Span = ("● under way", "live")


def retry_blocks(detail: EpisodeDetail) -> list[Block]:
    if not detail.retries:
        return [note("none", _NONE)]
    made = [retry.level for retry in detail.retries if retry.wait is not None]
    counts = [f"{made.count(level)} {level}" for level in ("call", "agent", "episode")]
    blocks = [
        heading("title", "Retries", None, ", ".join(counts), "enter opens the failed attempt")
    ]
    return blocks + [_retry(detail, index, retry) for index, retry in enumerate(detail.retries)]


def _retry(detail: EpisodeDetail, index: int, retry: RetryDecided) -> Block:
    place: Place | None
    succeeded: bool | None
    if retry.request is not None:
        request = detail.requests[retry.request]
        position = next(i for i, call in enumerate(request.calls) if call.retry is retry)
        place, calls = Place(request.thread, request), [request.calls[position]]
        name = place_name(place)
        following = request.calls[position + 1].end if position + 1 < len(request.calls) else None
        succeeded = None if following is None else following.error is None
    elif retry.trace is not None:
        trace = detail.traces[retry.trace]
        place, calls = Place(trace.root), _calls(detail, [trace])
        name = place_name(place)
        redone = trace.replacement.outcome if trace.replacement else None
        succeeded = redone.ok if redone else None
    else:
        attempt = next(attempt for attempt in detail.attempts if attempt.retry is retry)
        culprits = [trace for trace in attempt.traces if trace.error] or attempt.traces
        place, calls = (
            Place(culprits[-1].root) if culprits else None,
            _calls(detail, attempt.traces),
        )
        name = f"attempt {attempt.ordinal}"
        succeeded = attempt.next.end.ok if attempt.next and attempt.next.end else None

    if retry.wait is None:
        spent_all = retry.budget and retry.number >= retry.budget
        outcome: Line = [
            (
                f"✗ gave up after {retry.number} of {retry.budget}"
                if spent_all
                else "✗ not retried",
                "bad",
            )
        ]
    else:
        result = (
            _PENDING
            if succeeded is None
            else ("✓ succeeded", "ok")
            if succeeded
            else ("✗ failed", "bad")
        )
        outcome = [
            (f"waited {duration(retry.wait)}, then retry {retry.number} of {retry.budget} ", ""),
            result,
        ]
    rows: list[list[Line]] = [
        [[("cause", "dim")], [(str(retry.cause), "bad")]],
        [[("rule", "dim")], [(retry.rule, "")]],
        [[("then", "dim")], outcome],
    ]
    ends = [call.end for call in calls if call.end]
    if usage := Usage.aggregate(end.usage for end in ends if end.usage):
        spent = usage_text(usage, any(end.estimated for end in ends))
        rows.append([[("spent", "dim")], [(f"{spent} in {counted(len(ends), 'call')}", "dim")]])
    at = clock(retry.time - detail.attempts[0].start.time)
    head: Line = [(f"{at} ", "dim"), (f"↻ {retry.level}", "warn"), (f"  {name}", "strong")]
    return Block(("retry", index), head, bodies.table(None, rows), "faint", opens=place)


def _calls(detail: EpisodeDetail, traces: Iterable[Trace]) -> list[Call]:
    return [call for trace in traces for _, call in detail.calls(trace)]
