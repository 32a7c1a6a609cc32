"""How a trace ended, and its errors, as every tab says them."""

import re
from collections.abc import Hashable

from vf_engine.coerce import as_text
from vf_engine.events.records import AgentSpec, Error, Outcome
from vf_engine.jsonio import Json
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.recorded import RecordedTrace
from vf_engine.read.store.stops import explain_stop
from vf_tui.render.blocks import Block, prose
from vf_tui.render.lines import Line, joined

_SAYS_NOTHING = re.compile(
    r"^(Why it stopped is not recorded|The agent gave its answer)\.|(^It|Then it) failed with .*",
    re.DOTALL,
)


def stop_words(trace: RecordedTrace, spec: AgentSpec | None) -> str:
    """Nothing where it simply finished. An error is left to `error_block`."""
    return _SAYS_NOTHING.sub("", explain_stop(trace, spec)).strip() if trace.outcome else ""


def stop_name(outcome: Outcome) -> str:
    """Nothing for the usual one."""
    return "" if outcome.stop == "agent_completed" else outcome.stop or ""


def task_answer(trace: RecordedTrace, task: Json | None) -> str:
    """`task` is the episode's. A judge has no answer to meet."""
    answer = (trace.start.task or task or {}).get("answer")
    return as_text(answer) if trace.start.trainable and answer not in (None, []) else ""


def error_block(
    key: Hashable, error: Error, *, before: Line | None = None, after: Line | None = None
) -> Block:
    """Its cause in a line, which unfolds to the whole error."""
    cause = error_line(error)
    whole = "\n".join(filter(None, (str(error), error.traceback))).rstrip()
    has_more = bool(error.traceback) or error.message not in cause
    return Block(
        key,
        joined([before or [], [(f"✗ {cause}", "bad")], after or []]),
        prose(whole, "dim") if has_more else None,
        "bad",
        gap=False,
        foldable=has_more,
        folded=True,
        source=lambda: whole,
    )
