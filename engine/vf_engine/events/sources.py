"""Telling whether an env's code is the same as it was."""

from hashlib import blake2b
from pathlib import Path

from vf_engine.events.records import SourceFile


def digest_of(source: bytes) -> str:
    """A checkout on Windows holds the same code."""
    return blake2b(source.replace(b"\r\n", b"\n"), digest_size=8).hexdigest()


def changed_files(old: list[SourceFile], new: list[SourceFile]) -> list[str]:
    """The names of those that were edited, added or removed. None, if either side's code wasn't
    recorded."""
    if not (old and new):
        return []
    was, now = ({(file.name, file.digest) for file in files} for files in (old, new))
    return sorted({name for name, _ in was ^ now})


def edited_on_disk(sources: list[SourceFile]) -> list[str]:
    return [file.name for file in sources if digest_on_disk(file) != file.digest]


def digest_on_disk(file: SourceFile) -> str | None:
    try:
        return digest_of(Path(file.path).read_bytes())
    except OSError:
        return None
