"""The Timeline tab: a lane for each agent and sub-agent, and under them a line for each step."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from heapq import nlargest
from itertools import groupby
from math import ceil

from vf_engine.read.analysis.timeline import Kind, Lane, lanes_of
from vf_engine.read.analysis.timeline import Span as Step
from vf_tui.render.blocks import Block, Drawn, Layout, fixed, heading, note
from vf_tui.render.lines import Line, Span, sized, width_of
from vf_tui.render.marks import full_reward
from vf_tui.render.numbers import duration
from vf_tui.screens.episode.places import Place, place_name, thread_mark, trace_name
from vf_tui.screens.episode.tabs.tab import EpisodeView, Tab, episode_state, until_loaded

_LOOKS: dict[Kind, tuple[Span, str]] = {
    "waiting": (("▂", "live"), "first token"),
    "model": (("▆", "live"), "model"),
    "replayed": (("▫", "accent"), "replayed"),
    "typed": (("░", "accent"), "typed"),
    "tool": (("━", "ok"), "tools"),
    "compaction": (("▄", "accent"), "compaction"),
    "failed": (("✗", "bad"), "failed calls"),
    "backoff": (("╌", "warn"), "backoff"),
    "setup": (("·", "dim"), "setup"),
    "scoring": (("◆", "dim"), "scoring"),
    "held": (("‖", "warn"), "held"),
    "harness": (("─", "dim"), "harness and env"),
}
_MOST_STEPS = 30
_INFERRED = "A tool's time is inferred, as the gap between two calls."


def _blocks(episode: EpisodeView) -> list[Block]:
    detail = episode.detail
    now = episode.now if episode.row.status in ("running", "queued") else None
    if not (lanes := lanes_of(detail, now)):
        said = "Nothing has started." if now else "No times are recorded for this episode's calls."
        return [note("none", said)]
    spans = [(lane, span) for lane in lanes for span in lane.spans]
    began = min(span.start for _, span in spans)
    length = max(max(span.end for _, span in spans) - began, 1e-3)
    blocks = [Block("axis", body=Drawn(partial(_axis, length)))]
    full = full_reward(episode.store)
    for place, lane in enumerate(lanes):
        body = Drawn(partial(_line, _lane_name(lane, full), lane.spans, began, length))
        opens = Place(lane.thread) if lane.thread else None
        blocks.append(Block(place, body=body, gap=False, opens=opens))
    seconds: dict[Kind, float] = defaultdict(float)
    for _, span in spans:
        seconds[span.kind] += span.end - span.start
    blocks.append(Block("legend", body=Drawn(partial(_legend, seconds))))
    if any(trace.has_inferred_times for trace in detail.traces.values()) and "tool" in seconds:
        blocks.append(Block("inferred", body=fixed([[(_INFERRED, "dim")]]), gap=False))
    longest = nlargest(_MOST_STEPS, spans, key=lambda each: each[1].end - each[1].start)
    title = "Steps" if len(longest) == len(spans) else f"The {len(longest)} longest steps"
    blocks.append(heading("steps", title))
    for place, (lane, span) in enumerate(sorted(longest, key=lambda each: each[1].start)):
        name = _step_name(lane, span, names_lane=len(lanes) > 1)
        body = Drawn(partial(_line, name, [span], began, length))
        opens = Place(lane.thread, span.request) if lane.thread else None
        blocks.append(Block(("step", place), body=body, gap=False, opens=opens))
    return blocks


def _lane_name(lane: Lane, full: float) -> Line:
    if (thread := lane.thread) is None:
        return [("  episode", "dim")]
    label = f" ↳ sub {thread.number}" if thread.number else trace_name(thread.trace)
    ink = "dim" if thread.trace.is_abandoned else "" if thread.number else "strong"
    return [thread_mark(thread, full), (f" {label}", ink)]


def _step_name(lane: Lane, step: Step, *, names_lane: bool) -> Line:
    whose = f"  {place_name(Place(lane.thread))}" if lane.thread and names_lane else ""
    return [(f"{duration(step.end - step.start):>5} ", "strong"), (step.label, ""), (whose, "dim")]


def _legend(seconds: dict[Kind, float], _layout: Layout, width: int) -> list[Line]:
    lines: list[Line] = [[]]
    for kind, (mark, words) in _LOOKS.items():
        if kind in seconds:
            entry: Line = [mark, (f" {words} ", "dim"), (f"{duration(seconds[kind])}   ", "")]
            if width_of(lines[-1] + entry) > width:
                lines.append([])
            lines[-1] += entry
    return lines


def _name_cells(width: int) -> int:
    return max(12, min(56, width * 2 // 5))


def _axis(length: float, _layout: Layout, width: int) -> list[Line]:
    cells = width - _name_cells(width)
    ticks = max(1, cells // 16)
    edges = [round(cells * tick / ticks) for tick in range(ticks + 1)]
    line: Line = [(" " * _name_cells(width), "")]
    for tick in range(ticks):
        label = "▏" + (duration(length * tick / ticks) if tick else "0")
        end = duration(length) if tick == ticks - 1 else ""
        line.append((label.ljust(edges[tick + 1] - edges[tick] - len(end)) + end, "dim"))
    return [line]


def _line(
    name: Line, steps: list[Step], began: float, length: float, _layout: Layout, width: int
) -> list[Line]:
    count = max(1, width - _name_cells(width))
    cells: list[Span] = [(" ", "")] * count
    shares = [0.0] * count
    for span in steps:
        start, end = ((time - began) / length * count for time in (span.start, span.end))
        first = min(count - 1, int(start))
        for cell in range(first, max(first + 1, min(count, ceil(end)))):
            # A cell goes to what fills most of it, but a failure is never hidden.
            share = 2.0 if span.kind == "failed" else min(end, cell + 1) - max(start, cell)
            if share >= shares[cell]:
                shares[cell], cells[cell] = share, _LOOKS[span.kind][0]
    drawn = [(glyph * len(list(run)), ink) for (glyph, ink), run in groupby(cells)]
    return [[*sized(name, _name_cells(width) - 1), (" ", ""), *drawn]]


def _state(episode: EpisodeView) -> Hashable:
    """What is under way grows by the second."""
    second = int(episode.now) if episode.row.status == "running" else None
    return episode_state(episode), second


def _notice(episode: EpisodeView) -> Block | None:
    return None if episode.is_loaded else until_loaded(episode)


TAB = Tab(
    name="timeline",
    title="Timeline",
    key="7",
    subject="where the time went",
    build=_blocks,
    state=_state,
    notice=_notice,
)
