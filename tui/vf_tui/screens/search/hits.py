"""A search hit as a line."""

from vf_engine.read.analysis.search import Hit
from vf_tui.render.activity import row_label, row_mark
from vf_tui.render.lines import Line, sized


def hit_line(hit: Hit, width: int) -> Line:
    who = "" if hit.agent == "agent" else f"{hit.agent} "
    what = hit.role if hit.part == "content" else hit.part
    place = [
        row_mark(hit.row),
        (f" {row_label(hit.row):<6} ", ""),
        *sized([(who, "strong"), (what, "dim")], 17 if who else 10),
    ]
    before = hit.before.lstrip()
    room = max(4, (width - 28) // 3)
    lead = "…" + before[1 - room :] if len(before) > room else before
    return [*place, (f" {lead}", ""), (hit.match, "match"), (hit.after, "")]
