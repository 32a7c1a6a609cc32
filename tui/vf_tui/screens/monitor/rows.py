"""The monitor's table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

from vf_engine.read.store.rows import Cohort, Row
from vf_tui.render.activity import row_mark, row_state
from vf_tui.render.lines import Line, Span, sized, width_of
from vf_tui.render.numbers import UNKNOWN, clock, duration, score, tally_tokens
from vf_tui.screens.common.prompts import Prompts
from vf_tui.watched import Watched

_NARROWEST_STATE = 32
_GAUGE_CELLS = 4
_QUICK_BYTES = 1 << 18
"""A longer saved record is not read just to show its prompt."""
_SECONDS = ("idle", "ended", "latency", "ttft")


@dataclass(frozen=True)
class Column:
    field: str
    title: str
    width: int
    rank: int
    """Higher ranks give way first on a narrow screen."""
    cell: Callable[[Row, float], Span]


def _compactions(row: Row) -> Span:
    count, ink = _number(row.tally.compactions)
    return (f"~{count}" if row.tally.inferred_compactions else count), ink


def _number(value: int, ink: str = "") -> Span:
    return (f"{value:,}", ink) if value else (UNKNOWN, "faint")


def _context(row: Row, _now: float) -> Span:
    if not (row.progress and row.progress.context):
        return "", ""
    tokens, threshold = row.progress.context
    share = tokens / threshold
    filled = min(_GAUGE_CELLS, round(share * _GAUGE_CELLS))
    gauge = "▰" * filled + "▱" * (_GAUGE_CELLS - filled)
    return f"{gauge} {min(share, 9.99):>4.0%}", "warn" if share >= 0.9 else "dim"


def _cohort(cells: int, row: Row, _now: float) -> Span:
    return (cohort_label(row.cohort) if row.cohort else "").ljust(cells), "dim"


def _time(row: Row, now: float) -> Span:
    return clock(row.age(now)), "dim"


_COLUMNS = (
    Column(
        "reward",
        "reward",
        6,
        0,
        lambda row, _: (score(row.reward), "faint" if row.reward is None else ""),
    ),
    Column("turns", "turns", 5, 6, lambda row, _: _number(row.tally.turns)),
    Column(
        "tokens",
        "tokens",
        6,
        5,
        lambda row, _: (tally_tokens(row.tally), "" if row.tally.tokens else "faint"),
    ),
    Column("context", "context", 9, 3, _context),
    Column("retries", "↻", 2, 2, lambda row, _: _number(row.tally.retries, "warn")),
    Column("compactions", "⇲", 2, 4, lambda row, _: _compactions(row)),
    Column("time", "time", 5, 1, _time),
)


def row_label(row: Row) -> str:
    return f"{row.task}·{row.rollout}"


def cohort_label(cohort: Cohort) -> str:
    return f"{UNKNOWN if cohort.step is None else cohort.step} {cohort.kind} {cohort.env[:16]}"


class EpisodeTable:
    def __init__(self, watched: Watched) -> None:
        self._watched = watched
        self._prompts = Prompts(watched.reader)
        self._state: Hashable = None
        self._layout_made: tuple[int, int, list[Column]] = 0, 0, []
        self._task_cells = (0, 4)
        """How many rows were looked at, and the width that they need."""

    def start_over(self) -> None:
        """For another run's rows."""
        self._state, self._task_cells = None, (0, 4)

    def _columns(self) -> list[Column]:
        store, selection = self._watched.store, self._watched.selection
        compacts = any(spec.compacts for spec in store.started.agents.values())
        hidden = {
            "context": not (compacts and store.is_live),
            "compactions": not (compacts or store.totals.compacted),
            "retries": not store.capabilities.records_retries,
            "tokens": not (store.is_live or store.spent.tokens),
        }
        columns = [column for column in _COLUMNS if not hidden.get(column.field)]
        if store.cohorts:
            cells = max(map(len, map(cohort_label, store.cohorts)))
            columns.insert(0, Column("step", "step", cells, 1, partial(_cohort, cells)))
        if (name := selection.sort) and (value := selection.sort_value):
            if name not in ("task", *(column.field for column in columns)):
                shown = duration if name in _SECONDS or "phase." in name else score
                title = name[-14:]
                columns.append(
                    Column(
                        name, title, max(6, len(title)), 0, lambda row, _: (shown(value(row)), "")
                    )
                )
            arrow = "↓" if selection.descending else "↑"
            columns = [
                replace(c, title=c.title + arrow, width=max(c.width, len(c.title) + 1), rank=-1)
                if c.field == name
                else c
                for c in columns
            ]
        return columns

    def _layout(self, width: int) -> tuple[int, int, list[Column]]:
        """The widths of the task and of the state, and the columns that fit."""
        rows = self._watched.store.rows
        if (state := (width, self._watched.selection.version, len(rows))) != self._state:
            seen, task = self._task_cells
            if new := rows[seen:]:
                widest = max([row.task for row in new]), max([row.rollout for row in new])
                task = max(task, len("{}·{}".format(*widest)))
            columns = self._columns()
            while (room := width - 3 - task - sum(c.width + 1 for c in columns)) < _NARROWEST_STATE:
                if len(columns) == 1:
                    break
                columns.remove(max(columns, key=lambda column: column.rank))
            self._task_cells, self._state = (len(rows), task), state
            self._layout_made = task, max(0, room), columns
        return self._layout_made

    def header(self, width: int) -> Line:
        task, state, columns = self._layout(width)
        titles = "".join(f" {column.title:>{column.width}}" for column in columns)
        now = "now" if self._watched.store.is_live else "ended"
        return [(f"   {'task':<{task}} {now:<{state}}{titles}", "dim")]

    def row(self, row: Row, width: int) -> Line:
        task, state, columns = self._layout(width)
        watched, now = self._watched, self._watched.now
        line: Line = [row_mark(row), (f" {row_label(row):<{task}} ", "")]
        marks: Line = []
        if mark := watched.notes.of(row):
            marks = [("★ " * mark.starred, "warn"), (f"✎ {mark.text} " * bool(mark.text), "accent")]
        if row.is_finished and row.number in watched.store.queued:
            marks.append(("re-run queued · ", "live"))
        said = [*marks, *row_state(watched.store, row, now, state)]
        is_quick = (
            watched.store.capabilities.has_task_index
            or row.last_byte - row.first_byte < _QUICK_BYTES
        )
        if state >= 2 * _NARROWEST_STATE and row.status == "ok" and is_quick:
            cells = max(_NARROWEST_STATE - 8, width_of(said) + 2)
            said = [*sized(said, cells), (self._prompts.of(row), "dim")]
        line += sized(said, state)
        for column in columns if row.status != "queued" else ():
            text, ink = column.cell(row, now)
            line.append((f" {text:>{column.width}}", ink))
        return line
