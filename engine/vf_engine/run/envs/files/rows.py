"""The rows of a task file, in each format."""

import csv
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import msgspec

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.run.config.task_files import task_file_name

MAX_LINE_CHARS = 64 << 20
MAX_ARRAY_CHARS = 512 << 20
_EXAMPLE = '{"prompt": "...", "answer": "..."}'
_MISSING_CELLS = ("", "NaN", "nan")
_NUMBER_CELL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")


class Row(NamedTuple):
    place: str
    """The file and the line or row, for error messages."""
    cells: Json
    is_text: bool = False
    """The format has no types, so a number or a list comes as text."""


def read_rows(taskset_id: str) -> Iterator[Row]:
    """Raises InputError."""
    path, name = Path(taskset_id).expanduser(), task_file_name(taskset_id)
    assert name is not None
    try:
        if name.format == "parquet":
            yield from _parquet(path)
            return
        opener = gzip.open if name.is_gzipped else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            if name.format == "json":
                yield from _json_array(file, path)
            elif name.format in ("csv", "tsv"):
                yield from _table(_records(_lines(file, path), path, name.format), path)
            else:
                yield from _json_lines(_lines(file, path), path)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"can't read {path}: {getattr(error, 'strerror', '') or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def typed_cell(text: str) -> Any:
    """A number or a truth value, where that loses nothing: `007` and `3.10` stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _NUMBER_CELL.fullmatch(text) and str(number := json.loads(text)) == text:
        return number
    return text


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
        if len(line) >= MAX_LINE_CHARS:
            limit = MAX_LINE_CHARS >> 20
            raise InputError(f"{path}, line {number}: longer than the limit of {limit} MB")
        yield line


def _json_lines(lines: Iterator[str], path: Path) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            value = json.loads(line.strip().removeprefix("\ufeff"))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{place}: not JSON ({error.msg}, column {error.colno}); each line must hold one "
                "whole task, and a file with one array of tasks must be named .json"
            ) from None
        except (RecursionError, ValueError):
            raise InputError(f"{place}: nested too deeply, or a number is too long") from None
        yield _object(place, value)


def _json_array(file: TextIO, path: Path) -> Iterator[Row]:
    text = file.read(MAX_ARRAY_CHARS)
    if len(text) >= MAX_ARRAY_CHARS:
        raise InputError(f"{path} is over the limit of {MAX_ARRAY_CHARS >> 20} MB; use .jsonl")
    try:
        tasks = json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"{path}, line {error.lineno}: not JSON ({error.msg}, column {error.colno})"
        if error.msg == "Extra data":
            problem += "; a file with one task on each line must be named .jsonl"
        raise InputError(problem) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: nested too deeply, or a number is too long") from None
    if not isinstance(tasks, list):
        raise InputError(
            f"{path}: expected an array such as [{_EXAMPLE}]; if it is a config, put @ before it"
        )
    for number, value in enumerate(tasks, 1):
        yield _object(f"{path}, item {number}", value)


def _object(place: str, value: Any) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object such as {_EXAMPLE}")
    return Row(place, value)


def _table(records: Iterator[tuple[str, list[str]]], path: Path) -> Iterator[Row]:
    _, header = next(records, ("", []))
    header = [name.strip() for name in header]
    while header and not header[-1]:
        header.pop()
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}")
    for place, cells in records:
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{place}: has {len(cells)} cell(s), where the first row names {len(header)}: "
                f"{', '.join(header):.200}. The first row must name the columns, and a cell that "
                "holds a separator or a line break must be in double quotes"
            )
        values = (None if cell.strip() in _MISSING_CELLS else cell for cell in cells)
        named = {name: value for name, value in zip(header, values, strict=False) if name}
        yield Row(place, named, is_text=True)


def _records(lines: Iterator[str], path: Path, kind: str) -> Iterator[tuple[str, list[str]]]:
    """Those that aren't blank, each with the line that it starts on."""
    start = 1
    while (header := next(lines, "")).isspace():
        start += 1
    # Spreadsheets save "CSV" with semicolons wherever the comma is the decimal mark.
    delimiter = max(",;\t", key=header.count) if kind == "csv" else "\t"
    csv.field_size_limit(MAX_LINE_CHARS)
    reader = csv.reader(
        chain([header], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    place = f"{path}, line {start}"
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield place, cells
            place = f"{path}, line {start + reader.line_num}"
    except csv.Error as error:
        raise InputError(
            f"{place}: {error}; put a cell that holds quotes in double quotes, and double its own"
        ) from None


def _parquet(path: Path) -> Iterator[Row]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(
            f"{path} needs pyarrow; install it with: pip install pyarrow (the `parquet` extra)"
        ) from None
    try:
        with path.open("rb") as file:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=1024)
            rows = chain.from_iterable(batch.to_pylist() for batch in batches)
            for number, cells in enumerate(rows, 1):
                # Dates, decimals and bytes become text, so that the task can be saved as JSON.
                yield Row(f"{path}, row {number}", msgspec.to_builtins(cells, enc_hook=str))
    except pyarrow.ArrowException as error:
        raise InputError(f"can't read {path}: {error}") from None
