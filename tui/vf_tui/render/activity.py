"""An episode's name and state in a few words."""

from math import ceil

from vf_engine.events.records import NATURAL_STOPS
from vf_engine.read.store.activity import Activity
from vf_engine.read.store.rows import Cohort, Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.lines import Line, Span, sized, width_of
from vf_tui.render.numbers import UNKNOWN, clock, retry_count

_DOING = {
    "setup": "setting up",
    "preparing": "preparing the prompt",
    "paused": "held by the pause",
    "throttled": "waiting for the server to have room",
    "waiting": "waiting for first token",
    "generating": "generating",
    "working": "working",
    "backoff": "retrying",
    "failed": "after a failed call",
    "finalize": "finalizing",
    "scoring": "scoring",
}
_MARKS: dict[str, Span] = {
    "queued": ("○", "faint"),
    "running": ("●", "live"),
    "ok": ("✓", "ok"),
    "failed": ("✗", "bad"),
    "cancelled": ("⊘", "dim"),
}
TRUNCATED: Span = ("✂", "warn")
SLOW_SECONDS = 60
_TAIL_CHARS = 160


def row_label(row: Row) -> str:
    return f"{row.task}·{row.rollout}"


def cohort_label(cohort: Cohort) -> str:
    return f"{UNKNOWN if cohort.step is None else cohort.step} {cohort.kind} {cohort.env[:16]}"


def row_mark(row: Row) -> Span:
    if row.progress and (doing := row.progress.now) and doing.kind == "backoff":
        return "↻", "warn"
    return TRUNCATED if row.status == "ok" and row.truncated else _MARKS[row.status]


def row_state(store: RunStore, row: Row, now: float, width: int = 0) -> Line:
    """With `width` to spare, a reply that is streaming shows its latest words."""
    if row.progress and (doing := row.progress.now):
        if not store.is_live:
            return [(f"last seen {_what(doing)}", "dim")]
        line = _activity(doing, now, len(store.started.agents) > 1, width)
        room = min(_TAIL_CHARS, width - sum(len(text) for text, _ in line) - 2)
        if doing.kind == "generating" and doing.request is not None and room > 8:
            reply = store.live_reply(row.number, doing.request, row.progress.calls[doing.request])
            if reply and (tail := reply.tool_calls or reply.content or reply.reasoning):
                cut = "…" if len(tail) > room else ""
                line.append((f" {cut}{' '.join(tail[-room:].split())}", "dim"))
        return line
    if row.status == "failed":
        return [(row.error or "failed", "bad")]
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
        return [*line, (said, "warn"), (f" {retry.cause.message}", "dim")]
    if doing.kind == "failed":
        failed = f"call failed {clock(now - doing.since)} ago"
        return [*line, (failed, "warn"), (f" {doing.detail}", "dim")]
    age = now - doing.since
    since = (f" {clock(age)}", "warn" if age >= SLOW_SECONDS else "dim")
    line.append((_what(doing), ""))
    # How long it has been at it is what tells a stuck episode, so that is never the part cut.
    room = width - len(since[0])
    return [*(sized(line, room) if 0 < room < width_of(line) else line), since]
