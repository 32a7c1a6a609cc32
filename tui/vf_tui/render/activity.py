"""An episode's name and state in a few words."""

from math import ceil

from vf_engine.events.records import HUMAN, NATURAL_STOPS
from vf_engine.events.types import StackSampled
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.activity import Activity
from vf_engine.read.store.rows import Cohort, Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.lines import Line, Span, sized, width_of
from vf_tui.render.marks import TRUNCATED as TRUNCATED
from vf_tui.render.marks import WAITING as WAITING
from vf_tui.render.marks import row_mark_within
from vf_tui.render.numbers import UNKNOWN, clock, retry_count, score

_DOING = {
    "setup": "setting up",
    "preparing": "preparing the prompt",
    "paused": "held by the pause",
    "throttled": "waiting for the server to have room",
    "waiting": "waiting for first token",
    "person": "waiting for you",
    "generating": "generating",
    "working": "working",
    "backoff": "retrying",
    "failed": "after a failed call",
    "finalize": "finalizing",
    "scoring": "scoring",
}
SLOW_SECONDS = 60
_TAIL_CHARS = 160


def waiting_for_a_person(store: RunStore) -> list[tuple[Row, Activity]]:
    if not (store.is_live and any(spec.model == HUMAN for spec in store.started.agents.values())):
        return []
    running = ((row, row.progress) for row in store.running.values() if row.progress)
    return [(row, doing) for row, progress in running for doing in progress.awaiting_a_person]


def row_label(row: Row) -> str:
    return f"{row.task}·{row.rollout}"


def cohort_label(cohort: Cohort) -> str:
    return f"{UNKNOWN if cohort.step is None else cohort.step} {cohort.kind} {cohort.env[:16]}"


def row_mark(row: Row) -> Span:
    return row_mark_within(row, 1.0)


def reward_words(row: Row) -> Line:
    """With that of the parent's episode, where it has one."""
    was = f"{score(row.origin.parent_reward)} → " if row.origin else ""
    return [(f"reward {was}", "dim"), (score(row.reward), "strong")]


def row_state(store: RunStore, row: Row, now: float, width: int = 0) -> Line:
    """With `width` to spare, a reply that is streaming shows its latest words."""
    if row.progress and (doing := row.progress.now):
        if not store.is_live:
            return [(f"last seen {_what(doing)}", "dim")]
        doing = next(iter(row.progress.awaiting_a_person), doing)
        line = _activity(doing, now, len(store.started.agents) > 1, width)
        if stuck := row.progress.stuck:
            return _stuck(stuck, line[-1], width)
        room = min(_TAIL_CHARS, width - sum(len(text) for text, _ in line) - 2)
        if doing.kind == "generating" and doing.request is not None and room > 8:
            reply = store.live_reply(row.number, doing.request, row.progress.calls[doing.request])
            if reply and (tail := reply.tool_calls or reply.content or reply.reasoning):
                cut = "…" if len(tail) > room else ""
                line.append((f" {cut}{' '.join(tail[-room:].split())}", "dim"))
        return line
    return [*_against_parent(row), *_ending(row)]


def _stuck(sample: StackSampled, since: Span, width: int) -> Line:
    """It takes the place of the activity, which the function's name says better."""
    ink = "warn" if sample.is_blocking else ""
    line: Line = [(f"{'blocking ' if sample.is_blocking else ''}in {sample.place}", ink)]
    room = width - len(since[0])
    return [*(sized(line, room) if 0 < room < width_of(line) else line), since]


def _against_parent(row: Row) -> Line:
    if row.origin is None or row.origin.forked_at is not None or row.stopped_at_a_difference:
        return []
    words = ["changed"] if row.has_changed else []
    if row.has_changed and row.standing != row.origin.parent_status:
        words = [f"was {row.origin.parent_status}"]
    if row.has_diverged:
        words.append("diverged, and went live")
    return [(f"{', '.join(words)} · ", "warn")] if words else []


def _ending(row: Row) -> Line:
    if row.status == "failed":
        return [
            (error_line(row.error or "failed"), "warn" if row.stopped_at_a_difference else "bad")
        ]
    if row.status != "ok":
        return [(row.status, "dim")]
    if unusual := [stop for stop in row.stops if stop not in NATURAL_STOPS]:
        return [(", ".join(dict.fromkeys(unusual)), "warn" if row.truncated else "")]
    if row.tally.remarks:
        return [("; ".join(row.tally.remarks), "warn")]
    if row.truncated:
        return [("reply cut off (length)", "warn")]
    return [(", ".join(dict.fromkeys(row.stops)) or "ok", "dim")]


def _what(doing: Activity) -> str:
    if doing.kind == "tool":
        return f"in tool {doing.detail}"
    if doing.kind == "env":
        return f"in Env.{doing.detail}"
    return "summarising" if doing.summarising and doing.kind == "generating" else _DOING[doing.kind]


def _activity(doing: Activity, now: float, names_agent: bool, width: int) -> Line:
    who = (doing.agent if names_agent else "") + (f"›sub {doing.thread}" if doing.thread else "")
    line: Line = [(f"{who} ", "strong")] if who else []
    retry = doing.retry
    # Another program's retry, which has no budget, is heard of only once its wait is over.
    if retry and retry.wait is not None and (retry.budget or now < retry.time + retry.wait):
        left = max(0, ceil(retry.time + retry.wait - now))
        level = "" if retry.level == "call" else f"{retry.level} "
        cause = retry.cause.status_code or retry.cause.type
        said = f"{level}retry {retry_count(retry)} in {left}s: {cause}"
        return [*line, (said, "warn"), (f" {error_line(retry.cause.message)}", "dim")]
    if doing.kind == "failed":
        failed = f"call failed {clock(now - doing.since)} ago"
        return [*line, (failed, "warn"), (f" {error_line(doing.detail)}", "dim")]
    age = now - doing.since
    since = (f" {clock(age)}", "warn" if age >= SLOW_SECONDS else "dim")
    line.append((_what(doing), "accent" if doing.kind == "person" else ""))
    # How long it has been at it is what tells a stuck episode, so that is never the part cut.
    room = width - len(since[0])
    return [*(sized(line, room) if 0 < room < width_of(line) else line), since]
