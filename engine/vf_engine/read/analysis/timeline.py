"""Where an episode's time went: a lane for each agent and sub-agent."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Literal

from vf_engine.events.types import RetryDecided
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedAttempt, RecordedRequest, RecordedTrace, Thread

Kind = Literal[
    "setup",
    "waiting",
    "model",
    "compaction",
    "failed",
    "tool",
    "backoff",
    "scoring",
    "replayed",
    "typed",
    "held",
    "harness",
]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Span:
    kind: Kind
    start: float
    end: float
    label: str
    request: RecordedRequest | None = None


@dataclass(frozen=True)
class Lane:
    thread: Thread | None
    """None for the episode's own, which holds the env's time and the waits between attempts."""
    spans: list[Span]


def lanes_of(detail: EpisodeDetail, now: float | None) -> list[Lane]:
    """`now` closes what is still under way. A span whose times aren't known is left out."""
    lanes = [Lane(None, [span for a in detail.attempts for span in _backoff(a.retry)])]
    lanes[0].spans.extend(span for attempt in detail.attempts for span in _env(attempt, now))
    for trace in detail.traces.values():
        for thread in trace.threads.values():
            spans = [*_phases(trace), *_backoff(trace.retry)] if thread.number == 0 else []
            until = now if thread.is_open else None
            spans += [span for request in thread.requests for span in _spans(request, until)]
            if thread.number == 0:
                spans += _harness(trace, spans, now)
            lanes.append(Lane(thread, spans))
    timed = (Lane(lane.thread, [s for s in lane.spans if s.end >= s.start]) for lane in lanes)
    return [lane for lane in timed if lane.spans]


def _backoff(retry: RetryDecided | None, request: RecordedRequest | None = None) -> Iterator[Span]:
    if retry and retry.wait:
        label = f"before {retry.level} retry {retry.number}"
        yield Span("backoff", retry.time, retry.time + retry.wait, label, request)


def _gaps(start: float, end: float | None, busy: list[Interval]) -> Iterator[Interval]:
    if end is None or not start > 0:
        return
    for begins, ends in (*sorted(each for each in busy if each[1] >= each[0]), (end, end)):
        if min(begins, end) > start:
            yield start, min(begins, end)
        start = max(start, ends)


def _is_followed_live(trace: RecordedTrace) -> bool:
    """Another program played it, and we have the time of each call. What it did between them is
    known only as what is left over."""
    requests = trace.requests
    is_captured = all(request.event.wire for request in requests)
    return trace.is_observed and not trace.is_direct_call and is_captured


def _end_of(trace: RecordedTrace, now: float | None) -> float | None:
    return trace.finished if trace.outcome else now


def _env(attempt: RecordedAttempt, now: float | None) -> Iterator[Span]:
    agents = [trace for trace in attempt.traces if not trace.is_direct_call]
    if agents and all(map(_is_followed_live, agents)):
        busy = [(trace.start.time, _end_of(trace, now) or inf) for trace in agents]
        busy += [(span.start, span.end) for trace in agents for span in _backoff(trace.retry)]
        for start, end in _gaps(attempt.start.time, attempt.end.time if attempt.end else now, busy):
            yield Span("harness", start, end, "the env's own code")


def _harness(trace: RecordedTrace, spans: list[Span], now: float | None) -> list[Span]:
    if not _is_followed_live(trace):
        return []
    calls = [call.started for call in trace.calls]
    held = [
        Span("held", since, min(ends), why)
        for since, why in trace.holds
        if (ends := [t for t in (*calls, _end_of(trace, now)) if t is not None and t >= since])
    ]
    others = (request for request in trace.requests if request.thread.number)
    busy = [*spans, *held, *(span for request in others for span in _spans(request, now))]
    gaps = _gaps(trace.start.time, _end_of(trace, now), [(span.start, span.end) for span in busy])
    first = min(calls, default=inf)
    return held + [
        Span("harness", start, end, "starting" if end <= first else "the harness, or the env")
        for start, end in gaps
    ]


def _phases(trace: RecordedTrace) -> Iterator[Span]:
    if trace.outcome and trace.finished:
        phases, start = trace.outcome.phases, trace.start.time
        if seconds := phases.get("boot", 0) + phases.get("setup", 0):
            yield Span("setup", start, start + seconds, "setup")
        if seconds := phases.get("finalize", 0) + phases.get("scoring", 0):
            yield Span("scoring", trace.finished - seconds, trace.finished, "finalize and scoring")


def _spans(request: RecordedRequest, now: float | None) -> Iterator[Span]:
    answered = request.calls[0].started if request.calls else now
    if request.awaited and answered is not None:
        yield Span("typed", request.awaited.time, answered, f"{request.label}: a person", request)
    for call in request.calls:
        if (end := call.end.time if call.end else now) is None:
            continue
        if call.end and call.end.error:
            label = f"{request.label}: {error_line(call.end.error)}"
            yield Span("failed", call.started, end, label, request)
        elif call.end and call.end.source != "live":
            source = call.end.source
            yield Span(source, call.started, end, f"{request.label}: {source}", request)
        elif request.compaction:
            yield Span("compaction", call.started, end, request.label, request)
        else:
            first = call.first_token or (call.started if call.end else end)
            if first > call.started:
                yield Span("waiting", call.started, first, f"{request.label}: first token", request)
            yield Span("model", first, end, request.label, request)
        yield from _backoff(call.retry, request)
    # The observed tools of one turn share a span.
    names: dict[tuple[float, float], list[str]] = {}
    for use in request.tools:
        if (end := use.end.time if use.end else now) is not None:
            names.setdefault((use.start.time, end), []).append(use.start.name)
    for (start, end), called in names.items():
        yield Span("tool", start, end, f"{request.label}: {', '.join(called)}", request)
