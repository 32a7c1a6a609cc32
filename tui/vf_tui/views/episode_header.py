"""The two lines at the top of an episode."""

from vf_engine.analysis.notes import Note
from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore
from vf_tui.text.format import clock, score, tally_tokens
from vf_tui.text.lines import Line, fitting, spread, width_of
from vf_tui.views.activity import row_mark, row_state
from vf_tui.views.episode_rows import cohort_label
from vf_tui.views.tabs import TABS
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

    def button(key: int, tab: str, letters: int) -> Button:
        name = tab.title() if tab == current else tab.title()[:letters]
        mark, times = counts.get(tab, ("", 0))
        count = f" {mark}{times}" if times else ""
        line: Line = [(f" {key}", "key"), (f" {name}", "dim"), (f"{count} ", "warn")]
        return Button(
            [(f" {key} {name}{count} ", "tab")] if tab == current else line, f"tab('{tab}')"
        )

    for letters in (10, 4, 3, 0):
        buttons = [button(key, tab, letters) for key, tab in enumerate(TABS, 1)]
        if sum(width_of(each.line) for each in buttons) <= width:
            break
    return buttons
