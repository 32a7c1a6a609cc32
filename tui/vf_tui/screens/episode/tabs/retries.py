"""The Retries tab: one timeline over calls, agents and the episode, and how each call went."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

from vf_engine.events.types import RetryDecided
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import (
    RecordedAttempt,
    RecordedCall,
    RecordedRequest,
    RecordedTrace,
)
from vf_engine.read.store.rows import Row
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, Body, Drawn, Layout, heading, note
from vf_tui.render.lines import Line, Span, sized
from vf_tui.render.numbers import clock, counted, duration, spend_text, usage_text
from vf_tui.screens.episode.places import Place, place_name
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab

_NONE = (
    "Nothing was retried.\n\n"
    "Calls are retried after a transient fault (--call-retries). Whole agents and episodes are "
    "retried only with --env.<agent>.retries.max-retries or --env.retries.max-retries."
)
_NONE_OBSERVED = "No retry is on record."
_UNRECORDED = "This format records no retries: only a rollout's last attempt is saved."
_LOST = "verifiers saves no transcript of an attempt that it retries"
_CANCELLED: Span = "⊘ cancelled", "dim"
_MOST_CALLS = 100


def _blocks(episode: EpisodeView) -> list[Block]:
    store, detail = episode.store, episode.detail
    if not store.capabilities.records_retries:
        return [note("none", _UNRECORDED)]
    timeline = [(retry.time, _retry(detail, i, retry)) for i, retry in enumerate(detail.retries)]
    timeline += [(a.requeued, _rerun(detail, a, a.requeued)) for a in detail.attempts if a.requeued]
    blocks = [block for _, block in sorted(timeline, key=lambda entry: entry[0])]
    none = note("none", _NONE_OBSERVED if store.capabilities.is_observed else _NONE)
    return [*(blocks or [none]), *_call_blocks(detail)]


def _call_blocks(detail: EpisodeDetail) -> Iterable[Block]:
    requests = (request for trace in detail.traces.values() for request in trace.requests)
    calls = [(request, call) for request in requests for call in request.calls]
    if calls:
        shown = f"the first {_MOST_CALLS} of {len(calls):,}" if len(calls) > _MOST_CALLS else ""
        yield heading("calls", "Calls", None, shown)
    for number, (request, call) in enumerate(islice(calls, _MOST_CALLS)):
        body = Drawn(partial(_call_line, request, call))
        yield Block(("call", number), body=body, gap=False, opens=Place(request.thread, request))


def _call_line(
    request: RecordedRequest, call: RecordedCall, _layout: Layout, width: int
) -> list[Line]:
    end = call.end
    mark, ink = _result(end.error is None if end else None)
    said: Span = (end and usage_text(end)) or "", "dim"
    if end and end.error:
        said = error_line(end.error), "bad"
    whose = f"  {place_name(Place(request.thread))}"
    name = sized([(request.label, ""), (whose, "dim")], min(50, width * 2 // 5))
    line: Line = [(f"{mark[0]} ", ink), *name, (f"{duration(call.seconds):>6}  ", ""), said]
    return [sized(line, width)]


def _rerun(detail: EpisodeDetail, attempt: RecordedAttempt, time: float) -> Block:
    cause = attempt.end.cause if attempt.end else None
    if attempt.is_cancelled:
        why: Span = "it was cancelled", "dim"
    else:
        why = (error_line(cause), "bad") if cause else ("it had not failed", "dim")
    then = [_attempt_result(attempt.next) if attempt.next else ("not started", "dim")]
    wasted: RecordedAttempt | None = attempt
    if attempt is detail.final_attempt and not attempt.is_cancelled:
        wasted = attempt.next
        then.append((f", so attempt {attempt.ordinal} stands", "dim"))
    rows: dict[str, Line] = {"cause": [why], "rule": [("a re-run or a resume", "")], "then": then}
    body = _table(rows, _calls(wasted.traces if wasted else ()))
    head = _head(detail, time, "re-run", f"attempt {attempt.ordinal}")
    return Block(("rerun", attempt.ordinal), head, body, "faint", opens=_culprit(wasted or attempt))


def _retry(detail: EpisodeDetail, index: int, retry: RetryDecided) -> Block:
    place: Place | None
    rows: dict[str, Line] = {
        "cause": [(error_line(retry.cause), "bad")],
        "rule": [(retry.rule, "")],
    }
    if retry.is_lost:
        name = "" if retry.trace is None else detail.traces[retry.trace].agent
        head: Line = [("earlier ", "dim"), (f"↻ {retry.level}", "warn"), (f"  {name}", "strong")]
        rows["lost"] = [(_LOST, "")]
        return Block(("retry", index), head, bodies.labelled(rows), "faint")
    if retry.request is not None:
        request = detail.requests[retry.request]
        position = next(i for i, call in enumerate(request.calls) if call.retry is retry)
        place, calls = Place(request.thread, request), [request.calls[position]]
        name = place_name(place)
        following = request.calls[position + 1].end if position + 1 < len(request.calls) else None
        result = _result(None if following is None else following.error is None)
    elif retry.trace is not None:
        trace = detail.traces[retry.trace]
        place, calls = Place(trace.root), trace.calls
        name = place_name(place)
        redone = trace.replacement.outcome if trace.replacement else None
        result = _result(redone.ok if redone else None)
        if redone and redone.stop == "cancelled":
            result = _CANCELLED
    else:
        attempt = next(attempt for attempt in detail.attempts if attempt.retry is retry)
        place, calls = _culprit(attempt), _calls(attempt.traces)
        name = f"attempt {attempt.ordinal}"
        result = _attempt_result(attempt.next) if attempt.next else _result(None)

    of_budget = "" if retry.budget is None else f" of {retry.budget}"
    if retry.wait is None:
        spent_all = retry.budget is not None and 0 < retry.budget <= retry.number
        said = f"gave up after {retry.number} of {retry.budget}" if spent_all else "not retried"
        rows["then"] = [(f"✗ {said}", "bad")]
    else:
        said = f"waited {duration(retry.wait)}, then retry {retry.number}{of_budget} "
        rows["then"] = [(said, ""), result]
    head = _head(detail, retry.time, retry.level, name)
    return Block(("retry", index), head, _table(rows, calls), "faint", opens=place)


def _result(succeeded: bool | None) -> Span:
    if succeeded is None:
        return "● not finished", "live"
    return ("✓ succeeded", "ok") if succeeded else ("✗ failed", "bad")


def _attempt_result(attempt: RecordedAttempt) -> Span:
    return _CANCELLED if attempt.is_cancelled else _result(attempt.end.ok if attempt.end else None)


def _culprit(attempt: RecordedAttempt) -> Place | None:
    traces = [trace for trace in attempt.traces if trace.error] or attempt.traces
    return Place(traces[-1].root) if traces else None


def _head(detail: EpisodeDetail, time: float, level: str, name: str) -> Line:
    at = clock(time - detail.attempts[0].start.time)
    return [(f"{at} ", "dim"), (f"↻ {level}", "warn"), (f"  {name}", "strong")]


def _table(rows: dict[str, Line], calls: list[RecordedCall]) -> Body:
    ends = [call.end for call in calls if call.end]
    if spent := spend_text(ends):
        rows = {**rows, "spent": [(f"{spent} in {counted(len(ends), 'call')}", "dim")]}
    return bodies.labelled(rows)


def _calls(traces: Iterable[RecordedTrace]) -> list[RecordedCall]:
    return [call for trace in traces for call in trace.calls]


def _badge(row: Row) -> str:
    return f"↻{row.tally.retries}" if row.tally.retries else ""


TAB = Tab(
    name="retries",
    title="Retries",
    key="5",
    subject="what failed, and what came next",
    build=_blocks,
    badge=_badge,
)
