"""The two lines at the top of an episode."""

from vf_engine.read.analysis.notes import Note
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.activity import cohort_label, reward_words, row_mark, row_state
from vf_tui.render.lines import Line, fitting, spread, width_of
from vf_tui.render.numbers import clock, tally_tokens
from vf_tui.screens.episode.tabs.tab import Tab
from vf_tui.screens.episode.tabs.table import TABS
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
        (1, reward_words(row) if row.is_finished else []),
        (3, [(tally_tokens(row.tally), ""), (" tokens", "dim")] if row.tally.tokens else []),
        (2, [] if row.age(now) is None else [(clock(row.age(now)), "")]),
        (4, [(cohort_label(row.cohort), "dim")] if row.cohort else []),
        (1, [(made.kind, "accent")] if (made := store.started.derivation) else []),
        (0, [(" SCRIPTED ", "badge")] if store.started.scripted else []),
    ]
    figures: Line = [(" ", ""), *fitting(parts, width - width_of(name) - 26), (" ", "")]
    return spread([*name, *said, *row_state(store, row, now)], figures, width)


def tab_buttons(current: str, row: Row, width: int) -> list[Button]:
    """In the fullest form that fits."""

    def button(tab: Tab, title: str, gap: str | None) -> Button:
        """`gap` stands before the badge. With None there is no badge."""
        badge = tab.badge(row) if tab.badge else ""
        count = f"{gap}{badge}" if badge and gap is not None else ""
        line: Line = [(f" {tab.key}", "key"), (f" {title}", "dim"), (f"{count} ", "warn")]
        if tab.name == current:
            line = [(f" {tab.key} {title}{count} ", "tab")]
        return Button(line, f"tab('{tab.name}')")

    def cut(letters: int) -> list[str]:
        return [tab.title if tab.name == current else tab.title[:letters] for tab in tabs]

    tabs = TABS.values()
    full = [tab.title for tab in tabs]
    short = [tab.short_title or tab.title for tab in tabs]
    forms = (full, " "), (short, " "), (short, ""), (short, None), (cut(3), ""), (cut(0), "")
    for titles, gap in forms:
        buttons = [button(tab, title, gap) for tab, title in zip(tabs, titles, strict=True)]
        if sum(width_of(each.line) for each in buttons) <= width:
            break
    return buttons
