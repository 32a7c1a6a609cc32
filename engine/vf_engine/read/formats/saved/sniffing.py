"""Telling a file's format from what it holds."""

from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Literal

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.compressed import GAP, LOST
from vf_engine.read.formats.saved.files import TOO_LONG, blocks, opened
from vf_engine.read.formats.saved.records import TOO_DEEP, load

Format = Literal["journal", "v0", "v1", "delta"]

_LINES_TRIED = 50
_FIRST_BYTES = 1 << 12
_OTHER_KINDS = {
    b"\xff\xfe": "is UTF-16 text; save it as UTF-8",
    b"\xfe\xff": "is UTF-16 text; save it as UTF-8",
    b"version https://git-lfs": "is a Git LFS pointer, with no data; fetch it with `git lfs pull`",
    b"PAR1": "is a Parquet file, not JSON lines",
    b"PK\x03\x04": "is a zip archive, not JSON lines",
}


def format_of(record: Json) -> Format | None:
    if type(record.get("traces")) is list or type(record.get("nodes")) is list:
        return "delta" if "trace" in record else "v1"
    if "trace" in record and "open" in record:
        return "delta"
    if record.get("event") == "run_started":
        return "journal"
    if "trace_id" in record or "trace_ids" in record:
        return None
    return "v0" if "reward" in record or {"prompt", "completion"} <= record.keys() else None


def sniff(path: Path) -> tuple[Format, bytes] | None:
    """The format, and the first line that has it. None while there is no whole line yet.
    Raises InputError for a file of any other kind."""
    problems: list[str] = []
    try:
        with opened(path) as file:
            head = file.read(_FIRST_BYTES)
            for magic, problem in _OTHER_KINDS.items():
                if head.removeprefix(b"\xef\xbb\xbf").startswith(magic):
                    raise InputError(f"{path} {problem}")
            if b"\0" in head[:256]:
                raise InputError(f"{path} is a binary file, not JSON lines")
            file.seek(0)
            lines = (
                line
                for block in blocks(file, _FIRST_BYTES)
                for line in ([None] if isinstance(block, int) else BytesIO(block))
                if line is None or line.removeprefix(b"\xef\xbb\xbf").strip()
            )
            for line in islice(lines, _LINES_TRIED):
                found = f"can't be read: {TOO_LONG}" if line is None else _judge(line)
                if isinstance(found, tuple):
                    return found
                problems.append(found)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror or error}") from None
    if any(problems):
        raise InputError(f"{path} {next(filter(None, problems))}")
    return None


def _judge(line: bytes) -> tuple[Format, bytes] | str:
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
        if line.lstrip().startswith(b"[") or line.strip() == b"{":
            return "is one JSON document, not JSON lines: results have one record on each line"
        is_torn = line.startswith(b'{"') and not line.endswith(b"\n")
        return (
            ""
            if is_torn
            else f"is not JSON lines: it begins {line[:40].decode(errors='replace')!r}"
        )
    if found := format_of(record):
        return found, line
    if "trace_id" in record or "trace_ids" in record:
        return "is a prime-rl index or annotation, with no episodes; open the run's folder"
    keys = ", ".join(islice(record, 6))[:120] or "none"
    return f"holds no results: its rows have no traces, nodes or reward (their keys: {keys})"
