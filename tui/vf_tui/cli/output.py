"""What every command does: read a run, and print text that is safe for a terminal."""

import gc
import sys
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.read.formats.opening import open_run
from vf_engine.read.reader import RunReader
from vf_tui.cli.status import FINISHED, PARTIAL
from vf_tui.render.json_text import json_pieces
from vf_tui.render.numbers import counted
from vf_tui.render.safe import clean, clean_line

_DAMAGE_SHOWN = 10


def write(text: str) -> None:
    sys.stdout.buffer.write(f"{clean(text)}\n".encode())


def write_json(value: object) -> None:
    sys.stdout.buffer.writelines(piece.encode() for piece in json_pieces(value))
    sys.stdout.buffer.write(b"\n")


def warn(text: str) -> None:
    print(f"vf-tui: {clean_line(text)}", file=sys.stderr)


def read_run(path: Path, reward: str | None = None) -> RunReader:
    reader = open_run(path, reward)
    reader.catch_up()
    _keep(reader)
    if reader.reward_choice and reader.reward_choice.problem:
        raise InputError(f"{path}: {reader.reward_choice.problem}")
    for damage in reader.damage[:_DAMAGE_SHOWN]:
        warn(f"skipped {damage}")
    if len(reader.damage) > _DAMAGE_SHOWN:
        warn(f"skipped {counted(len(reader.damage), 'line')} in all")
    if problem := reader.store.last_words:
        if not reader.store.rows:
            raise InputError(problem)
        warn(problem)
    return reader


def _keep(reader: RunReader) -> None:
    """Freeing a large run at the exit would take a tenth of the command's time. A cycle that the
    collector doesn't look at is never freed."""
    cycle: list[object] = [reader]
    cycle.append(cycle)
    gc.freeze()


def losses(reader: RunReader) -> list[str]:
    """What of the run couldn't be read. A last line that is still being written is no loss."""
    found = list(map(str, reader.damage))
    return [*found, reader.store.last_words] if reader.store.last_words else found


def is_partial(reader: RunReader) -> bool:
    return bool(losses(reader))


def status_of(*readers: RunReader) -> int:
    return PARTIAL if any(map(is_partial, readers)) else FINISHED
