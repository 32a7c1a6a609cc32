"""Telling when a file's `id` column doesn't name its tasks.

Early verifiers numbered its rows 0 0 0 1 1 1, while it ran their tasks in the order 0 1 0 1 0 1.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from vf_engine.read.formats.jsonl.files import blocks, opened
from vf_engine.read.formats.jsonl.parsing import BOM

_ABSENT = Raw(b"")


class _Line(Struct, gc=False):
    id: Any = None
    prompt: Raw = _ABSENT
    answer: Raw = _ABSENT
    info: Raw = _ABSENT


_lines = msgspec.json.Decoder(_Line)


def task_period(path: Path) -> int | None:
    """After how many rows the tasks repeat, if the ids say otherwise. Raises OSError."""
    ids: list[Any] = []
    contents: list[tuple[int, ...]] = []
    with opened(path) as file:
        for block in blocks(file):
            for data in filter(bytes.strip, () if isinstance(block, int) else block.split(b"\n")):
                line = _Line(ids[-1] if ids else 0)
                # A damaged line still holds its place in the order.
                with suppress(ValueError, RecursionError):
                    line = _lines.decode(data.removeprefix(BOM))
                ids.append(line.id)
                fields = line.prompt, line.answer, line.info
                contents.append(tuple(hash(bytes(field)) for field in fields))
                if len(ids) == 2 and (ids != [0, 0] or contents[0] == contents[1]):
                    return None
    rollouts = ids.count(0)
    if rollouts < 2 or (period := len(ids) // rollouts) < 2:
        return None
    # A simulated user words each prompt anew, so one field that repeats is enough.
    for column in zip(*contents, strict=True):
        pairs = [(a, b) for a, b in zip(column, column[period:], strict=False) if a and b]
        if len({a for a, _ in pairs}) > 1 and all(a == b for a, b in pairs):
            return period
    return None
