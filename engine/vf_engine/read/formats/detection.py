"""Asking the formats which of them wrote a folder or a file."""

from itertools import islice
from pathlib import Path

from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Format, Formats
from vf_engine.read.formats.jsonl.sniffing import first_known_line


def run_in_folder(folder: Path, names: list[str], formats: Formats) -> Format | None:
    for format in formats:
        if run := format.in_folder(folder, names):
            return run
    return None


def format_of_file(path: Path, formats: Formats) -> type[Format] | None:
    """None while the file has no whole line. Raises InputError, which says what else it is."""
    for format in formats:
        if format.recognises_file(path):
            return format
    found = format_of_lines(path, formats)
    return found[0] if found else None


def format_of_lines(path: Path, formats: Formats) -> tuple[type[Format], bytes] | None:
    """As `format_of_file`, for JSON lines, and with the line that decided it."""

    def identify(record: Json) -> type[Format] | str:
        for format in formats:
            if format.recognises_record(record):
                return format
        for format in formats:
            if why := format.why_not_a_run(record):
                return why
        keys = ", ".join(islice(record, 6))[:120] or "none"
        return f"holds no results: its rows have no traces, nodes or reward (their keys: {keys})"

    return first_known_line(path, identify)


def by_content(run: Format, formats: Formats) -> Format:
    """What a file holds overrules its name. Raises InputError."""
    format = format_of_file(run.file, formats) if run.file else None
    return format(run.path, run.file) if format else run
