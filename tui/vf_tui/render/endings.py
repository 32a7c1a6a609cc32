"""How a trace ended, and its errors, as every tab says them."""

from collections.abc import Hashable

from vf_engine.coerce import as_text
from vf_engine.events.records import INFERRED_END, REWARD_POSTED, Error, Outcome
from vf_engine.jsonio import Json
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.recorded import RecordedTrace
from vf_tui.render.blocks import Block, prose
from vf_tui.render.lines import Line, joined


def stop_name(outcome: Outcome) -> str:
    """Nothing for the usual one, or for the tap's, which `explain_stop` says in plain words."""
    is_usual = outcome.stop in ("agent_completed", INFERRED_END, REWARD_POSTED)
    return "" if is_usual else outcome.stop or ""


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
