"""A trace's rewards and metrics, beside those that it got in the parent run."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import TypeVar

from vf_engine.events.records import Outcome, Reward, TraceScores
from vf_engine.read.store.recorded import RecordedAttempt, RecordedTrace
from vf_tui.render import bodies
from vf_tui.render.blocks import Block, heading
from vf_tui.render.frames import meter
from vf_tui.render.lines import Line
from vf_tui.render.marks import reward_mark
from vf_tui.render.numbers import UNKNOWN, score

_ValueT = TypeVar("_ValueT")
_METER_CELLS = 10


def earlier_scores(attempt: RecordedAttempt) -> dict[RecordedTrace, TraceScores]:
    """An agent's traces are paired with its earlier ones in order."""
    left: dict[str, deque[TraceScores]] = defaultdict(deque)
    for scores in attempt.start.earlier_scores:
        left[scores.agent].append(scores)
    final = (t for t in attempt.traces if not (t.is_abandoned or t.is_direct_call))
    return {trace: left[trace.agent].popleft() for trace in final if left[trace.agent]}


def rewards_block(key: int, outcome: Outcome, earlier: TraceScores | None) -> Block | None:
    def cells(part: Reward | None) -> list[Line]:
        if part is None:
            return [[("unscored", "warn")], [], [], []]
        mark = reward_mark(part.score)
        scored: list[Line] = [
            [mark, (f" {score(part.score)}", "")],
            meter(part.score, _METER_CELLS, mark[1]),
        ]
        if not outcome.has_weights:
            return [*scored, [], []]
        return [*scored, [(f"× {part.weight:zg}", "dim")], [(score(part.value), "strong")]]

    def was(old: Reward | None, new: Reward | None) -> str:
        if old is None:
            return "unscored"
        is_reweighted = new is not None and new.weight != old.weight
        return score(old.score) + (f" × {old.weight:zg}" if is_reweighted else "")

    rows = _rows(outcome, outcome.rewards, earlier.rewards if earlier else None, cells, was)
    weighted = ["weight", "value"] if outcome.has_weights else ["", ""]
    header = (
        ["part", "was", "now", "", *weighted, ""] if earlier else ["part", "score", "", *weighted]
    )
    return heading(("rewards", key), "Rewards", bodies.table(header, rows)) if rows else None


def metrics_block(key: int, outcome: Outcome, earlier: TraceScores | None) -> Block | None:
    def shown(value: float | None) -> str:
        return UNKNOWN if value is None else f"{value:z,.10g}"

    rows = _rows(
        outcome,
        outcome.metrics,
        earlier.metrics if earlier else None,
        cells=lambda value: [[(shown(value), "")]],
        was=lambda old, _new: shown(old),
    )
    if not rows:
        return None
    has_parts = outcome.total is not None and not outcome.rewards
    remark = "the reward's parts are among them" if has_parts else ""
    table = bodies.table(["metric", "was", "now", ""], rows) if earlier else bodies.pairs(rows)
    return heading(("metrics", key), "Metrics", table, remark)


def _rows(
    outcome: Outcome,
    new: Mapping[str, _ValueT | None],
    old: Mapping[str, _ValueT | None] | None,
    cells: Callable[[_ValueT | None], list[Line]],
    was: Callable[[_ValueT | None, _ValueT | None], str],
) -> list[list[Line]]:
    if old is None:
        return [[[(name, "")], *cells(value)] for name, value in new.items()]
    rows: list[list[Line]] = []
    for name in {**new, **old}:
        before = was(old[name], new.get(name)) if name in old else UNKNOWN
        now = cells(new.get(name))
        remark: Line = []
        if name not in new:
            now = [[(UNKNOWN, "faint")], *([] for _ in now[1:])]
            remark = [("gone" if outcome.ok else "not reached", "warn")]
        elif name in outcome.carried:
            remark = [("carried over", "dim")]
        elif name not in old:
            remark = [("new", "warn")]
        elif old[name] != new[name]:
            remark = [("changed", "warn")]
        rows.append([[(name, "")], [(before, "dim")], *now, remark])
    return rows
