"""Other ways to read a transcript: one line a turn, and several agents in time order."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import isnan

from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.turn_summaries import TurnSummaries
from vf_engine.read.store.recorded import RecordedRequest, Thread
from vf_tui.render.blocks import Block, Drawn, Layout
from vf_tui.render.lines import Line, sized, width_of
from vf_tui.render.turn_lines import turn_line
from vf_tui.screens.episode.places import Place, trace_name
from vf_tui.screens.episode.tabs.transcript import Transcript, turn_key


def side_by_side_threads(thread: Thread) -> list[Thread]:
    """Those of every agent that played in its attempt."""
    own = thread.trace
    return [t.root for t in own.attempt.traces if t is own or t.replacement is None]


def in_time_order(threads: Sequence[Thread]) -> list[RecordedRequest]:
    """Where times weren't saved, the agents are taken to have had turns in rotation."""
    requests = [request for thread in threads for request in thread.requests]
    if any(isnan(request.event.time) for request in requests):
        return sorted(requests, key=lambda request: request.index)
    return sorted(requests, key=lambda request: request.event.time) if threads[1:] else requests


def brief_blocks(summaries: TurnSummaries, threads: Sequence[Thread]) -> Iterator[Block]:
    for request in in_time_order(threads):
        # Another agent's turns come between, so then nothing is collapsed.
        stretch = [] if threads[1:] else summaries.repeats(request.thread).get(request, [])
        if not stretch or stretch[0] is request:
            draw = partial(_brief_line, summaries, request, stretch, bool(threads[1:]))
            place = Place(request.thread, request)
            yield Block(turn_key(request), body=Drawn(draw), gap=False, about=request, opens=place)


def _brief_line(
    summaries: TurnSummaries,
    request: RecordedRequest,
    stretch: list[RecordedRequest],
    names_agent: bool,
    _layout: Layout,
    width: int,
) -> list[Line]:
    number = f"{request.ordinal}-{stretch[-1].ordinal}" if stretch else str(request.ordinal)
    line: Line = [(f"{'⇲' if request.compaction else number:>6} ", "key")]
    if names_agent:
        line.append((f"{trace_name(request.thread.trace)} ", "strong"))
    turn = summaries.of(request)
    if error := next(
        (call.end.error for call in request.calls if call.end and call.end.error), None
    ):
        line.append(("↻ ", "warn") if turn.reply else (f"✗ {error_line(error)}", "bad"))
    line += turn_line(turn, width - width_of(line), [*map(summaries.of, stretch)])
    return [sized(line, width)]


def interleaved_blocks(summaries: TurnSummaries, transcripts: Sequence[Transcript]) -> list[Block]:
    """A message that only passes on another agent's last reply is left out."""
    by_turn: dict[Hashable, list[Block]] = {}
    endings: list[Block] = []
    for transcript in transcripts:
        name: Line = [(f"{trace_name(transcript.thread.trace)} ", "strong")]
        for block in transcript.blocks():
            shown = replace(block, head=name + block.head) if block.rule and block.head else block
            is_ending = isinstance(block.key, tuple) and block.key[0] in ("end", "answer")
            (endings if is_ending else by_turn.setdefault(block.about, [])).append(shown)
    blocks: list[Block] = []
    last_replies: dict[Thread, str] = {}
    for request in in_time_order([transcript.thread for transcript in transcripts]):
        heard = {text for thread, text in last_replies.items() if thread is not request.thread}
        blocks += [
            block
            for block in by_turn.get(request, ())
            if block.message not in request.inputs or block.text().strip() not in heard
        ]
        if reply := summaries.of(request).reply:
            last_replies[request.thread] = reply.text.strip()
    return blocks + by_turn.get(None, []) + endings
