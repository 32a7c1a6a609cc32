"""The Score tab: rewards, metrics, stops, errors, time, and the task's data."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

from vf_engine import jsonio
from vf_engine.events.records import Error, Outcome, TraceScores, known
from vf_engine.jsonio import Json
from vf_engine.read.store.recorded import RecordedRequest, RecordedTrace
from vf_engine.read.store.rows import Row
from vf_engine.read.store.stops import explain_stop
from vf_engine.read.store.task_data import own_fields
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, heading, note
from vf_tui.render.endings import error_block, stop_name, task_answer
from vf_tui.render.lines import Line, joined
from vf_tui.render.marks import full_reward
from vf_tui.render.message_blocks import is_long
from vf_tui.render.numbers import counted, duration, score, spend_text, stand_ins_text, tally_tokens
from vf_tui.screens.episode.places import Place, place_name, request_at, thread_mark
from vf_tui.screens.episode.tabs.score_parts import earlier_scores, metrics_block, rewards_block
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab

_END_CHARS = 90
_PEEK_LINES = 8
_LEAST_SECONDS = 0.001


def _blocks(episode: EpisodeView) -> list[Block]:
    store, detail = episode.store, episode.detail
    if (attempt := detail.final_attempt) is None:
        return [note("queued", "This episode has not started.")]
    old_scores, full = earlier_scores(attempt), full_reward(store)
    blocks = [*_errors("env", attempt.end.errors if attempt.end else [])]
    for trace in detail.traces.values():
        if not trace.is_abandoned:
            blocks += _trace_blocks(episode, trace, full, old_scores.get(trace))
    blocks.append(_task("task", "Task data", attempt.start.task))
    for earlier in detail.attempts:
        if earlier is not attempt and earlier.end and earlier.end.errors:
            key = "attempt", earlier.ordinal
            head: Line = [(f"attempt {earlier.ordinal}", "strong"), (" · abandoned", "warn")]
            blocks.append(Block(key, head, rule=True))
            blocks += _errors(key, earlier.end.errors)
        for trace in earlier.traces:
            if trace.is_abandoned:
                blocks += _trace_blocks(episode, trace, full)
    return blocks


def _trace_blocks(
    episode: EpisodeView, trace: RecordedTrace, full: float, earlier: TraceScores | None = None
) -> Iterator[Block]:
    key, outcome, place = trace.start.trace, trace.outcome, Place(trace.root)
    reward = outcome.reward if outcome else None
    head: list[Line] = [
        [thread_mark(trace.root, full), (f" {place_name(place)}", "strong")],
        [] if reward is None else [("reward ", "dim"), (score(reward), "strong")],
        [] if trace.start.trainable else [("not trainable", "dim")],
        [("abandoned", "warn")] if trace.is_abandoned else [],
    ]
    rows = {label: line for label, line in _facts(episode, trace).items() if line}
    facts = bodies.labelled(rows) if rows else None
    yield Block(("trace", key), joined(head), facts, rule=True, opens=place)
    if outcome is None:
        return
    yield from _errors(key, outcome.errors)
    parts = [rewards_block(key, outcome, earlier), metrics_block(key, outcome, earlier)]
    parts.append(_data(("info", key), "Info", outcome.info) if outcome.info else None)
    if trace.start.task is not None:
        parts.append(replace(_task(("task", key), "Its own task", trace.start.task), folded=True))
    for block in filter(None, parts):
        block.folded |= trace.is_abandoned
        yield block


def _facts(episode: EpisodeView, trace: RecordedTrace) -> dict[str, Line]:
    """What is unknown has no line."""
    if (outcome := trace.outcome) is None:
        return {"tokens": _tokens(episode.row, trace)}
    last = request_at(Place(trace.root))
    reply = episode.detail.last_reply(last) if last and last.result else None
    said = explain_stop(trace, episode.store.spec_of(trace))
    name = stop_name(outcome)
    stop: Line = [(f"{name}. " if name and said else name, "warn" if outcome.truncated else "")]
    answer = task_answer(trace, trace.attempt.start.task)
    return {
        "replied": [(_both_ends(reply.text), "")] if reply and reply.text.strip() else [],
        "expected": [(_both_ends(answer), "ok")] if answer else [],
        "stop": [*stop, (said, "dim")] if said or (name and not trace.error) else [],
        "time": _time(trace, outcome),
        "tokens": _tokens(episode.row, trace),
    }


def _both_ends(text: str) -> str:
    """An answer comes first or last."""
    if len(text) > 2 * _END_CHARS:
        start, end = text[:_END_CHARS].rsplit(" ", 1)[0], text[-_END_CHARS:].split(" ", 1)[-1]
        text = f"{start} … {end}"
    return " ".join(text.split())


def _tokens(row: Row, trace: RecordedTrace) -> Line:
    ends = [call.end for call in trace.calls if call.end]
    calls = counted(len(ends), "call")
    if spent := spend_text(ends):
        unknown = sum(end.usage is None and end.error is None for end in ends)
        partly = f", {unknown:,} of them with no usage saved" if unknown else ""
        return [(spent, ""), (f" in {calls}{stand_ins_text(ends)}{partly}", "dim")]
    if row.tally.tokens:
        # Some formats save one total for an episode.
        remark = " for the whole episode, saved as one total"
        return [(tally_tokens(row.tally), ""), (remark, "dim")]
    return []


def _time(trace: RecordedTrace, outcome: Outcome) -> Line:
    """The agent's phase is split by its own thread, so a sub-agent's work counts as tool time."""
    requests = trace.root.requests
    calls = [call for request in requests for call in request.calls]
    within = {
        "model": sum(call.seconds or 0 for call in calls if call.end and call.end.source == "live"),
        "tools": sum(seconds for request in requests for _, seconds in _spans(request)),
        "backoff": sum(known(call.retry.wait or 0) or 0 for call in calls if call.retry),
    }
    split = ", ".join(f"{name} {duration(seconds)}" for name, seconds in within.items() if seconds)
    return joined(
        [
            (f"{name} {duration(seconds)}", ""),
            (f" ({split})" if name == "agent" and split else "", "dim"),
        ]
        for name, seconds in outcome.phases.items()
        if seconds >= _LEAST_SECONDS
    )


def _spans(request: RecordedRequest) -> set[tuple[float, float]]:
    """The observed tools of one turn all have the same span."""
    return {(use.start.time, use.seconds) for use in request.tools if use.seconds}


def _errors(key: Hashable, errors: list[Error]) -> Iterator[Block]:
    for index, error in enumerate(errors):
        yield replace(error_block(("error", key, index), error), folded=not error.traceback)


def _task(key: Hashable, title: str, task: Json) -> Block:
    """The prompts come last, since the transcript has them too."""
    fields = sorted(own_fields(task).items(), key=lambda field: field[0].endswith("prompt"))
    return _data(key, title, dict(fields))


def _data(key: Hashable, title: str, data: Json) -> Block:
    body = bodies.data_body(data)
    block = heading(key, title, body)
    block.source = partial(jsonio.pretty, data)
    block.folded, block.peek = (True, _PEEK_LINES) if is_long(body.text()) else (False, 0)
    return block


TAB = Tab(
    name="score", title="Score", key="6", subject="the reward's parts, and the task", build=_blocks
)
