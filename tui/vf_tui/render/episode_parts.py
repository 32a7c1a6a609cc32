"""An episode's outline in words, which plain text, Markdown and HTML each only have to lay out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from vf_engine import jsonio
from vf_engine.events.messages import Message
from vf_engine.events.records import Error, Outcome
from vf_engine.events.types import RetryDecided
from vf_engine.jsonio import Json
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.outline.episodes import AttemptNode, Outline, TraceNode
from vf_engine.read.outline.threads import CallNode, ToolNode, TurnNode
from vf_engine.read.outline.turn_range import ALL_TURNS, TurnRange
from vf_tui.render.endings import task_answer
from vf_tui.render.numbers import (
    UNKNOWN,
    counted,
    duration,
    retry_count,
    score,
    spend_text,
    stand_ins_text,
)
from vf_tui.render.run_text import origin_text


@dataclass
class Remark:
    """A sentence of ours."""

    text: str
    ink: str = ""


@dataclass
class Passage:
    """Text that a model, a tool or a file gave, under a label of ours."""

    label: str
    text: str
    message: Message | None = None
    number: int | None = None
    """The message's, within its episode."""
    has_failed: bool = False
    is_aside: bool = False
    """Few readers will want it."""


@dataclass
class Section:
    kind: Literal["attempt", "trace", "turn", "subagent"]
    title: str
    parts: "list[Part]"
    key: str = ""
    """Of a turn, what names it within its episode."""
    node: TurnNode | None = None
    is_abandoned: bool = False


Part = Remark | Passage | Section


def episode_parts(outline: Outline, turns: TurnRange = ALL_TURNS) -> Iterator[Part]:
    row, attempts = outline.row, outline.attempts
    if origin := row.origin:
        forked = "" if origin.forked_at is None else f", forked at turn {origin.forked_at}"
        was = f"{origin.parent_id} was {origin.parent_status}, reward {score(origin.parent_reward)}"
        yield Remark(f"{origin_text(outline.store)}{forked}, where {was}")
    if outline.detail.problem:
        yield Remark(outline.detail.problem, "bad")
    for attempt in attempts:
        parts: list[Part] = [_trace(outline, trace, turns) for trace in attempt.traces]
        parts += _errors(attempt.errors)
        yield from [_attempt(attempt, parts)] if len(attempts) > 1 else parts
    for retry in outline.detail.retries:
        yield from _retry(retry)
    if outline.task is not None:
        yield from _data("task data", outline.without_prompts(outline.task))


def task_parts(outline: Outline) -> Iterator[Part]:
    """What a reader who doesn't have the run needs to know first."""
    row = outline.row
    env = row.cohort.env if row.cohort and row.cohort.env else outline.store.started.env
    step = "" if not row.cohort or row.cohort.step is None else f" step {row.cohort.step}"
    yield Remark(f"env: {env or UNKNOWN}" + (f", {row.cohort.kind}{step}" if row.cohort else ""))
    if (main := outline.detail.main_trace) and (answer := task_answer(main, outline.task)):
        yield Passage("the task's answer", answer)


def _attempt(node: AttemptNode, parts: list[Part]) -> Section:
    title = f"attempt {node.attempt.ordinal}"
    if node.attempt.is_cancelled:
        title += " (cancelled)"
    elif node.attempt.is_abandoned:
        title += " (abandoned)"
    return Section("attempt", title, parts, is_abandoned=node.attempt.is_abandoned)


def _retry(retry: RetryDecided) -> Iterator[Part]:
    if retry.is_lost:
        then = "its transcript was not saved"
    else:
        then = "gave up" if retry.wait is None else f"waited {duration(retry.wait)}"
    which = f"{retry.level} retry {retry_count(retry)}"
    yield Remark(f"{which} ({retry.rule}; {then}): {error_line(retry.cause)}", "warn")
    if retry.is_lost:
        yield from _traceback(retry.cause)


def _trace(outline: Outline, node: TraceNode, turns: TurnRange) -> Section:
    trace = node.trace
    sent = ", ".join(
        f"{key.key}={jsonio.inline(key.value)} ({key.source or key.note})"
        for key in node.sent_sampling
    )
    parts: list[Part] = []
    if sent or outline.store.capabilities.records_sent_sampling:
        parts.append(Remark(f"sampling: {sent or 'none set'}"))
    if schemas := node.tool_schemas:
        parts.append(Passage("tools", "\n".join(map(jsonio.inline, schemas)), is_aside=True))
    if left_out := _left_out(turns, trace.root.turns):
        parts.append(Remark(left_out, "warn"))
    # Links to the turns of the trace that counts are the short ones.
    key = "" if trace is outline.detail.main_trace else f"trace-{trace.start.trace}-"
    parts += (_turn(turn, key) for turn in turns.of(node.root))
    if turns.holds(max(1, trace.root.turns)):
        parts += (
            Passage(f"{u.message.role}, not answered", u.message.full_text, u.message, u.number)
            for u in node.unsent
        )
    if trace.outcome:
        parts += _ending(node, trace.outcome)
    if trace.start.task is not None:
        parts += _data("its own task", outline.without_prompts(trace.start.task))
    abandoned = " (abandoned)" if trace.is_abandoned else ""
    title = f"{trace.agent} ({node.spec.model or UNKNOWN}){abandoned}"
    return Section("trace", title, parts, is_abandoned=trace.is_abandoned)


def _left_out(turns: TurnRange, total: int) -> str:
    first, last = turns.first, min(turns.last or total, total)
    if (first, last) == (1, total):
        return ""
    if first > last:
        return f"It has {counted(total, 'turn')}, and none of them is in the range."
    which = (
        f"turn {first} of {total} is"
        if first == last
        else f"turns {first} to {last} of {total} are"
    )
    return f"Only {which} shown."


def _ending(node: TraceNode, outcome: Outcome) -> Iterator[Part]:
    truncated = " (truncated)" if outcome.truncated else ""
    why = node.stop_explained
    if outcome.stop or why:
        stop = f"stop: {outcome.stop or UNKNOWN}{truncated}. {why}".rstrip()
        yield Remark(stop, "warn" if outcome.truncated else "")
    reward = f"reward: {score(outcome.reward)}"
    parts = " + ".join(
        f"{name} {score(part.score)} × {part.weight:zg}" if part else f"{name} unscored"
        for name, part in outcome.rewards.items()
    )
    if parts and not outcome.has_weights:
        scores = (
            f"{name} {score(part.score) if part else 'unscored'}"
            for name, part in outcome.rewards.items()
        )
        yield Remark(f"{reward} (parts, with no weights: {', '.join(scores)})", "strong")
    else:
        yield Remark(f"{reward} = {parts}" if parts else reward, "strong")
    if outcome.carried:
        yield Remark(f"carried over from the parent run: {', '.join(outcome.carried)}")
    if outcome.metrics:
        yield Remark(f"metrics: {jsonio.inline(outcome.metrics)}")
    if spent := spend_text(ends := [call.end for call in node.trace.calls if call.end]):
        yield Remark(f"tokens: {spent}{stand_ins_text(ends)}")
    if outcome.phases:
        phases = (f"{name} {duration(seconds)}" for name, seconds in outcome.phases.items())
        yield Remark(f"time: {', '.join(phases)}")
    yield from _errors(outcome.errors)
    yield from _data("info", outcome.info)


def _turn(turn: TurnNode, trace_key: str) -> Section:
    request = turn.request
    parts: list[Part] = []
    if compaction := turn.started_compaction:
        parts.append(Remark(f"⇲ compaction {compaction.ordinal} ({compaction.start.trigger})"))
    for given in turn.inputs:
        label = given.message.role + (", from prepare_prompt" if given.is_from_hook else "")
        parts.append(Passage(label, given.message.full_text, given.message, given.number))
    if request.divergence:
        parts.append(Remark(f"≠ diverged: {request.divergence.difference}", "warn"))
    parts += map(_call, turn.calls)
    for tool in turn.tools:
        parts += _tool(tool, trace_key)
    thread = f"sub-{request.thread.number}-" if request.thread.number else ""
    within = f"compaction-{request.compaction.ordinal}-" if request.compaction else ""
    key = f"{trace_key}{thread}{within}{request.label.replace(' ', '-')}"
    return Section("turn", request.label, parts, key, turn)


def _call(node: CallNode) -> Passage:
    labels, end = ["assistant", node.request.label], node.call.end
    if node.stand_in:
        labels.append(node.stand_in)
    if end is None:
        labels.append("no reply yet")
    elif node.error:
        labels.append(f"failed: {node.error}")
    elif node.unusual_finish is not None:
        labels.append(f"finish reason {node.unusual_finish}")
    labels += node.remarks
    if node.rejection:
        labels.append(f"rejected: {node.rejection}")
    text, number = node.reply.full_text if node.reply else "", end.reply if end else None
    return Passage(", ".join(labels), text, node.reply, number, has_failed=bool(node.error))


def _tool(node: ToolNode, trace_key: str) -> Iterator[Part]:
    for subagent in node.subagents:
        inferred = " (inferred)" if subagent.thread.is_inferred else ""
        turns: list[Part] = [_turn(turn, trace_key) for turn in subagent.turns]
        yield Section("subagent", f"↳ {subagent.thread.label}{inferred}", turns)
    if node.result and node.use.end:
        label, number = f"tool {node.use.start.name}", node.use.end.result
        yield Passage(label, node.result.text, node.result, number, has_failed=bool(node.error))
        yield from _traceback(node.error)


def _errors(errors: list[Error]) -> Iterator[Part]:
    for error in errors:
        yield Remark(f"error: {(line := error_line(error))}", "bad")
        if error.message.strip() not in line:
            yield Passage("the error in full", str(error), is_aside=True)
        yield from _traceback(error)


def _traceback(error: Error | None) -> Iterator[Part]:
    if error and error.traceback:
        yield Passage("traceback", error.traceback.rstrip(), is_aside=True)


def _data(label: str, data: Json) -> Iterator[Part]:
    if data:
        yield Passage(label, jsonio.pretty(data), is_aside=True)
