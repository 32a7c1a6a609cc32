"""An episode in full, as plain text or as Markdown."""

import re
from collections.abc import Iterator
from textwrap import indent
from typing import NamedTuple

from vf_engine import jsonio
from vf_engine.events.messages import plain_text, text_of
from vf_engine.events.records import Error
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest, RecordedTrace, Thread
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.stops import explain_stop
from vf_engine.read.store.task_data import own_fields
from vf_engine.read.store.transcript import new_inputs
from vf_tui.render.numbers import UNKNOWN, duration, retry_count, score, spend_text

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~!#$]|(?<=:)/|(?<=www)\.|@")


class _Piece(NamedTuple):
    label: str
    text: str | None = None
    """A message's. Without one, the label is a heading or a fact."""
    level: int = 0
    """A heading's, from 1."""
    depth: int = 0
    """How many sub-agents down it is."""


def episode_text(store: RunStore, row: Row, detail: EpisodeDetail) -> str:
    """Messages are indented, so that nothing a model writes can pass for one of our lines."""
    parts = []
    for label, text, level, depth in _pieces(store, row, detail):
        if text is None:
            part = f"{'#' * level} {label}".lstrip().replace("\n", "\n  ")
        else:
            part = f"[{' '.join(label.split())}]\n{indent(text, '  ')}".rstrip()
        parts.append(indent(part, "    " * depth))
    return "\n\n".join(parts) + "\n"


def episode_markdown(store: RunStore, row: Row, detail: EpisodeDetail, note: str = "") -> str:
    """Messages are fenced, so that no link, image or HTML in them comes alive."""
    parts = []
    title, *rest = _pieces(store, row, detail)
    for label, text, level, depth in (title, *[_Piece("note", note)] * bool(note), *rest):
        words = _MARKUP.sub(r"\\\g<0>", " ".join(label.split()))
        if text is None:
            part = f"{'#' * level} {words}".lstrip()
        else:
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
            part = f"**{words}**" + f"\n\n{fence}text\n{text}\n{fence}" * bool(text)
        parts.append("> " * depth + part.replace("\n", "\n" + "> " * depth))
    return "\n\n".join(parts) + "\n"


def _pieces(store: RunStore, row: Row, detail: EpisodeDetail) -> Iterator[_Piece]:
    yield _Piece(f"{row.id}: {row.status}, reward {score(row.reward)}", level=1)
    if detail.problem:
        yield _Piece(detail.problem)
    for attempt in detail.attempts:
        if len(detail.attempts) > 1:
            title = f"attempt {attempt.ordinal}"
            if attempt.is_cancelled:
                title += " (cancelled)"
            elif attempt.is_abandoned:
                title += " (abandoned)"
            yield _Piece(title, level=2)
        for trace in attempt.traces:
            yield from _trace(store, detail, trace)
        for error in attempt.end.errors if attempt.end else ():
            yield _Piece(f"error: {error}")
            yield from _traceback(error)
    for retry in detail.retries:
        then = "gave up" if retry.wait is None else f"waited {duration(retry.wait)}"
        then = "its transcript was not saved" if retry.is_lost else then
        which = f"{retry.level} retry {retry_count(retry)}"
        yield _Piece(f"{which} ({retry.rule}; {then}): {retry.cause}")
        if retry.is_lost:
            yield from _traceback(retry.cause)
    if detail.attempts:
        yield from _data("task data", _unshown(detail.attempts[-1].start.task, detail))


def _unshown(task: Json, detail: EpisodeDetail) -> Json:
    """Without its prompts, where the transcript has them as they are."""
    data = own_fields(task)
    said = {text_of(message) for message in detail.messages.values()}
    for key in ("prompt", "system_prompt"):
        value = data.get(key)
        texts = [text_of(chat_message(m)) for m in value] if isinstance(value, list) else [value]
        if all(isinstance(text, str) and text in said for text in texts):
            data.pop(key, None)
    return data


def _data(label: str, data: Json | None) -> Iterator[_Piece]:
    if data:
        yield _Piece(label, jsonio.pretty(data))


def _traceback(error: Error | None, depth: int = 0) -> Iterator[_Piece]:
    if error and error.traceback:
        yield _Piece("traceback", error.traceback.rstrip(), depth=depth)


def _trace(store: RunStore, detail: EpisodeDetail, trace: RecordedTrace) -> Iterator[_Piece]:
    spec = store.spec_of(trace)
    abandoned = " (abandoned)" * trace.is_abandoned
    yield _Piece(f"{trace.agent} ({spec.model or UNKNOWN}){abandoned}", level=3)
    sent = (
        f"{key.key}={jsonio.inline(key.value)} ({key.source or key.note})"
        for key in spec.sampling
        if key.value is not None
    )
    none = "none set" if store.capabilities.records_sent_sampling else "none recorded"
    yield _Piece(f"sampling: {', '.join(sent) or none}")
    if tools := next(
        (r.settings["tools"] for r in trace.requests if r.settings.get("tools")), None
    ):
        yield _Piece("tools", "\n".join(map(jsonio.inline, tools)))
    yield from _thread(detail, trace.root, 0)
    for message in (detail.messages[number] for number in trace.unsent):
        yield _Piece(f"{message['role']}, not answered", plain_text(message))
    if outcome := trace.outcome:
        truncated = " (truncated)" * outcome.truncated
        yield _Piece(f"stop: {outcome.stop or UNKNOWN}{truncated}. {explain_stop(trace, spec)}")
        parts = " + ".join(
            f"{name} {score(part.score)} × {part.weight:zg}" if part else f"{name} unscored"
            for name, part in outcome.rewards.items()
        )
        yield _Piece(f"reward: {score(outcome.reward)}" + f" = {parts}" * bool(parts))
        if outcome.metrics:
            yield _Piece(f"metrics: {jsonio.inline(outcome.metrics)}")
        if spent := spend_text([call.end for _, call in detail.calls(trace) if call.end]):
            yield _Piece(f"tokens: {spent}")
        if outcome.phases:
            phases = (f"{name} {duration(seconds)}" for name, seconds in outcome.phases.items())
            yield _Piece(f"time: {', '.join(phases)}")
        for error in outcome.errors:
            yield _Piece(f"error: {error}")
            yield from _traceback(error)
        yield from _data("info", outcome.info)
    if trace.start.task is not None:
        yield from _data("its own task", _unshown(trace.start.task, detail))


def _thread(detail: EpisodeDetail, thread: Thread, depth: int) -> Iterator[_Piece]:
    shown: set[int] = set()
    for request in thread.requests:
        if (compaction := request.compaction) and request.ordinal == 1:
            yield _Piece(
                f"⇲ compaction {compaction.ordinal} ({compaction.start.trigger})", depth=depth
            )
        for item in new_inputs(detail, request, shown):
            label = item.message["role"] + ", from prepare_prompt" * item.from_hook
            yield _Piece(label, plain_text(item.message), depth=depth)
        yield from _request(detail, request, depth)


def _request(detail: EpisodeDetail, request: RecordedRequest, depth: int) -> Iterator[_Piece]:
    for call in request.calls:
        reply, end = detail.reply(call), call.end
        facts = ["assistant", request.label]
        if end is None:
            facts.append("no reply yet")
        elif end.error:
            facts.append(f"failed: {end.error}")
        elif end.finish_reason not in ("stop", "tool_calls", None):
            facts.append(f"finish reason {end.finish_reason}")
        facts += [said for said in (end.remarks if end else ()) if "finish reason" not in said]
        if request.verdict and request.verdict.rejection and call is request.calls[-1]:
            facts.append(f"rejected: {request.verdict.rejection}")
        text = plain_text(reply, end.raw_arguments) if reply and end else ""
        yield _Piece(", ".join(facts), text, depth=depth)
    for use in request.tools:
        for thread in use.subagents:
            yield _Piece(f"↳ {thread.label}" + " (inferred)" * thread.is_inferred, depth=depth + 1)
            yield from _thread(detail, thread, depth + 1)
        if use.end:
            result = text_of(detail.messages[use.end.result])
            yield _Piece(f"tool {use.start.name}", result, depth=depth)
            yield from _traceback(use.end.error, depth)
