"""The Context tab: how the context grew, what each compaction dropped, and why it all ended."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from vf_engine.events.records import DIVERGED
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import Compaction, RecordedRequest, RecordedTrace, Thread
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.stops import explain_stop
from vf_tui.render.blocks import Block, Drawn, Layout, heading, note, prose
from vf_tui.render.endings import error_block
from vf_tui.render.lines import Line, Span, sized
from vf_tui.render.marks import full_reward
from vf_tui.render.message_blocks import message_block, text_block
from vf_tui.render.numbers import compact, counted
from vf_tui.screens.episode.places import Place, place_name, thread_mark
from vf_tui.screens.episode.tabs.context_chart import HEIGHT, Point, chart_lines
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab, until_selected
from vf_tui.screens.episode.tabs.transcript import compaction_key, compaction_words

_BESIDE_ROWS = 30
_TRIGGERS = {
    "threshold": "The context reached its threshold.",
    "overflow": "The endpoint reported that the context overflowed.",
    "declared": "The harness declared this compaction.",
    "inferred": "Inferred from how the conversation branches: the harness declared nothing.",
}


def _blocks(episode: EpisodeView) -> list[Block]:
    store, detail, thread = episode.store, episode.detail, episode.thread
    trace = thread.trace
    title: Line = [(place_name(Place(thread)), "key"), (" · context by call", "dim")]
    policy = _policy_words(trace, store)
    blocks = [Block("title", title, prose(policy, "dim") if policy else None)]
    points = [_point(request) for request in thread.requests]
    if points and trace.outcome and not any(point.tokens for point in points):
        blocks.append(note("chart", "No call's usage is recorded, so there is nothing to chart."))
    elif points:
        chart = Drawn(lambda _, width: chart_lines(points, trace.policy, width), HEIGHT + 2)
        blocks.append(Block("chart", body=chart, gap=False))
        blocks.append(replace(note("legend", _legend(thread)), gap=False))
    for compaction in thread.compactions:
        blocks += _compaction_blocks(detail, thread, compaction)
    error = (thread.end and thread.end.error) if thread.number else trace.error
    said = "" if thread.number else explain_stop(trace, store.spec_of(trace))
    if said or error:
        stop = trace.outcome.stop if trace.outcome and not thread.number else None
        mark = thread_mark(thread, full_reward(store))
        head: Line = [mark, (f" {stop or 'ended'}", "strong")]
        blocks.append(Block("stop", head, prose(said) if said else None, rule=True))
    if error and error.type != DIVERGED:
        blocks.append(error_block("error", error))
    return blocks


def _policy_words(trace: RecordedTrace, store: RunStore) -> str:
    policy = trace.policy
    is_unknown = trace.is_observed and not (policy and policy.threshold)
    if is_unknown or not store.capabilities.records_compactions:
        return ""
    if policy is None:
        return f"Compaction is off; --env.{trace.agent}.harness.compaction true turns it on."
    if policy.threshold is None:
        return "The endpoint advertises no context window, so only an overflow compacts."
    said = f"Compacts at {policy.threshold:,} tokens (╌)"
    if policy.drawn_from:
        low, high = policy.drawn_from
        return f"{said}, drawn for this task from {low:,} to {high:,} (·)."
    return f"{said}, from a window of {policy.window:,}." if policy.window else f"{said}."


def _point(request: RecordedRequest) -> Point:
    result, verdict = request.result, request.verdict
    mark: Span | None = None
    if request.compaction:
        mark = ("✗", "bad") if verdict and verdict.rejection else ("⇲", "accent")
    return Point(
        result.usage.total_tokens if result and result.usage else None, str(request.ordinal), mark
    )


def _legend(thread: Thread) -> str:
    results = [result for request in thread.requests if (result := request.result) and result.usage]
    peak = max((result.usage.total_tokens for result in results if result.usage), default=None)
    parts = (
        "by turn",
        "⇲ summary · ✗ rejected" if thread.compactions else "",
        "" if peak is None else f"peak {compact(peak)}",
        "estimated: the endpoint reported no usage" if any(r.estimated for r in results) else "",
    )
    return " " * 7 + " · ".join(part for part in parts if part)


def _compaction_blocks(
    detail: EpisodeDetail, thread: Thread, compaction: Compaction
) -> Iterator[Block]:
    key, end, start = compaction_key(compaction), compaction.end, compaction.start
    policy = thread.trace.policy
    state: Span = "", ""
    if end is None:
        state = (" · under way", "live") if thread.is_open else (" · not completed", "bad")
    sizes = compaction_words(compaction)
    head: Line = [
        (f"⇲ compaction {compaction.ordinal}", "accent"),
        (f" · {sizes}" if sizes else "", "dim"),
        state,
    ]
    trigger = (
        f"The context reached about {start.tokens:,} tokens; the threshold is {policy.threshold:,}."
        if start.trigger == "threshold" and policy and policy.threshold
        else _TRIGGERS[start.trigger]
    )
    first = Place(thread, compaction.requests[0]) if compaction.requests else None
    yield Block(key, head, prose(trigger), rule=True, opens=first)
    for request in compaction.requests:
        if request.verdict and request.verdict.rejection:
            title: Line = [
                (f"✗ attempt {request.ordinal} rejected: {request.verdict.rejection}", "bad")
            ]
            reply, last = detail.last_reply(request), request.calls[-1].end
            said = (
                reply.full_text if reply else error_line(last.error if last and last.error else "")
            )
            yield replace(text_block((key, request.ordinal), title, said, "bad"), gap=False)
    if end is not None:
        dropped = [detail.messages[number] for number in end.dropped]
        summary = detail.summary_of(compaction) or ""
        texts = [(message.role, message.full_text[:400]) for message in dropped[:_BESIDE_ROWS]]
        beside = Drawn(lambda layout, width: _beside(layout, width, texts, len(dropped), summary))
        yield Block((key, "beside"), body=beside, gap=False, source=lambda: summary)
        yield heading((key, "full"), "In full", None, "enter unfolds each")
        whole: Line = [("summary", "strong"), (" · kept", "ok")]
        block = text_block((key, "summary"), whole, summary, "accent")
        yield replace(block, gap=False, folded=True)
        for index, message in enumerate(dropped):
            block = message_block((key, "dropped", index), message, ("dropped", "bad"))
            yield replace(block, gap=False, folded=True, peek=0)


def _beside(
    layout: Layout, width: int, dropped: list[tuple[str, str]], total: int, summary: str
) -> list[Line]:
    half = (width - 3) // 2
    left: list[Line] = [[(f"dropped: {counted(total, 'message')}", "bad")]]
    left += [[(f"{role:<9} ", "dim"), (" ".join(text.split()), "")] for role, text in dropped]
    if total > len(dropped):
        left.append([(f"… {total - len(dropped):,} more", "dim")])
    wrapped = [
        row for line in summary[:4000].split("\n") for row in layout.wrap([(line, "")], half)
    ]
    right: list[Line] = [[("replaced by this summary", "ok")], *wrapped[:_BESIDE_ROWS]]
    if len(wrapped) > _BESIDE_ROWS or len(summary) > 4000:
        right.append([("…", "dim")])
    rows = zip_longest(left, right, fillvalue=Line())
    return [[*sized(before, half), (" │ ", "faint"), *after] for before, after in rows]


def _badge(row: Row) -> str:
    if not row.tally.compactions:
        return ""
    mark = "⇲~" if row.tally.inferred_compactions else "⇲"
    return f"{mark}{row.tally.compactions}"


TAB = Tab(
    name="context",
    title="Context",
    key="4",
    subject="how it grew, and why it stopped",
    build=_blocks,
    has_tree=True,
    notice=until_selected,
    badge=_badge,
)
