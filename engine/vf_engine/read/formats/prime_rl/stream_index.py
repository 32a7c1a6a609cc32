"""How many episodes prime-rl has written, by which a chunk that is missing or short is noticed."""

import os
from contextlib import suppress
from pathlib import Path

from vf_engine.coerce import as_int
from vf_engine.read.formats.jsonl.parsing import load

INDEX = "stream.index.jsonl"
_TAIL_BYTES = 1 << 16


def listed_episodes(traces: Path) -> int:
    """0 where there is no index. An episode is listed only once its record is on disk."""
    with suppress(OSError, ValueError, IndexError, RecursionError):
        with (traces / INDEX).open("rb") as index:
            index.seek(max(0, index.seek(0, os.SEEK_END) - _TAIL_BYTES))
            last = index.read(_TAIL_BYTES).split(b"\n")[-2]
        return as_int(load(last).get("line")) or 0
    return 0
