"""Finding the first line of a file that some format knows, or saying what else the file is."""

from collections.abc import Callable
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TypeVar

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.compressed import GAP, LOST
from vf_engine.read.formats.jsonl.files import TOO_LONG, blocks, opened
from vf_engine.read.formats.jsonl.parsing import BOM, TOO_DEEP, load
from vf_engine.read.formats.jsonl.tables import is_table, table_lines

Kind = TypeVar("Kind")

_LINES_TRIED = 50
_FIRST_BYTES = 1 << 12
_OTHER_KINDS = {
    b"\xff\xfe": "is UTF-16 text; save it as UTF-8",
    b"\xfe\xff": "is UTF-16 text; save it as UTF-8",
    b"version https://git-lfs": "is a Git LFS pointer, with no data; fetch it with `git lfs pull`",
    b"PK\x03\x04": "is a zip archive, not JSON lines",
}


def first_known_line(
    path: Path, identify: Callable[[Json], Kind | str]
) -> tuple[Kind, bytes] | None:
    """`identify` gives a record's kind, or else what is wrong with it. None while there is no
    whole line yet. Raises InputError for a file in which no early line is known."""
    problems: list[str] = []
    try:
        with opened(path) as file:
            head = file.read(_FIRST_BYTES)
            for magic, problem in _OTHER_KINDS.items():
                if head.removeprefix(BOM).startswith(magic):
                    raise InputError(f"{path} {problem}")
            if is_table(head):
                return _first_known_row(path, identify)
            if b"\0" in head[:256]:
                raise InputError(f"{path} is a binary file, not JSON lines")
            file.seek(0)
            lines = (
                line
                for block in blocks(file, _FIRST_BYTES)
                for line in ([None] if isinstance(block, int) else BytesIO(block))
                if line is None or line.removeprefix(BOM).strip()
            )
            for line in islice(lines, _LINES_TRIED):
                found = f"can't be read: {TOO_LONG}" if line is None else _judge(line, identify)
                if isinstance(found, tuple):
                    return found
                problems.append(found)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror or error}") from None
    if any(problems):
        raise InputError(f"{path} {next(filter(None, problems))}")
    return None


def _first_known_row(path: Path, identify: Callable[[Json], Kind | str]) -> tuple[Kind, bytes]:
    problem = None
    for line in islice(table_lines(path), _LINES_TRIED):
        if isinstance(found := _judge(line, identify), tuple):
            return found
        problem = problem or found
    raise InputError(f"{path} {problem or 'has no rows'}")


def _judge(line: bytes, identify: Callable[[Json], Kind | str]) -> tuple[Kind, bytes] | str:
    """Else what is wrong, or nothing for a line that is still being written."""
    if line.endswith(GAP):
        return f"can't be read: {LOST}"
    try:
        record = load(line)
    except RecursionError:
        return f"can't be read: {TOO_DEEP}"
    except ValueError:
        if b"}\r{" in line:
            return "ends its lines with CR alone; save it with LF or CRLF"
        if line.lstrip().startswith(b"["):
            return "holds lists, where results have an object for each episode"
        if line.startswith(b'{"') and not line.endswith(b"\n"):
            return ""
        return f"is not JSON lines: it begins {line[:40].decode(errors='replace')!r}"
    kind = identify(record)
    return kind if isinstance(kind, str) else (kind, line)
