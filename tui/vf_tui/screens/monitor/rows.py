"""The monitor's table of episodes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

from vf_engine.read.analysis import columns as fields
from vf_engine.read.analysis.columns import Values
from vf_engine.read.analysis.content.readings import TOOLS
from vf_engine.read.store.rows import Row
from vf_tui.render.activity import cohort_label, row_label, row_mark, row_state
from vf_tui.render.columns import cell_text
from vf_tui.render.lines import Line, Span, plain, sized, width_of
from vf_tui.render.numbers import UNKNOWN, clock, counted, score, tally_tokens
from vf_tui.render.prompts import Prompts
from vf_tui.watched import Watched

_NARROWEST_STATE = 32
_WIDEST, _ROWS_MEASURED = 16, 200
_GAUGE_CELLS = 4
_QUICK_BYTES = 1 << 18
"""A longer saved record is not read just to show its prompt."""


@dataclass(frozen=True)
class Column:
    """How a field of the registry is drawn. One that isn't in `_COLUMNS` gets a plain column
    when it is chosen, or sorted by."""

    field: str
    title: str
    width: int
    rank: int
    """Higher ranks give way first on a narrow screen."""
    cell: Callable[[Row, float], Span]


def _reward(row: Row, _now: float) -> Span:
    return score(row.reward), "faint" if row.reward is None else ""


def _tokens(row: Row, _now: float) -> Span:
    return tally_tokens(row.tally), "" if row.tally.tokens else "faint"


def _compactions(row: Row, _now: float) -> Span:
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


def _was(row: Row, _now: float) -> Span:
    was = score(row.origin.parent_reward if row.origin else None)
    return (f"{was} →", "warn") if row.has_changed else (f"{was}  ", "dim")


def _forked_at(row: Row, _now: float) -> Span:
    return _number((row.origin and row.origin.forked_at) or 0)


_COLUMNS = (
    Column("forked_at", "forked", width=6, rank=1, cell=_forked_at),
    Column("was", "was  ", width=7, rank=0, cell=_was),
    Column("reward", "reward", width=6, rank=0, cell=_reward),
    Column("turns", "turns", width=5, rank=6, cell=lambda row, _: _number(row.tally.turns)),
    Column("tokens", "tokens", width=6, rank=5, cell=_tokens),
    Column("context", "context", width=9, rank=3, cell=_context),
    Column("retries", "↻", width=2, rank=2, cell=lambda row, _: _number(row.tally.retries, "warn")),
    Column("compactions", "⇲", width=2, rank=4, cell=_compactions),
    Column("time", "time", width=5, rank=1, cell=lambda row, now: (clock(row.age(now)), "dim")),
)


def _step_column(width: int) -> Column:
    def cell(row: Row, _now: float) -> Span:
        return (cohort_label(row.cohort) if row.cohort else "").ljust(width), "dim"

    return Column("step", "step", width, rank=1, cell=cell)


def _plain_column(
    column: fields.Column, read: Callable[[Row], Values], rows: Sequence[Row]
) -> Column:
    """As wide as its first few values need."""
    title = column.name if len(column.name) <= _WIDEST else f"…{column.name[1 - _WIDEST :]}"
    texts = [title, *(cell_text(column, read(row)) for row in rows[:_ROWS_MEASURED])]
    width = min(_WIDEST, max(6, *(width_of([(text[:_WIDEST], "")]) for text in texts)))

    def cell(row: Row, _now: float) -> Span:
        values = read(row)
        text = plain(sized([(cell_text(column, values), "")], width)).rstrip()
        return text, "" if values and values[0] is not False else "faint"

    return Column(column.name, title, width, rank=0, cell=cell)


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
        made = store.started.derivation
        hidden = {
            "forked_at": not (made and made.kind == "fork"),
            "was": not made,
            "context": not (compacts and store.is_live),
            "compactions": not (compacts or store.totals.compacted),
            "retries": not store.capabilities.records_retries,
            "tokens": not (store.is_live or store.spent.tokens),
        }
        columns = [column for column in _COLUMNS if not hidden.get(column.field)]
        if store.cohorts:
            columns.insert(0, _step_column(max(map(len, map(cohort_label, store.cohorts)))))
        drawn = {"task", "status", *(column.field for column in columns)}
        for field, read in selection.readers.items():
            if field.name not in drawn:
                columns.append(_plain_column(field, read, selection.rows))
        for place, column in enumerate(columns):
            if column.field == selection.sort:
                title = column.title.rstrip() + ("↓" if selection.descending else "↑")
                width = max(column.width, len(title))
                columns[place] = replace(column, title=title, width=width, rank=-1)
            elif column.field in selection.columns:
                columns[place] = replace(column, rank=0)
        return columns

    def _layout(self, width: int) -> tuple[int, int, list[Column]]:
        """The widths of the task and of the state, and the columns that fit."""
        rows = self._watched.store.rows
        if (state := (width, self._watched.selection.version, len(rows))) != self._state:
            seen, task = self._task_cells
            if new := rows[seen:]:
                widest = f"{max([row.task for row in new])}·{max([row.rollout for row in new])}"
                task = max(task, len(widest))
            columns = self._columns()
            while (room := width - 3 - task - sum(c.width + 1 for c in columns)) < _NARROWEST_STATE:
                if len(columns) == 1:
                    break
                columns.remove(max(reversed(columns), key=lambda column: column.rank))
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
        note = watched.notes.of(row)
        if note and note.starred:
            marks.append(("★ ", "warn"))
        if note and note.text:
            marks.append((f"✎ {note.text} ", "accent"))
        if row.is_finished and row.number in watched.store.queued:
            marks.append(("re-run queued · ", "live"))
        tools = watched.contents.values(TOOLS).get(row, ())
        if errors := sum(tool.errors for tool in tools):
            about = "~" if any(tool.is_inferred for tool in tools) else ""
            marks.append((f"{about}{counted(errors, 'tool error')} · ", "warn"))
        said = [*marks, *row_state(watched.store, row, now, state)]
        is_quick = (
            watched.store.capabilities.has_task_index
            or self._watched.reader.stored_bytes(row) < _QUICK_BYTES
        )
        if state >= 2 * _NARROWEST_STATE and row.status == "ok" and is_quick:
            cells = max(_NARROWEST_STATE - 8, width_of(said) + 2)
            said = [*sized(said, cells), (self._prompts.of(row), "dim")]
        line += sized(said, state)
        for column in columns if row.status != "queued" else ():
            text, ink = column.cell(row, now)
            line.append((" " * (1 + max(0, column.width - cell_len(text))) + text, ink))
        return line
