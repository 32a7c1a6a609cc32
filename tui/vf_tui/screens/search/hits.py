"""The table of a search's hits."""

from vf_engine.read.analysis.search import Hit
from vf_engine.read.store.run import RunStore
from vf_tui.render.activity import row_label
from vf_tui.render.gists import Gist, Gists
from vf_tui.render.lines import Line, sized, width_of
from vf_tui.render.marks import episode_mark
from vf_tui.render.numbers import UNKNOWN, score

_WIDTH_FOR_TASKS = 100


class HitTable:
    def __init__(self, store: RunStore, gists: Gists) -> None:
        self._store, self._gists = store, gists

    def _cells(self, width: int, **texts: Line) -> Line:
        """What stands before the match, less the columns that this run has nothing for."""
        store, longest = self._store, self._gists.task_cells
        widths = {
            "id": len(str(len(store.rows))) + 2,
            "task": min(longest, width // 4) if width >= _WIDTH_FOR_TASKS else 0,
            "step": 4 if store.has_steps else 0,
            "reward": 6 if store.totals.scored else 0,
            "turn": 4,
            "part": 17 if len(store.started.agents) > 1 else 10,
        }
        cells = [sized(texts[name], cells) for name, cells in widths.items() if cells]
        return [span for cell in cells for span in (*cell, (" ", ""))]

    def header(self, width: int) -> Line:
        titles: dict[str, Line] = {
            name: [(name, "dim")] for name in ("id", "task", "step", "reward", "turn")
        }
        cells = self._cells(width - 2, **titles, part=[("in", "dim")])
        return [("   ", ""), *cells, ("match", "dim")]

    def line(self, hit: Hit, width: int) -> Line:
        row, mark = hit.row, episode_mark(self._store, hit.row)
        who = "" if hit.agent == "agent" else f"{hit.agent} "
        step = row.cohort.step if row.cohort else None
        place = self._cells(
            width,
            id=[(row_label(row), "dim")],
            task=[((self._gists.known(row) or Gist()).task, "")],
            step=[(f"{UNKNOWN if step is None else step:>4}", "dim")],
            reward=[(f"{score(row.reward):>6}", mark[1])],
            turn=[(f"{hit.turn or UNKNOWN:>4}", "dim")],
            part=[(who, "strong"), (hit.role if hit.part == "content" else hit.part, "dim")],
        )
        before = hit.before.lstrip()
        room = max(4, (width - width_of(place)) // 3)
        lead = "…" + before[1 - room :] if len(before) > room else before
        return [mark, (" ", ""), *place, (lead, ""), (hit.match, "match"), (hit.after, "")]
