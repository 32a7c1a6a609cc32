"""Finding the few lines of a long journal that its rows are made from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec import Struct

from vf_engine.events.folder import RunReplacedError
from vf_engine.read import parallel
from vf_engine.read.disk_cache import CacheEntry, file_version, prune
from vf_engine.read.formats.jsonl.files import Replaced, Stretch, stretches
from vf_engine.read.packing import Packer
from vf_engine.redaction.redactor import Redactor

_DETAILS = (
    b"call_|message_|request|reply_|tool_|phase_|trace_|env_|attempt_[fl]|retry_|su|stack_|"
    b"compaction_|item_"
)
_NO_DETAIL = re.compile(rb'\n(?!\{"event":"(?:%s))' % _DETAILS)
_ATTEMPT = re.compile(rb'\{"event":"attempt_started","episode":(\d{1,18}),')


class Marks(Struct, array_like=True):
    """Of one block of whole lines."""

    start: int
    end: int
    lines: int
    found: list[tuple[int, int, int | None]]
    """Where each line that is no detail starts, and its length. If it begins an attempt, which
    is all that need be known of it, the episode's number too."""


def marks_in(path: Path, version: str | None, redactor: Redactor) -> Iterator[Marks | None]:
    """None is a moment to pause at. Raises OSError."""
    packer: Packer[Marks] = Packer(Marks)
    parts = stretches(path, parallel.PART_BYTES)
    if not parts or parts[0].stamp.size < parallel.WORTH_BYTES:
        yield from chain.from_iterable(_skim(parts))
        return
    entry = None
    if version and version == file_version(path):
        entry = CacheEntry(path, "marks", version, packer, redactor)
        if cached := entry.load():
            yield from cached
            return
    yield from parallel.ParallelJob(_skim, parts, packer).run(entry)
    if entry and version == file_version(path):
        entry.save()
        prune()


def _skim(parts: Sequence[Stretch]) -> Iterator[Iterable[Marks]]:
    return map(_marks, parts)


def _marks(stretch: Stretch) -> Iterator[Marks]:
    try:
        with stretch.opened([]) as (offset, blocks):
            for block in blocks:
                if isinstance(block, int):
                    marks = Marks(offset, offset + block, 1, [(offset, block - 1, None)])
                else:
                    marks = _marks_of(block, offset)
                yield marks
                if isinstance(block, bytes) and marks.end < offset + len(block):
                    # The last line is still being written.
                    return
                offset = marks.end
    except Replaced:
        raise RunReplacedError from None


def _marks_of(block: bytes, offset: int) -> Marks:
    whole, found = block.rfind(b"\n") + 1, []
    for line in _NO_DETAIL.finditer(b"\n" + block, 0, whole):
        start = line.start()
        attempt = _ATTEMPT.match(block, start)
        length = block.index(b"\n", start) - start
        found.append((offset + start, length, int(attempt[1]) if attempt else None))
    return Marks(offset, offset + whole, block.count(b"\n"), found)
