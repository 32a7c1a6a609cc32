"""The table of tasks, and its preview of one."""

from collections import Counter

from vf_engine.read.analysis.groups import VERDICTS, Group
from vf_engine.read.analysis.numbers import PASS_MARK
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_tui.render.activity import cohort_cells, row_label, row_state
from vf_tui.render.gists import Gist, Gists
from vf_tui.render.lines import Line, fitting, sized, spread, width_of
from vf_tui.render.marks import FULL, PARTIAL, ZERO, episode_mark
from vf_tui.render.numbers import UNKNOWN, counted, score, signed, tally_tokens

_INKS = {"all-fail": ZERO[1], "all-pass": FULL[1], "mixed": PARTIAL[1], "single": "dim"}
_MOST_MARKS = 16
_MARKS_APART = 8
"""Up to so many marks have a space between them."""


def verdict_counts(counts: Counter[str], width: int) -> Line:
    lead: Line = [(f" {counted(counts.total(), 'task')}", "strong")]
    if counts.total() == counts["single"]:
        return [*lead, (", none with two rewards to compare" if counts else "", "dim")]
    if flat := counts["all-fail"] + counts["all-pass"]:
        lead.append((f", {flat:,} with no variance", ""))
    names = {"single": "with under two rewards"}
    parts: list[tuple[int, Line]] = [
        (rank, [(f"{counts[verdict]:,} {names.get(verdict, verdict)}", _INKS[verdict])])
        for rank, verdict in enumerate(VERDICTS, 1)
        if counts[verdict]
    ]
    return fitting([(0, lead), *parts, (9, [(f"a pass is ≥ {PASS_MARK}", "dim")])], width)


class GroupTable:
    def __init__(self, store: RunStore, gists: Gists) -> None:
        self._store, self._gists = store, gists
        self.fit([])

    def fit(self, groups: list[Group]) -> None:
        self._most = max([len(group.rows) for group in groups], default=0)
        self._gap = " " if self._most <= _MARKS_APART else ""
        self._marks = max(len("rollouts"), min(_MOST_MARKS, self._most * len(f"✓{self._gap}")))
        self._id = max(2, len(str(max([group.rows[0].task for group in groups], default=0))))
        self._steps = cohort_cells(self._store)

    def _line(self, name: Line, figures: Line, width: int) -> Line:
        """The figures stay beside the tasks where those are short."""
        longest = self._id + 2 + max(len("task"), self._gists.longest_task)
        figures = [("  ", ""), *figures]
        return spread(name, figures, min(width, longest + sum(len(text) for text, _ in figures)))

    def header(self, width: int) -> Line:
        step = f"{self._steps[None]}  " if self._steps else ""
        titles = f"{step}{'rollouts':<{self._marks}} {'mean':>6}"
        titles += f" {'spread':>6}  {'verdict':<8}" if self._most > 1 else ""
        name: Line = [(f"{'id':>{self._id}}  task", "dim")]
        return [(" ", ""), *self._line(name, [(titles, "dim")], width - 2)]

    def line(self, group: Group, width: int) -> Line:
        first, verdict = group.rows[0], group.verdict
        marks = [episode_mark(self._store, row) for row in group.rows[: _MOST_MARKS + 1]]
        figures: Line = [
            (f"{self._steps.get(first.cohort, '')}  " if self._steps else "", "dim"),
            *sized([(mark + self._gap, ink) for mark, ink in marks], self._marks),
            (f" {score(group.mean):>6}", ""),
        ]
        if self._most > 1:
            figures.append((f" {score(group.spread):>6}  ", "" if group.spread else "dim"))
            figures.append((f"{verdict if verdict != 'single' else UNKNOWN:<8}", _INKS[verdict]))
        gist = self._gists.known(first) or Gist()
        name: Line = [(f"{first.task:>{self._id}}  ", "dim"), (gist.task, "")]
        return self._line(name, figures, width)


class RolloutTable:
    """The rollouts of one task, each with its answer."""

    def __init__(self, store: RunStore, gists: Gists) -> None:
        self._store, self._gists = store, gists

    def lines(self, group: Group, rows: list[Row], now: float, width: int) -> list[Line]:
        cells = max(len(row_label(row)) for row in rows)
        has_tokens = any(row.tally.tokens for row in rows)
        has_turns = any(row.tally.turns > 1 for row in rows)
        has_advantages = len(group.rewards) > 1

        def figures(advantage: str, turns: str, tokens: str, ink: str) -> Line:
            return [
                (f" {advantage:>9}" if has_advantages else "", ink),
                (f" {turns:>5}" if has_turns else "", "dim"),
                (f" {tokens:>6}" if has_tokens else "", "dim"),
            ]

        titles = figures("advantage", "turns", "tokens", "dim")
        lines = [[(f"   {'id':<{cells}} reward", "dim"), *titles, ("  answer", "dim")]]
        for row in rows:
            mark, advantage = episode_mark(self._store, row), group.advantage(row)
            turns, gist = str(row.tally.turns or UNKNOWN), self._gists.known(row) or Gist()
            line: Line = [(" ", ""), mark, (f" {row_label(row):<{cells}}", "dim")]
            line.append((f" {score(row.score):>6}", mark[1]))
            line += figures(
                signed(advantage), turns, tally_tokens(row.tally), "" if advantage else "dim"
            )
            line += [
                ("  ", ""),
                *row_state(self._store, row, now, width - width_of(line) - 3, gist),
            ]
            lines.append(sized(line, width - 1))
        return lines
