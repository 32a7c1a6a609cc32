"""The monitor's table of episodes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

from vf_engine.read.analysis import columns as fields
from vf_engine.read.analysis.columns import Values
from vf_engine.read.analysis.content.readings import TOOLS
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.activity import cohort_cells, row_label, row_state
from vf_tui.render.columns import cell_text
from vf_tui.render.gists import Gist, Gists
from vf_tui.render.lines import Line, Span, plain, sized, spread, width_of
from vf_tui.render.marks import episode_mark
from vf_tui.render.numbers import UNKNOWN, clock, counted, score, tally_tokens
from vf_tui.watched import Watched

_NARROWEST_TEXT = 56
"""Of the task and the state together. Columns of figures give way to keep it."""
_TASK_SHARE = 0.42
_AROUND_AN_ANSWER = 16
"""Room for the words that may stand beside one."""
_WIDEST, _ROWS_MEASURED = 16, 200
_GAUGE_CELLS = 4


@dataclass(frozen=True)
class Column:
    """How a field of the registry is drawn. One that has none here gets a plain column
    when it is chosen, or sorted by."""

    field: str
    title: str
    width: int
    rank: int
    """Higher ranks give way first on a narrow screen."""
    cell: Callable[[Row, float], Span]


def _reward_column(store: RunStore) -> Column:
    def cell(row: Row, _now: float) -> Span:
        ink = episode_mark(store, row)[1] if row.status == "ok" else "dim"
        return score(row.reward), "faint" if row.reward is None else ink

    return Column("reward", "reward", width=6, rank=0, cell=cell)


def _tokens(row: Row, _now: float) -> Span:
    return tally_tokens(row.tally), "" if row.tally.tokens else "faint"


def _compactions(row: Row, _now: float) -> Span:
    about = "~" if row.tally.inferred_compactions else ""
    return f"{about}{row.tally.compactions or ''}", ""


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


def _retries(row: Row, _now: float) -> Span:
    return _number(row.tally.retries, "warn") if row.tally.retries else ("", "")


_BEFORE_REWARD = (
    Column("forked_at", "forked", width=6, rank=1, cell=_forked_at),
    Column("was", "was  ", width=7, rank=0, cell=_was),
)
_AFTER_REWARD = (
    Column("turns", "turns", width=5, rank=6, cell=lambda row, _: _number(row.tally.turns)),
    Column("tokens", "tokens", width=6, rank=5, cell=_tokens),
    Column("context", "context", width=9, rank=3, cell=_context),
    Column("retries", "↻", width=2, rank=2, cell=_retries),
    Column("compactions", "⇲", width=2, rank=4, cell=_compactions),
    Column("time", "time", width=5, rank=1, cell=lambda row, now: (clock(row.age(now)), "dim")),
)


def _step_column(store: RunStore) -> Column | None:
    if not (cells := cohort_cells(store)):
        return None
    title = cells.pop(None)
    return Column("step", title, len(title), 0, lambda row, _: (cells.get(row.cohort, ""), "dim"))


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
    def __init__(self, watched: Watched, gists: Gists) -> None:
        self._watched, self._gists = watched, gists
        self._state: Hashable = None
        self._layout_made: tuple[int, int, list[Column]] = 0, 0, []
        self._id_cells = (0, 3)
        """How many rows were looked at, and the width that they need."""

    def start_over(self) -> None:
        """For another run's rows."""
        self._state, self._id_cells = None, (0, 3)

    def _columns(self) -> list[Column]:
        store, selection = self._watched.store, self._watched.selection
        compacts = any(spec.compacts for spec in store.started.agents.values())
        made, totals, some = store.started.derivation, store.totals, store.rows[:_ROWS_MEASURED]
        # A column that would be empty, or the same all the way down, takes no room.
        is_shown = {
            "forked_at": made and made.kind == "fork",
            "was": made,
            "reward": store.is_live or totals.scored or totals.failed,
            "turns": store.spent.turns > totals.episodes or any(r.tally.turns > 1 for r in some),
            "tokens": store.is_live or store.spent.tokens,
            "context": compacts and store.is_live,
            "retries": store.spent.retries,
            "compactions": totals.compacted or store.spent.compactions,
            "time": store.is_live or any(row.seconds is not None for row in some),
        }
        asked = {selection.sort, *selection.columns}
        every = (*_BEFORE_REWARD, _reward_column(store), *_AFTER_REWARD)
        columns = [each for each in every if is_shown[each.field] or each.field in asked]
        if step := _step_column(store):
            columns.insert(0, step)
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
        """The widths of the id and of the text, and the columns that fit."""
        store = self._watched.store
        rows, spent = store.rows, store.spent
        is_counted = spent.retries > 0, spent.compactions > 0, spent.turns > len(store.done)
        state = width, self._watched.selection.version, len(rows), is_counted
        if state != self._state:
            seen, name = self._id_cells
            if new := rows[seen:]:
                widest = f"{max([row.task for row in new])}·{max([row.rollout for row in new])}"
                name = max(name, len(widest))
            columns = self._columns()
            while (room := width - 3 - name - sum(c.width + 1 for c in columns)) < _NARROWEST_TEXT:
                least = max(reversed(columns), key=lambda column: column.rank, default=None)
                if least is None or len(columns) == 1 or (least.rank <= 0 and room > _WIDEST):
                    break
                columns.remove(least)
            self._id_cells, self._state = (len(rows), name), state
            self._layout_made = name, max(0, room), columns
        return self._layout_made

    def _task_cells(self, room: int) -> int:
        """With its gap. It gets more than its share where the answers are short."""
        store, gists = self._watched.store, self._gists
        if not (longest := gists.task_cells) or room < 2 * _WIDEST:
            return 0
        is_wordy = store.is_live or store.totals.failed or store.totals.truncated
        spare = 0 if is_wordy else room - gists.usual_answer - _AROUND_AN_ANSWER
        return min(longest + 2, max(int(room * _TASK_SHARE), spare))

    def header(self, width: int) -> Line:
        name, room, columns = self._layout(width)
        task = self._task_cells(room)
        state = "now, or answer" if self._watched.store.is_live else "answer"
        text = f"{'task' if task else '':<{task}}{state}"
        titles = "".join(f" {column.title:>{column.width}}" for column in columns)
        return [(f"   {'id':<{name}} {text:<{room}}{titles}", "dim")]

    def _remarks(self, row: Row) -> Line:
        watched = self._watched
        remarks: Line = []
        note = watched.notes.of(row)
        if note and note.starred:
            remarks.append(("★ ", "warn"))
        if note and note.text:
            remarks.append((f"✎ {note.text} ", "accent"))
        if row.is_finished and row.number in watched.store.queued:
            remarks.append(("re-run queued · ", "live"))
        return remarks

    def _tool_errors(self, row: Row) -> Line:
        tools = self._watched.contents.values(TOOLS).get(row, ())
        errors = sum(tool.errors for tool in tools)
        about = "~" if any(tool.is_inferred for tool in tools) else ""
        return [(f" {about}{counted(errors, 'tool error')}", "warn")] if errors else []

    def row(self, row: Row, width: int) -> Line:
        name, room, columns = self._layout(width)
        store, now = self._watched.store, self._watched.now
        gist, task = self._gists.known(row) or Gist(), self._task_cells(room)
        line: Line = [episode_mark(store, row), (f" {row_label(row):<{name}} ", "dim")]
        if task:
            line += [*sized([(gist.task, "")], task - 2), ("  ", "")]
        remarks = self._remarks(row)
        cells, errors = room - task, self._tool_errors(row)
        if row.status == "failed" and cells < _NARROWEST_TEXT:
            errors = []
        state = row_state(store, row, now, cells - width_of([*remarks, *errors]), gist)
        line += spread([*remarks, *state], errors, cells)
        for column in columns if row.status != "queued" else ():
            text, ink = column.cell(row, now)
            line.append((" " * (1 + max(0, column.width - cell_len(text))) + text, ink))
        return line
