"""The two lines at the top of an episode."""

from vf_engine.read.store.rows import Row
from vf_tui.render.activity import cohort_cells, reward_words, row_state
from vf_tui.render.lines import Line, fitting, joined, spread, width_of
from vf_tui.render.marks import episode_mark
from vf_tui.render.numbers import clock, tally_tokens
from vf_tui.screens.episode.places import Place, place_name
from vf_tui.screens.episode.tabs.tab import Tab
from vf_tui.screens.episode.tabs.table import TABS, TRANSCRIPT
from vf_tui.watched import Watched
from vf_tui.widgets.bars import Button

_STATE_CELLS = 26


def episode_title(watched: Watched, row: Row, task: str, place: Place | None, width: int) -> Line:
    """`task` is a few words on it, and `place` is given where no tree shows it."""
    store, note, age = watched.store, watched.notes.of(row), row.age(watched.now)
    name: Line = [
        (" ", ""),
        episode_mark(store, row),
        (f" task {row.task} · rollout {row.rollout}  ", "strong"),
        ("★ " if note and note.starred else "", "warn"),
    ]
    state = row_state(store, row, watched.now)
    if row.status == "ok" and state and state[-1][1] == "dim":
        # The task says more than the usual stop does.
        state = [*state[:-1], (task, "dim")]
    if note and note.text:
        state = [(f"✎ {note.text} ", "accent"), *state]
    step = cohort_cells(store).get(row.cohort, "").strip() if row.cohort else ""
    is_scored = row.is_finished and (row.reward is not None or row.origin is not None)
    parts: list[tuple[int, Line]] = [
        (2, _place_words(place) if place else []),
        (0, reward_words(row) if is_scored else []),
        (5, [(tally_tokens(row.tally), ""), (" tokens", "dim")] if row.tally.tokens else []),
        (3, [(clock(age), "")] if age is not None and (age >= 1 or not row.is_finished) else []),
        (4, [(f"step {step}" if store.has_steps else step, "dim")] if step else []),
        (1, [(made.kind, "accent")] if (made := store.started.derivation) else []),
        (0, [(" SCRIPTED ", "badge")] if store.started.scripted else []),
    ]
    room = width - width_of(name) - 2
    needed = width_of(joined(part for rank, part in parts if rank == 0))
    room = max(min(room, needed), room - min(_STATE_CELLS, width_of(state)))
    return spread([*name, *state], [(" ", ""), *fitting(parts, room), (" ", "")], width)


def _place_words(place: Place) -> Line:
    thread = place.thread
    if place.request and not place.request.compaction and thread.turns > 1:
        return [(place_name(place), "live"), (f"/{thread.turns}", "dim")]
    is_one_of_several = thread.number or len(thread.trace.attempt.traces) > 1
    return [(place_name(Place(thread)), "live")] if is_one_of_several else []


def tab_buttons(current: str, row: Row, width: int) -> list[Button]:
    """In the fullest form that fits."""

    def button(tab: Tab, letters: int | None, gap: str) -> Button:
        badge = tab.badge(row) if tab.badge else ""
        count = f"{gap}{badge}" if badge else ""
        title = f" {tab.title[:letters]}".rstrip()
        line: Line = [(f" {tab.key}", "key"), (title, "dim"), (f"{count}{gap}", "warn")]
        if tab.name == current:
            lead = "" if gap or tab is TRANSCRIPT else " "
            line = [(lead, ""), (f" {tab.key} {tab.title}{count} ", "tab")]
        return Button(line, f"tab('{tab.name}')")

    for letters, gap in (None, " "), (None, ""), (4, ""), (0, ""):
        buttons = [button(tab, letters, gap) for tab in TABS.values()]
        if sum(width_of(each.line) for each in buttons) <= width:
            break
    return buttons
