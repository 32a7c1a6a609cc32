"""The two lines at the top of an episode."""

from vf_engine.read.analysis.notes import Note
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.activity import row_mark, row_state
from vf_tui.render.lines import Line, fitting, spread, width_of
from vf_tui.render.numbers import clock, score, tally_tokens
from vf_tui.screens.episode.tabs.table import TABS
from vf_tui.screens.monitor.rows import cohort_label
from vf_tui.widgets.bars import Button


def episode_title(store: RunStore, row: Row, mark: Note | None, now: float, width: int) -> Line:
    name: Line = [
        (" ", ""),
        row_mark(row),
        (f" task {row.task} · rollout {row.rollout}  ", "strong"),
        ("★ " if mark and mark.starred else "", "warn"),
    ]
    said: Line = [(f"✎ {mark.text} ", "accent")] if mark and mark.text else []
    parts: list[tuple[int, Line]] = [
        (1, [("reward ", "dim"), (score(row.reward), "strong")] if row.is_finished else []),
        (3, [(tally_tokens(row.tally), ""), (" tokens", "dim")] if row.tally.tokens else []),
        (2, [] if row.age(now) is None else [(clock(row.age(now)), "")]),
        (4, [(cohort_label(row.cohort), "dim")] if row.cohort else []),
        (0, [(" SCRIPTED ", "badge")] * store.started.scripted),
    ]
    facts: Line = [(" ", ""), *fitting(parts, width - width_of(name) - 26), (" ", "")]
    return spread([*name, *said, *row_state(store, row, now)], facts, width)


def tab_buttons(current: str, row: Row, width: int) -> list[Button]:
    counts = {"context": ("⇲", row.tally.compactions), "retries": ("↻", row.tally.retries)}

    def button(key: int, tab: str, name: str, gap: str | None) -> Button:
        mark, times = counts.get(tab, ("", 0))
        if tab == "context" and row.tally.inferred_compactions:
            mark += "~"
        count = f"{gap}{mark}{times}" if times and gap is not None else ""
        line: Line = [(f" {key}", "key"), (f" {name}", "dim"), (f"{count} ", "warn")]
        shown: Line = [(f" {key} {name}{count} ", "tab")]
        return Button(shown if tab == current else line, f"tab('{tab}')")

    full = [tab.title() for tab in TABS]
    short = [name.replace("Timeline", "Time") for name in full]
    looks = [(full, " "), (short, " "), (short, ""), (short, None)]
    looks += [([n if n.lower() == current else n[:cut] for n in full], "") for cut in (3, 0)]
    for names, gap in looks:
        buttons = [button(n + 1, tab, names[n], gap) for n, tab in enumerate(TABS)]
        if sum(width_of(each.line) for each in buttons) <= width:
            break
    return buttons
