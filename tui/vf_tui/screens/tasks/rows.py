"""The table of tasks, and its preview of one."""

from collections import Counter

from vf_engine.read.analysis.groups import VERDICTS, Group
from vf_engine.read.analysis.numbers import PASS_MARK
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.activity import cohort_label, row_label, row_mark, row_state
from vf_tui.render.blocks import Block, fixed, note
from vf_tui.render.lines import LEVELS, Line, Span, fitting, sized
from vf_tui.render.numbers import UNKNOWN, counted, score, signed, tally_tokens
from vf_tui.render.prompts import Prompts

_INKS = {"all-fail": "bad", "all-pass": "warn", "mixed": "ok", "single": "dim"}
_MOST_CELLS = 16
_MOST_PREVIEWED = 256


def verdict_counts(counts: Counter[str], width: int) -> Line:
    flat = counts["all-fail"] + counts["all-pass"]
    lead: Line = [(f" {counted(counts.total(), 'task')}", "strong")]
    if counts.total() > counts["single"]:
        lead.append((f", {flat:,} with no variance", ""))
    names = {"single": "with under two rewards"}
    parts: list[tuple[int, Line]] = [
        (rank, [(f"{counts[verdict]:,} {names.get(verdict, verdict)}", _INKS[verdict])])
        for rank, verdict in enumerate(VERDICTS, 1)
        if counts[verdict]
    ]
    return fitting([(0, lead), *parts, (9, [(f"a pass is ≥ {PASS_MARK}", "dim")])], width)


class GroupTable:
    def __init__(self, reader: RunReader) -> None:
        self._store = reader.store
        self._prompts = Prompts(reader)
        self._cells, self._cohort, self._range = 8, 0, (0.0, 1.0)

    def fit(self, groups: list[Group]) -> None:
        most = max([len(group.rows) for group in groups], default=0)
        self._cells = max(8, min(_MOST_CELLS, most))
        self._cohort = max(map(len, map(cohort_label, self._store.cohorts)), default=-1) + 1
        rewards = self._store.totals.rewards
        self._range = min(0.0, min(rewards, default=0.0)), max(1.0, max(rewards, default=1.0))

    def header(self, _width: int) -> Line:
        cohort = "step".ljust(self._cohort) if self._cohort else ""
        titles = f"{'rollouts':<{self._cells}} {'mean':>6} {'spread':>6}  {'verdict':<9} prompt"
        return [(f" {'task':>6}  {cohort}{titles}", "dim")]

    def _cell(self, row: Row) -> Span:
        if row.score is None:
            return row_mark(row) if row.status != "ok" else (UNKNOWN, "dim")
        low, high = self._range
        # Short of the top of the cell, so that one row does not run into the next.
        level = max(0, min(5, round(5 * (row.score - low) / (high - low))))
        return LEVELS[level], "ok" if row.score >= PASS_MARK else "dim"

    def line(self, group: Group, _width: int) -> Line:
        first, verdict = group.rows[0], group.verdict
        cohort = cohort_label(first.cohort) if first.cohort else ""
        return [
            (f"{first.task:>6}  ", ""),
            (f"{cohort:<{self._cohort}}", "dim"),
            *sized([*map(self._cell, group.rows[: self._cells + 1])], self._cells),
            (f" {score(group.mean):>6} {score(group.spread):>6}  ", ""),
            (f"{verdict if verdict != 'single' else UNKNOWN:<9} ", _INKS[verdict]),
            (self._prompts.of(first), "dim"),
        ]


def group_preview(store: RunStore, group: Group | None, now: float) -> list[Block]:
    if group is None:
        return [note("none", " ")]
    lines: list[Line] = [[(f"  {'rollout':<9}{'reward':>7} {'advantage':>9} turns tokens", "dim")]]
    for row in group.rows[:_MOST_PREVIEWED]:
        advantage = group.advantage(row)
        ink = "ok" if (advantage or 0) > 0 else "bad" if advantage else "dim"
        lines.append(
            [
                row_mark(row),
                (f" {row_label(row):<9}{score(row.score):>7} ", ""),
                (f"{signed(advantage):>9}", ink),
                (f" {row.tally.turns or UNKNOWN:>5} {tally_tokens(row.tally):>6}  ", ""),
                *sized(row_state(store, row, now), 32),
            ]
        )
    return [Block("rollouts", body=fixed(lines))]
