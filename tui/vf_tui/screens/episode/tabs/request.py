"""The Request tab: what one call really sent, and how it came to differ."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial

import msgspec

from vf_engine import jsonio
from vf_engine.events.messages import Message, image_label
from vf_engine.events.records import CUT_OFF_FINISHES, AgentSpec
from vf_engine.events.types import RequestDiverged
from vf_engine.jsonio import Json
from vf_engine.read.analysis.body_diffs import body_changes
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.curl import curl_command
from vf_engine.read.analysis.diffs import (
    MessageChange,
    line_changes,
    message_changes,
    setting_changes,
)
from vf_engine.read.store.episode import is_redacted
from vf_engine.read.store.recorded import RecordedCall, RecordedRequest
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, Prose, Run, fixed, heading, note
from vf_tui.render.lines import Line, Span, joined
from vf_tui.render.marks import WAITING
from vf_tui.render.numbers import compact, counted, duration, usage_text
from vf_tui.screens.episode.places import Place, place_name
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab, episode_state, until_selected
from vf_tui.screens.episode.tabs.transcript import retry_words

_SIGN_INKS = {"+": "ok", "-": "bad", " ": "dim", "…": "faint"}
_CHANGE_MARKS = {"added": ("+", "ok"), "edited": ("~", "warn"), "removed": ("-", "bad")}
_OPEN_LINES = 4
_MOST_CHANGES = 200
_REBUILT = "Rebuilt from the saved transcript, so what was sent may have differed."
_REDACTED = "The body held a secret, which was sent as it was and is hidden here."
_UNSAVED = "Its messages are not recorded: verifiers saves a prompt only with its reply."
_BULKY = ("tools", "stream", "stream_options", "system", "instructions", "input", "messages")


def _blocks(episode: EpisodeView) -> list[Block]:
    detail, request = episode.detail, episode.request
    if request is None:
        return [note("none", "This agent has sent no request.")]
    thread, previous = request.thread, request.previous
    spec = episode.store.spec_of(thread.trace)
    unprepared = thread.unprepared(request)
    before = thread.sent(previous)
    sent = thread.sent(request)
    body = detail.body(request)
    blocks = [_overview(request, spec, body)]
    if not request.has_prompt:
        return [*blocks, note("unsaved", _UNSAVED)]
    if request.divergence:
        blocks += _divergence(request, request.divergence, body)
    if not request.is_captured:
        blocks.append(note("rebuilt", _REBUILT, "warn"))
    if is_redacted(body):
        blocks.append(note("redacted", _REDACTED, "warn"))
    if unprepared is not None and not thread.trace.is_observed:
        hook = message_changes(unprepared, sent, detail.messages)
        blocks += _changes("hook", "Changed by prepare_prompt", hook, "nothing")
    if previous is not None:
        changes = message_changes(before, sent, detail.messages)
        blocks += _changes("previous", f"Since {previous.label}", changes, "the same messages")
        if settings := setting_changes(previous.settings, request.settings):
            lines: list[Line] = [
                [(f"~ {key}: ", "warn"), (f"{_short(old)} → {_short(new)}", "")]
                for key, old, new in settings
            ]
            blocks.append(Block("settings", body=fixed(lines), gap=False))

    blocks.append(_body(body, request, [detail.messages[number] for number in sent]))
    if not spec.url or request.awaited:
        return blocks
    curl = heading("curl", "As a curl command", None, "C copies it, w saves it")
    curl.source = partial(curl_command, spec, body)
    return [*blocks, curl]


def _divergence(request: RecordedRequest, event: RequestDiverged, body: Json) -> Iterator[Block]:
    yield note("diverged", f"≠ diverged: {event.difference}", "warn")
    if event.nearest is None:
        return
    wire = request.event.wire
    changes = body_changes(event.nearest, body, (wire and wire.field) or "messages")
    title = "Against the recorded request (- recorded, + now)"
    yield from _changes("recorded", title, changes.messages + changes.settings, "no difference")


def _short(value: object) -> str:
    return "not sent" if value is None else jsonio.inline(value)[:200]


def _overview(request: RecordedRequest, spec: AgentSpec, body: Json) -> Block:
    url = request.event.wire.url if request.event.wire else spec.url
    rows: dict[str, Line] = {}
    if request.awaited:
        rows["to"] = [("a person, in place of a model", "")]
    elif url:
        key = f"key from ${spec.key_var}" if spec.key_var else ""
        headers = f"headers: {', '.join(spec.headers)}" if spec.headers else ""
        rows["POST"] = [(url, ""), *((f" · {words}", "dim") for words in (key, headers) if words)]
    settings: list[Line] = [
        [(f"{name}=", "dim"), (_short(value), "")]
        for name, value in request.settings.items()
        if name not in _BULKY
    ]
    if settings:
        rows["with"] = joined(settings, ("  ", ""))
    if request.waits_for_a_person:
        rows["reply"] = [WAITING, (" waiting for you", "accent")]
    for number, call in enumerate(request.calls, 1):
        remarks: list[Line] = [[(f"⚠ {r}", "warn")] for r in call.end.remarks] if call.end else []
        rows[f"call {number}"] = joined([_call_words(request, call), *remarks])
    title: Line = [(place_name(Place(request.thread, request)), "key")]
    table = bodies.labelled(rows) if rows else None
    return Block("overview", title, table, source=partial(jsonio.pretty, body))


def _call_words(request: RecordedRequest, call: RecordedCall) -> Line:
    parts = [_call_state(request, call)]
    if call.end and call.end.source != "live":
        parts.append((f"{call.end.source}, and not sent", "accent"))
    else:
        if call.seconds is not None:
            parts.append((duration(call.seconds), "dim"))
        if call.first_token:
            parts.append((f"first token {duration(call.first_token - call.started)}", "dim"))
    if call.end and (usage := usage_text(call.end)):
        parts.append((usage, "dim"))
    if call.retry:
        parts.append((retry_words(call.retry), "warn"))
    return joined([part] for part in parts)


def _call_state(request: RecordedRequest, call: RecordedCall) -> Span:
    if (end := call.end) is None:
        return ("● in flight", "live") if request.thread.is_open else ("⊘ cut off", "dim")
    if end.error:
        return f"✗ {error_line(end.error)}", "bad"
    if end.finish_reason in CUT_OFF_FINISHES:
        return f"✂ {end.finish_reason}", "warn"
    return f"✓ {end.finish_reason or 'answered'}", "ok"


def _changes(key: str, title: str, changes: list[MessageChange], if_none: str) -> Iterator[Block]:
    counts: Counter[str] = Counter(change.kind for change in changes)
    summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in _CHANGE_MARKS if counts[kind])
    yield heading(key, title, None, summary or if_none)
    for index, change in enumerate(changes[:_MOST_CHANGES]):
        yield _change((key, index), change)
    if len(changes) > _MOST_CHANGES:
        yield note((key, "more"), f"  … and {len(changes) - _MOST_CHANGES:,} more")


def _change(key: Hashable, change: MessageChange) -> Block:
    sign, ink = _CHANGE_MARKS[change.kind]
    # A message that is simply new would be a wall of green.
    inks = {**_SIGN_INKS, "+": ""} if change.kind == "added" else _SIGN_INKS
    body = Prose(*(Run(text, inks[mark], f"{mark} ") for mark, text in line_changes(change)))
    head: Line = [(f"{sign} message {change.position}", ink), (f" · {change.role}", "dim")]
    if not change.position:
        head = [(f"{sign} {change.role}", ink)]
    folded = change.kind != "edited" and body.weight() > _OPEN_LINES
    return Block(key, head, body, gap=False, foldable=True, folded=folded, peek=3 if folded else 0)


def _body(body: Json, request: RecordedRequest, messages: list[Message]) -> Block:
    images = [url for message in messages for url in message.images]
    encoded = jsonio.dumps(body)
    size = f"{compact(len(encoded))}B"
    for url in images:
        if url.startswith("data:"):
            encoded = encoded.replace(jsonio.dumps(url), jsonio.dumps(image_label(url)), 1)
    try:
        text = msgspec.json.format(encoded).decode()
    except msgspec.DecodeError:
        text = jsonio.pretty(jsonio.loads(encoded))
    exactness = "exact, but for images" if images else "exact"
    if is_redacted(body):
        exactness = "altered, to hide a secret"
    details = (
        exactness if request.is_captured else "rebuilt",
        counted(len(messages), "message"),
        counted(len(body.get("tools") or ()), "tool"),
        size,
    )
    block = heading("body", "Body", bodies.json_body(text), *details)
    block.source, block.images = partial(jsonio.pretty, body), tuple(images)
    return block


def _state(episode: EpisodeView) -> Hashable:
    """A request's page changes only with its own calls."""
    if (request := episode.request) is None:
        return episode_state(episode)
    calls = tuple((call.first_token, not call.end, not call.retry) for call in request.calls)
    return calls, request.waits_for_a_person, request.divergence is None


TAB = Tab(
    name="request",
    title="Request",
    key="2",
    subject="exactly what was sent",
    build=_blocks,
    has_tree=True,
    has_page_per_request=True,
    state=_state,
    notice=until_selected,
)
