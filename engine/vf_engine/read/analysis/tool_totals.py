"""Each tool's calls, errors and time over many episodes."""

from collections import defaultdict
from collections.abc import Sequence
from math import fsum

from vf_engine.read.analysis.content.readings import TOOLS
from vf_engine.read.analysis.content.tools import ToolFigures
from vf_engine.read.analysis.figures import ToolTotals
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import Term
from vf_engine.read.store.rows import Row


def tool_totals(rows: Sequence[Row], scope: Scope) -> Steps[list[ToolTotals]]:
    """The most called first. The rows' tools must have been read."""
    tools = scope.contents.values(TOOLS)
    uses: dict[str, list[ToolFigures]] = defaultdict(list)
    scores: dict[str, list[float]] = defaultdict(list)
    for row in filter(tools.__contains__, rows):
        for tool in tools[row]:
            uses[tool.name].append(tool)
            if (score := row.score) is not None:
                scores[tool.name].append(score)
        yield
    totals = []
    for name, some in uses.items():
        times = [use.seconds for use in some if use.seconds is not None]
        totals.append(
            ToolTotals(
                name=name,
                episodes=len(some),
                calls=sum([use.calls for use in some]),
                errors=sum([use.errors for use in some]),
                errors_inferred=any(use.is_inferred for use in some),
                seconds=fsum(times) if times else None,
                reward=mean(scores[name]),
                filter=str(Term("called", ":", name)),
            )
        )
        yield
    return sorted(totals, key=lambda total: -total.calls)
