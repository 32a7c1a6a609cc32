"""The Score tab: rewards, metrics, stops, errors, time, and the task's data."""

from collections.abc import Hashable, Iterator

from vf_engine import jsonio
from vf_engine.events.records import AgentSpec, Error, Outcome, TraceScores, known
from vf_engine.jsonio import Json
from vf_engine.read.store.recorded import RecordedRequest, RecordedTrace
from vf_engine.read.store.rows import Row
from vf_engine.read.store.stops import explain_stop
from vf_engine.read.store.task_data import own_fields
from vf_tui.render import bodies
from vf_tui.render.activity import reward_words
from vf_tui.render.blocks import Block, heading, note, prose
from vf_tui.render.lines import Line, joined, plain
from vf_tui.render.message_blocks import is_long
from vf_tui.render.numbers import counted, duration, score, spend_text, stand_ins_text, tally_tokens
from vf_tui.screens.episode.places import Place, place_name, trace_mark
from vf_tui.screens.episode.tabs.score_parts import earlier_scores, metrics_block, rewards_block
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab


def _blocks(episode: EpisodeView) -> list[Block]:
    store, row, detail = episode.store, episode.row, episode.detail
    if (attempt := detail.final_attempt) is None:
        return [note("queued", "This episode has not started.")]
    reward = plain(reward_words(row)) if row.origin else _reward_words(row.reward)
    old_scores = earlier_scores(attempt)
    blocks = [heading("episode", f"Episode {row.status}", None, reward if row.is_finished else "")]
    blocks += _errors("env", attempt.end.errors if attempt.end else [])
    for trace in detail.traces.values():
        if not trace.is_abandoned:
            blocks += _trace_blocks(row, trace, store.spec_of(trace), old_scores.get(trace))
    blocks.append(_data("task", "Task data", own_fields(attempt.start.task)))
    for earlier in detail.attempts:
        if earlier is not attempt and earlier.end and earlier.end.errors:
            key = "attempt", earlier.ordinal
            head: Line = [(f"attempt {earlier.ordinal}", "strong"), (" · abandoned", "warn")]
            blocks.append(Block(key, head, rule=True))
            blocks += _errors(key, earlier.end.errors)
        for trace in earlier.traces:
            if trace.is_abandoned:
                blocks += _trace_blocks(row, trace, store.spec_of(trace))
    return blocks


def _reward_words(reward: float | None) -> str:
    return "unscored" if reward is None else f"reward {score(reward)}"


def _trace_blocks(
    row: Row, trace: RecordedTrace, spec: AgentSpec, earlier: TraceScores | None = None
) -> Iterator[Block]:
    key, outcome = trace.start.trace, trace.outcome
    head: list[Line] = [[trace_mark(trace), (f" {place_name(Place(trace.root))}", "strong")]]
    if outcome:
        head.append([(_reward_words(outcome.reward), "")])
    if not trace.start.trainable:
        head.append([("not trainable", "dim")])
    if trace.is_abandoned:
        head.append([("abandoned", "warn")])
    rows: dict[str, Line] = {}
    if outcome:
        rows["stop"] = [
            (f"{outcome.stop}. " if outcome.stop else "", "warn" if outcome.truncated else ""),
            (explain_stop(trace, spec), "dim"),
        ]
        rows["time"] = _time(trace, outcome)
    rows["tokens"] = _tokens(row, trace)
    place = Place(trace.root)
    yield Block(("trace", key), joined(head), bodies.labelled(rows), rule=True, opens=place)
    if outcome is None:
        return
    parts = [rewards_block(key, outcome, earlier), metrics_block(key, outcome, earlier)]
    parts.append(_data(("info", key), "Info", outcome.info) if outcome.info else None)
    if trace.start.task is not None:
        parts.append(_data(("task", key), "Its own task", own_fields(trace.start.task)))
    for block in filter(None, parts):
        block.gap = False
        block.folded |= trace.is_abandoned
        yield block
    yield from _errors(key, outcome.errors)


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
    return [("not recorded", ""), (f" in {calls}", "dim")]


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
    ) or [("not recorded", "dim")]


def _spans(request: RecordedRequest) -> set[tuple[float, float]]:
    """The observed tools of one turn all have the same span."""
    return {(use.start.time, use.seconds) for use in request.tools if use.seconds}


def _errors(key: Hashable, errors: list[Error]) -> Iterator[Block]:
    for index, error in enumerate(errors):
        body = prose(error.traceback.rstrip(), "dim") if error.traceback else None
        head: Line = [(f"✗ {error}"[:1000], "bad")]
        yield Block(("error", key, index), head, body, "bad", gap=False, foldable=body is not None)


def _data(key: Hashable, title: str, data: Json) -> Block:
    text = jsonio.pretty(data)
    block = heading(key, title, bodies.json_body(text))
    block.folded, block.peek = (True, 6) if is_long(text) else (False, 0)
    return block


TAB = Tab(name="score", title="Score", key="6", build=_blocks)
