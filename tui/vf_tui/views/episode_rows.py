"""The monitor's table."""

from collections.abc import Callable
from dataclasses import dataclass

from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore
from vf_tui.text.format import UNKNOWN, clock, score, tally_tokens
from vf_tui.text.lines import Line, Span, sized
from vf_tui.views.activity import row_mark, row_state

_NARROWEST_STATE = 32
_GAUGE_CELLS = 4


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    rank: int
    """Higher ranks give way first on a narrow screen."""
    cell: Callable[[Row, float], Span]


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


def _time(row: Row, now: float) -> Span:
    return clock(row.age(now)), "dim"


_COLUMNS = (
    Column(
        "reward", 6, 0, lambda row, _: (score(row.reward), "faint" if row.reward is None else "")
    ),
    Column("turns", 5, 6, lambda row, _: _number(row.tally.turns)),
    Column(
        "tokens",
        6,
        5,
        lambda row, _: (tally_tokens(row.tally), "" if row.tally.tokens else "faint"),
    ),
    Column("context", 9, 3, _context),
    Column("↻", 2, 2, lambda row, _: _number(row.tally.retries, "warn")),
    Column("⇲", 2, 4, lambda row, _: _number(row.tally.compactions)),
    Column("time", 5, 1, _time),
)


def row_label(row: Row) -> str:
    return f"{row.task}·{row.rollout}"


class EpisodeTable:
    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._layouts: dict[tuple[int, int, bool], tuple[int, int, list[Column]]] = {}

    def _layout(self, width: int) -> tuple[int, int, list[Column]]:
        """The widths of the task and of the state, and the columns that fit."""
        store = self._store
        key = width, len(store.rows), store.is_live
        if key not in self._layouts:
            last_task = max((row.task for row in store.rows), default=0)
            task = max(4, len(f"{last_task}·{store.rows[-1].rollout if store.rows else 0}"))
            compacts = any(spec.compacts for spec in store.started.agents.values())
            hidden = set() if compacts else {"context", "⇲"}
            if store.totals.compacted:
                hidden.discard("⇲")
            if "retries" in store.unrecorded:
                hidden.add("↻")
            if not store.is_live:
                hidden.add("context")
            columns = [column for column in _COLUMNS if column.title not in hidden]
            while (
                state := width - 3 - task - sum(c.width + 1 for c in columns)
            ) < _NARROWEST_STATE:
                if len(columns) == 1:
                    break
                columns.remove(max(columns, key=lambda column: column.rank))
            self._layouts[key] = task, max(0, state), columns
        return self._layouts[key]

    def header(self, width: int) -> Line:
        task, state, columns = self._layout(width)
        titles = "".join(f" {column.title:>{column.width}}" for column in columns)
        return [
            (
                f"   {'task':<{task}} {'now' if self._store.is_live else 'ended':<{state}}{titles}",
                "dim",
            )
        ]

    def row(self, row: Row, now: float, width: int) -> Line:
        task, state, columns = self._layout(width)
        line: Line = [row_mark(row), (f" {row_label(row):<{task}} ", "")]
        line += sized(row_state(self._store, row, now, state), state)
        for column in columns if row.status != "queued" else ():
            text, ink = column.cell(row, now)
            line.append((f" {text:>{column.width}}", ink))
        return line
