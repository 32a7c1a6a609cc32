"""A turn in one line: the tool with its arguments, and the start of what came back."""

import json
from collections.abc import Sequence

from vf_engine.coerce import as_text
from vf_engine.events.messages import WireToolCall
from vf_engine.read.analysis.turn_summaries import TurnSummary
from vf_tui.render.lines import Line, plain, sized

_CHARS = 300
_CELLS_FOR_BOTH = 24
_MOST_PARSED_CHARS = 20_000


def start_of(text: str) -> str:
    return " ".join(text[: 4 * _CHARS].split())[:_CHARS]


def _arguments(call: WireToolCall) -> str:
    try:
        values = json.loads(call.arguments[:_MOST_PARSED_CHARS]).values()
    except (ValueError, AttributeError, RecursionError):
        return start_of(call.arguments)
    return start_of(", ".join(map(as_text, values)))


def _result_words(text: str) -> str:
    """A traceback has its cause at the end."""
    if text.lstrip().startswith("Traceback (most recent call last)"):
        text = text.rstrip().rpartition("\n")[2]
    return start_of(text)


def turn_line(turn: TurnSummary, width: int, repeats: Sequence[TurnSummary] = ()) -> Line:
    """`repeats` are all the turns that the line stands for, if it stands for several."""
    if turn.reply is None:
        return []
    calls, times = turn.reply.tool_calls, len(repeats)
    cycle = len({each.action for each in repeats})
    line: Line = []
    if errors := sum(each.has_tool_error for each in repeats or [turn]):
        line.append(("✗ " if errors == (times or 1) else f"✗{errors} ", "bad"))
    if calls:
        line.append((calls[0].name + (f"+{len(calls) - 1}" if calls[1:] else ""), ""))
    if times:
        more = f"…{cycle - 1} more " if cycle > 1 else ""
        line.append((f"{' ' if calls else ''}{more}×{times // cycle}", "warn"))
    elif turn.repeats_itself:
        line.append((" ∞" if calls else "∞", "warn"))
    said = _arguments(calls[0]) if calls else start_of(turn.reply.text or turn.reply.reasoning)
    room = width - len(plain(line))
    shows_result = turn.results and room >= _CELLS_FOR_BOTH
    if shows_result:
        # Long arguments must leave room for the result.
        said = plain(sized([(said, "")], room // 2)).rstrip()
    line.append((f" {said}" if line and said else said, "dim"))
    if shows_result:
        ink = "bad" if turn.has_tool_error else "dim"
        line += [(" → ", "faint"), (_result_words(turn.results[0].text), ink)]
    return line
