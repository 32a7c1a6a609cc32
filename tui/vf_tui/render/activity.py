"""An episode's name and state in a few words."""

from math import ceil

from vf_engine.events.records import HUMAN, INFERRED_END, NATURAL_STOPS, REWARD_POSTED
from vf_engine.events.types import StackSampled
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.activity import Activity
from vf_engine.read.store.rows import Cohort, Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.gists import Gist
from vf_tui.render.lines import DOT, Line, Span, joined, sized, width_of
from vf_tui.render.marks import FULL, PARTIAL, TRUNCATED, episode_mark
from vf_tui.render.numbers import clock, retry_count, score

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
ORDINARY_STOPS = (*NATURAL_STOPS, INFERRED_END, REWARD_POSTED)
"""A list doesn't name these, since they only say that the episode came to its end."""
SLOW_SECONDS = 60
_TAIL_CHARS = 160
_LEAST_ANSWER = 12
_ANSWER_CELLS = 80
"""Where no width is given."""


def waiting_for_a_person(store: RunStore) -> list[tuple[Row, Activity]]:
    if not (store.is_live and any(spec.model == HUMAN for spec in store.started.agents.values())):
        return []
    running = ((row, row.progress) for row in store.running.values() if row.progress)
    return [(row, doing) for row, progress in running for doing in progress.awaiting_a_person]


def row_label(row: Row) -> str:
    return f"{row.task}·{row.rollout}"


def cohort_cells(store: RunStore) -> dict[Cohort | None, str]:
    """A column of the run's cohorts, with its title under None. Each is its step, and only as
    much more as tells it from the others. Empty if all would be alike."""
    has_envs = len({cohort.env for cohort in store.cohorts}) > 1
    has_kinds = len({cohort.kind for cohort in store.cohorts}) > 1
    cells: dict[Cohort | None, str] = {}
    for cohort in store.cohorts:
        step = "" if cohort.step is None else str(cohort.step)
        kind = cohort.kind if has_kinds and cohort.kind != "train" else ""
        cells[cohort] = " ".join(filter(None, (step, kind, cohort.env[:16] if has_envs else "")))
    if len(set(cells.values())) < 2:
        return {}
    cells[None] = "step" if store.has_steps else "env"
    width = max(map(len, cells.values()))
    return {cohort: words.ljust(width) for cohort, words in cells.items()}


def reward_words(row: Row) -> Line:
    """With that of the parent's episode, where it has one."""
    was = f"{score(row.origin.parent_reward)} → " if row.origin else ""
    return [(f"reward {was}", "dim"), (score(row.reward), "strong")]


def row_state(
    store: RunStore, row: Row, now: float, width: int = 0, gist: Gist | None = None
) -> Line:
    """With `width` to spare, a reply that is streaming shows its latest words. With a gist, an
    episode that has ended shows its answer."""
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
    return [*_against_parent(row), *_ending(store, row, gist, width)]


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


def _ending(store: RunStore, row: Row, gist: Gist | None, width: int) -> Line:
    if row.status == "failed":
        error = (gist and gist.error) or row.error or "failed"
        return [(error_line(error), "warn" if row.stopped_at_a_difference else "bad")]
    if row.status != "ok":
        return [(row.status, "dim")]
    if gist is None:
        return _mishap(row) or [(", ".join(dict.fromkeys(row.stops)) or "ok", "dim")]
    # An env may end every episode by a stop of its own, which is then no news.
    rare = [stop for stop in _unusual_stops(row) if not _is_common(store, stop)]
    lead = _mishap(row) or ([(", ".join(rare), "dim")] if rare else [])
    room = (width or _ANSWER_CELLS) - (width_of([*lead, DOT]) if lead else 0)
    mark = episode_mark(store, row)
    # An answer that matches and earns nothing is news: it is how a broken reward shows.
    is_right = mark == FULL or (mark == PARTIAL and gist.expected in (gist.answer or ""))
    return joined([lead, _answer(gist, room, is_right=is_right)])


def _unusual_stops(row: Row) -> list[str]:
    return [stop for stop in dict.fromkeys(row.stops) if stop not in ORDINARY_STOPS]


def _is_common(store: RunStore, stop: str) -> bool:
    return 2 * store.totals.stops[stop] > store.totals.episodes - store.totals.failed


def _mishap(row: Row) -> Line:
    stops, remarks = ", ".join(_unusual_stops(row)), "; ".join(row.tally.remarks)
    if row.truncated:
        return [TRUNCATED, (f" {stops or remarks or 'cut off'}", "warn")]
    return [(remarks, "warn")] if remarks else []


def _answer(gist: Gist, width: int, *, is_right: bool) -> Line:
    if not gist.is_whole:
        return []
    if not gist.answer:
        return [("no reply" if gist.answer is None else "empty reply", "dim")]
    expected: Line = (
        [] if is_right or not gist.expected else [(f" · expected {gist.expected}", "dim")]
    )
    answer: Line = [(gist.answer, "")]
    # A long answer is cut to leave room for what was expected, but keeps half of the width.
    cells = max(_LEAST_ANSWER, width // 2, width - width_of(expected))
    if cells > width - _LEAST_ANSWER and width_of(answer) > cells:
        expected, cells = [], max(cells, width)
    return [*(sized(answer, cells) if width_of(answer) > cells else answer), *expected]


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
