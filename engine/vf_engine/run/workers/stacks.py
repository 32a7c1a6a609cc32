"""Stacks, as the author of an env wants to see them."""

import re
import traceback
from collections.abc import Container, Iterator
from types import FrameType
from typing import Any

from vf_engine.events.records import Frame

_THREAD = re.compile(r"^(Current thread|Thread) 0x([0-9a-f]+).*\n((?: .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\x(\w\w)|\\u(\w{4})|\\U(\w{8})")
_ENGINES = ("/vf_engine/", "/verifiers/v1/")
_PLAYS_AN_AGENT = ("/rollout/agents.py", "/verifiers/v1/agent.py")


def thread_stack(frame: FrameType | None) -> list[Frame]:
    frames = traceback.walk_stack(frame) if frame else ()
    return [_frame(each, line) for each, line in frames][::-1]


def awaiting_stack(coroutine: Any) -> list[Frame]:
    """Of a coroutine that is suspended, and of all that it awaits in turn."""
    stack = []
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        stack.append(_frame(frame, frame.f_lineno))
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
    return stack


def _frame(frame: FrameType, line: int | None) -> Frame:
    return Frame(frame.f_code.co_name, frame.f_code.co_filename, line or 0)


def dumped_stacks(dump: str) -> Iterator[tuple[int, bool, list[Frame]]]:
    """From faulthandler's text: each thread's ident, whether it got the signal, and its stack."""
    for kind, ident, lines in _THREAD.findall(dump):
        frames = _FRAME.findall(_ESCAPE.sub(lambda found: chr(int(found[0][2:], 16)), lines))
        stack = [Frame(name, file, int(line)) for file, line, name in reversed(frames)]
        yield int(ident, 16), kind != "Thread", stack


def own_place(stack: list[Frame], own_files: Container[str]) -> Frame | None:
    """The innermost frame of the env's own, unless that only waits for one of its agents."""
    for frame in reversed(stack):
        if frame.file in own_files:
            return frame
        if frame.file.endswith(_PLAYS_AN_AGENT):
            break
    return None


def from_own_code(stack: list[Frame], place: Frame) -> list[Frame]:
    """Without the engine's frames that led to `place`."""
    end = len(stack) - stack[::-1].index(place) - 1
    ours = (index for index in range(end, -1, -1) if _is_an_engines(stack[index]))
    return stack[min(next(ours, -1) + 1, end) :]


def _is_an_engines(frame: Frame) -> bool:
    return any(folder in frame.file for folder in _ENGINES)


def stack_text(stack: list[Frame]) -> str:
    frames = [(frame.file, frame.line, frame.function, None) for frame in stack]
    return "Stack (most recent call last):\n" + "".join(traceback.format_list(frames))
