"""A search hit as a line."""

from vf_engine.read.analysis.search import Hit
from vf_tui.render.activity import row_label, row_mark
from vf_tui.render.lines import Line, sized, width_of
from vf_tui.render.numbers import UNKNOWN, score


def hit_line(hit: Hit, width: int) -> Line:
    who = "" if hit.agent == "agent" else f"{hit.agent} "
    cohort = hit.row.cohort
    what = hit.role if hit.part == "content" else hit.part
    place = [
        row_mark(hit.row),
        (f" {row_label(hit.row):<6} ", ""),
        (f"step {cohort.step:<4} " if cohort and cohort.step is not None else "", "dim"),
        (f"{score(hit.row.reward):>5} ", ""),
        (f"turn {hit.turn or UNKNOWN:<3} ", "dim"),
        *sized([(who, "strong"), (what, "dim")], 17 if who else 10),
    ]
    before = hit.before.lstrip()
    room = max(4, (width - width_of(place)) // 3)
    lead = "…" + before[1 - room :] if len(before) > room else before
    return [*place, (f" {lead}", ""), (hit.match, "match"), (hit.after, "")]
