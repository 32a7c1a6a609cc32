"""An episode in full, as plain text or as Markdown."""

import re
from collections.abc import Iterator
from textwrap import indent
from typing import NamedTuple

from vf_engine import jsonio
from vf_engine.events.records import Error, Outcome
from vf_engine.events.types import RetryDecided
from vf_engine.jsonio import Json
from vf_engine.read.outline.episodes import AttemptNode, Outline, TraceNode
from vf_engine.read.outline.threads import CallNode, ThreadNode, ToolNode
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.numbers import UNKNOWN, duration, retry_count, score, spend_text, stand_ins_text
from vf_tui.render.run_text import origin_text

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~!#$]|(?<=:)/|(?<=www)\.|@")


class _Paragraph(NamedTuple):
    label: str
    text: str | None = None
    """A message's. Without one, the label is a heading or a sentence of ours."""
    level: int = 0
    """A heading's, from 1."""
    depth: int = 0
    """How many sub-agents down it is."""


def episode_text(store: RunStore, row: Row, detail: EpisodeDetail) -> str:
    """Messages are indented, so that nothing a model writes can pass for one of our lines."""
    parts = []
    for label, text, level, depth in _episode(Outline(store, row, detail)):
        if text is None:
            part = f"{'#' * level} {label}".lstrip().replace("\n", "\n  ")
        else:
            part = f"[{' '.join(label.split())}]\n{indent(text, '  ')}".rstrip()
        parts.append(indent(part, "    " * depth) if depth else part)
    return "\n\n".join(parts) + "\n"


def episode_markdown(store: RunStore, row: Row, detail: EpisodeDetail, note: str = "") -> str:
    """Messages are fenced, so that no link, image or HTML in them comes alive."""
    parts = []
    for label, text, level, depth in _episode(Outline(store, row, detail), note):
        words = _MARKUP.sub(r"\\\g<0>", " ".join(label.split()))
        if text is None:
            part = f"{'#' * level} {words}".lstrip()
        elif text:
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            part = f"**{words}**\n\n{fence}text\n{text}\n{fence}"
        else:
            part = f"**{words}**"
        parts.append("> " * depth + part.replace("\n", "\n" + "> " * depth))
    return "\n\n".join(parts) + "\n"


def _episode(outline: Outline, note: str = "") -> Iterator[_Paragraph]:
    row, attempts = outline.row, outline.attempts
    yield _Paragraph(f"{row.id}: {row.status}, reward {score(row.reward)}", level=1)
    if origin := row.origin:
        forked = "" if origin.forked_at is None else f", forked at turn {origin.forked_at}"
        was = f"{origin.parent_id} was {origin.parent_status}, reward {score(origin.parent_reward)}"
        yield _Paragraph(f"{origin_text(outline.store)}{forked}, where {was}")
    if note:
        yield _Paragraph("note", note)
    if outline.detail.problem:
        yield _Paragraph(outline.detail.problem)
    for attempt in attempts:
        if len(attempts) > 1:
            yield _attempt_title(attempt)
        for trace in attempt.traces:
            yield from _trace(outline, trace)
        yield from _errors(attempt.errors)
    for retry in outline.detail.retries:
        yield from _retry(retry)
    if outline.task is not None:
        yield from _data("task data", outline.without_prompts(outline.task))


def _attempt_title(node: AttemptNode) -> _Paragraph:
    title = f"attempt {node.attempt.ordinal}"
    if node.attempt.is_cancelled:
        title += " (cancelled)"
    elif node.attempt.is_abandoned:
        title += " (abandoned)"
    return _Paragraph(title, level=2)


def _retry(retry: RetryDecided) -> Iterator[_Paragraph]:
    if retry.is_lost:
        then = "its transcript was not saved"
    else:
        then = "gave up" if retry.wait is None else f"waited {duration(retry.wait)}"
    which = f"{retry.level} retry {retry_count(retry)}"
    yield _Paragraph(f"{which} ({retry.rule}; {then}): {retry.cause}")
    if retry.is_lost:
        yield from _traceback(retry.cause)


def _trace(outline: Outline, node: TraceNode) -> Iterator[_Paragraph]:
    trace = node.trace
    abandoned = " (abandoned)" if trace.is_abandoned else ""
    yield _Paragraph(f"{trace.agent} ({node.spec.model or UNKNOWN}){abandoned}", level=3)
    sent = ", ".join(
        f"{key.key}={jsonio.inline(key.value)} ({key.source or key.note})"
        for key in node.sent_sampling
    )
    none = "none set" if outline.store.capabilities.records_sent_sampling else "none recorded"
    yield _Paragraph(f"sampling: {sent or none}")
    if schemas := node.tool_schemas:
        yield _Paragraph("tools", "\n".join(map(jsonio.inline, schemas)))
    yield from _thread(node.root, depth=0)
    for unsent in node.unsent:
        yield _Paragraph(f"{unsent.message.role}, not answered", unsent.message.full_text)
    if trace.outcome:
        yield from _ending(node, trace.outcome)
    if trace.start.task is not None:
        yield from _data("its own task", outline.without_prompts(trace.start.task))


def _ending(node: TraceNode, outcome: Outcome) -> Iterator[_Paragraph]:
    truncated = " (truncated)" if outcome.truncated else ""
    yield _Paragraph(f"stop: {outcome.stop or UNKNOWN}{truncated}. {node.stop_explained}")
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
        yield _Paragraph(f"{reward} (parts, with no weights: {', '.join(scores)})")
    else:
        yield _Paragraph(f"{reward} = {parts}" if parts else reward)
    if outcome.carried:
        yield _Paragraph(f"carried over from the parent run: {', '.join(outcome.carried)}")
    if outcome.metrics:
        yield _Paragraph(f"metrics: {jsonio.inline(outcome.metrics)}")
    if spent := spend_text(ends := [call.end for call in node.trace.calls if call.end]):
        yield _Paragraph(f"tokens: {spent}{stand_ins_text(ends)}")
    if outcome.phases:
        phases = (f"{name} {duration(seconds)}" for name, seconds in outcome.phases.items())
        yield _Paragraph(f"time: {', '.join(phases)}")
    yield from _errors(outcome.errors)
    yield from _data("info", outcome.info)


def _thread(node: ThreadNode, depth: int) -> Iterator[_Paragraph]:
    for turn in node.turns:
        if compaction := turn.started_compaction:
            title = f"⇲ compaction {compaction.ordinal} ({compaction.start.trigger})"
            yield _Paragraph(title, depth=depth)
        for given in turn.inputs:
            origin = ", from prepare_prompt" if given.is_from_hook else ""
            yield _Paragraph(given.message.role + origin, given.message.full_text, depth=depth)
        if divergence := turn.request.divergence:
            yield _Paragraph(f"≠ diverged: {divergence.difference}", depth=depth)
        for call in turn.calls:
            yield _call(call, depth)
        for tool in turn.tools:
            yield from _tool(tool, depth)


def _call(node: CallNode, depth: int) -> _Paragraph:
    labels = ["assistant", node.request.label]
    if node.stand_in:
        labels.append(node.stand_in)
    if node.call.end is None:
        labels.append("no reply yet")
    elif node.error:
        labels.append(f"failed: {node.error}")
    elif node.unusual_finish is not None:
        labels.append(f"finish reason {node.unusual_finish}")
    labels += node.remarks
    if node.rejection:
        labels.append(f"rejected: {node.rejection}")
    return _Paragraph(", ".join(labels), node.reply.full_text if node.reply else "", depth=depth)


def _tool(node: ToolNode, depth: int) -> Iterator[_Paragraph]:
    for subagent in node.subagents:
        inferred = " (inferred)" if subagent.thread.is_inferred else ""
        yield _Paragraph(f"↳ {subagent.thread.label}{inferred}", depth=depth + 1)
        yield from _thread(subagent, depth + 1)
    if node.result:
        yield _Paragraph(f"tool {node.use.start.name}", node.result.text, depth=depth)
        yield from _traceback(node.error, depth)


def _errors(errors: list[Error]) -> Iterator[_Paragraph]:
    for error in errors:
        yield _Paragraph(f"error: {error}")
        yield from _traceback(error)


def _traceback(error: Error | None, depth: int = 0) -> Iterator[_Paragraph]:
    if error and error.traceback:
        yield _Paragraph("traceback", error.traceback.rstrip(), depth=depth)


def _data(label: str, data: Json) -> Iterator[_Paragraph]:
    if data:
        yield _Paragraph(label, jsonio.pretty(data))
