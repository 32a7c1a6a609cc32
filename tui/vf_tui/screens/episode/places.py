"""Where the user is within an episode, and what each place is called."""

from dataclasses import dataclass

from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest, RecordedTrace, Thread
from vf_tui.render.lines import Span
from vf_tui.render.marks import CANCELLED, FAILED, RUNNING, UNSCORED, reward_mark

Address = tuple[int, int, int | None]
"""A trace, a thread and a request, by number. It outlasts an episode's being read again."""


@dataclass(frozen=True)
class Place:
    thread: Thread
    request: RecordedRequest | None = None

    @property
    def address(self) -> Address:
        request = self.request.event.request if self.request else None
        return self.thread.trace.start.trace, self.thread.number, request


def request_at(place: Place | None) -> RecordedRequest | None:
    """For a whole thread, its last request."""
    if place is None or not place.thread.requests:
        return None
    return place.request or place.thread.requests[-1]


def place_at(detail: EpisodeDetail, address: Address) -> Place | None:
    trace, thread, request = address
    if request is not None and request in detail.requests:
        return Place(detail.requests[request].thread, detail.requests[request])
    found = detail.traces.get(trace)
    return Place(found.threads.get(thread, found.root)) if found else None


def same_place(detail: EpisodeDetail, place: Place) -> Place | None:
    """In another replay of the episode, which may number its requests otherwise, or have fewer."""
    trace, thread, _ = place.address
    found = place_at(detail, (trace, thread, None))
    if found and place.request and (requests := found.thread.requests):
        return Place(found.thread, requests[min(place.request.index, len(requests) - 1)])
    return found


def latest_place(detail: EpisodeDetail) -> Place | None:
    """Where a live episode is at work."""
    if not detail.traces:
        return None
    if waiting := next((r for r in detail.requests.values() if r.waits_for_a_person), None):
        return Place(waiting.thread, waiting)
    for request in (detail.requests[number] for number in sorted(detail.requests, reverse=True)):
        if request.thread.is_open:
            return Place(request.thread, request)
    root = next(reversed(detail.traces.values())).root
    return Place(root, root.requests[-1] if root.requests else None)


def main_place(detail: EpisodeDetail) -> Place | None:
    """Where a finished episode's story is: where it diverged, else the trace that failed, else
    the one that counts."""
    diverged = (request for request in detail.requests.values() if request.divergence)
    if request := next(diverged, None):
        return Place(request.thread, request)
    failed = (t for t in detail.traces.values() if t.error and not t.is_abandoned)
    best = next(failed, detail.main_trace)
    return Place(best.root) if best else None


def thread_mark(thread: Thread, full: float = 1.0) -> Span:
    """`full` is the run's full reward, which a sub-agent has no use for."""
    if thread.number:
        return RUNNING if thread.end is None else FAILED if thread.end.error else UNSCORED
    if (outcome := thread.trace.outcome) is None:
        return RUNNING
    if outcome.stop == "cancelled":
        return CANCELLED
    return reward_mark(outcome.reward, full) if outcome.ok else FAILED


def trace_name(trace: RecordedTrace) -> str:
    has_retries = trace.ordinal > 1 or trace.replacement is not None
    return f"{trace.agent} #{trace.ordinal}" if has_retries else trace.agent


def place_name(place: Place) -> str:
    thread, attempt = place.thread, place.thread.trace.attempt
    parts = (
        f"attempt {attempt.ordinal}" if attempt.ordinal > 1 or attempt.next else "",
        trace_name(thread.trace),
        thread.label if thread.number else "",
        place.request.label if place.request else "",
    )
    return " › ".join(part for part in parts if part)
