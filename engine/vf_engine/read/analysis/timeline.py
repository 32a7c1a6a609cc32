"""Where an episode's time went: a lane for each agent and sub-agent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from vf_engine.events.types import RetryDecided
from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest, RecordedTrace, Thread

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
]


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
    """None for the episode's own, which holds the waits between its attempts."""
    spans: list[Span]


def lanes_of(detail: EpisodeDetail, now: float | None) -> list[Lane]:
    """`now` closes what is still under way. A span whose times aren't known is left out."""
    lanes = [Lane(None, [span for a in detail.attempts for span in _backoff(a.retry)])]
    for trace in detail.traces.values():
        for thread in trace.threads.values():
            spans = [*_phases(trace), *_backoff(trace.retry)] if thread.number == 0 else []
            until = now if thread.is_open else None
            spans += [span for request in thread.requests for span in _spans(request, until)]
            lanes.append(Lane(thread, spans))
    timed = (Lane(lane.thread, [s for s in lane.spans if s.end >= s.start]) for lane in lanes)
    return [lane for lane in timed if lane.spans]


def _backoff(retry: RetryDecided | None, request: RecordedRequest | None = None) -> Iterator[Span]:
    if retry and retry.wait:
        label = f"before {retry.level} retry {retry.number}"
        yield Span("backoff", retry.time, retry.time + retry.wait, label, request)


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
            yield Span("failed", call.started, end, f"{request.label}: {call.end.error}", request)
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
