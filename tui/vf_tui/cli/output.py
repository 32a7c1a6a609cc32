"""What every command does: read a run, and print text that is safe for a terminal."""

import json
import sys
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.readers.base import RunReader
from vf_engine.readers.opening import open_run
from vf_tui.text.format import counted
from vf_tui.text.safe import clean, clean_line

_DAMAGE_SHOWN = 10


def write(text: str) -> None:
    sys.stdout.buffer.write(f"{clean(text)}\n".encode())


def write_json(value: object) -> None:
    # ASCII, so that no control character reaches a terminal, and any reader can split the lines.
    sys.stdout.buffer.write(json.dumps(value).encode() + b"\n")


def warn(text: str) -> None:
    print(f"vf-tui: {clean_line(text)}", file=sys.stderr)


def read_run(path: Path) -> RunReader:
    reader = open_run(path)
    reader.catch_up()
    for damage in reader.damage[:_DAMAGE_SHOWN]:
        warn(f"skipped line {damage.line} of {damage.file}: {damage.why}")
    if len(reader.damage) > _DAMAGE_SHOWN:
        warn(f"skipped {counted(len(reader.damage), 'line')} in all")
    if problem := reader.store.last_words:
        if not reader.store.rows:
            raise InputError(problem)
        warn(problem)
    return reader
