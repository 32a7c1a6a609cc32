"""From a path to the reader of the run that is there."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.read.formats.base import Format, by_content, format_of_file, names_in, run_in_folder
from vf_engine.read.formats.registry import FORMATS
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.reader import RunReader

_FOLDERS_WITHOUT_RUNS = {"configs", "logs"}


def open_run(path: Path | str) -> RunReader:
    """The run at `path`, of any format, with nothing read yet. Raises InputError."""
    path = Path(path)
    if run := locate(path):
        return reader_of(run)
    if not (names := names_in(path)):
        raise InputError(f"{path} is an empty folder")
    if len(files := possible_runs(names)) == 1:
        return reader_of(lone_file(path / files[0]))
    *main_files, last = [format.MAIN_FILE for format in FORMATS if format.MAIN_FILE]
    layouts = " or ".join(format.LAYOUT for format in FORMATS if format.LAYOUT)
    raise InputError(
        f"{path} is not a run: it has no {', '.join(main_files)} or {last}, and no {layouts}. "
        "Name one run or file in it, or browse it with `vf-tui` alone"
    )


def reader_of(run: Format) -> RunReader:
    """Raises InputError."""
    return by_content(run, FORMATS).open(FORMATS)


def locate(path: Path) -> Format | None:
    """None for a folder that is not itself a run. Raises InputError."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file():
        return _run_around(path) or lone_file(path)
    if not path.is_dir():
        raise InputError(f"{path} is not a regular file; save it to one first")
    names = names_in(path)
    if run := named_run(path, names):
        return run
    files = possible_runs(names)
    others = (name for name in names if name[0] != "." and name not in _FOLDERS_WITHOUT_RUNS)
    if len(files) == 1 and not any((path / name).is_dir() for name in others):
        with suppress(InputError):
            return lone_file(path / files[0])
    return None


def named_run(folder: Path, names: list[str]) -> Format | None:
    """The run that a folder is, if its files have their usual names."""
    return run_in_folder(folder, names, FORMATS)


def lone_file(path: Path) -> Format:
    """Raises InputError, which says what else the file is."""
    if (format := format_of_file(path, FORMATS)) is None:
        raise InputError(f"{path} is empty, or holds only a line that is cut short")
    return format(path, path)


def possible_runs(names: Iterable[str]) -> list[str]:
    """The names under which some format might have saved a run."""
    patterns = {format.FILE_NAMES for format in FORMATS}
    return [name for name in names if any(pattern.fullmatch(name) for pattern in patterns)]


def _run_around(file: Path) -> Format | None:
    """The run that a file stands for, if it has a name that is usual in a run's folder."""
    main_of = next((format for format in FORMATS if file.name == format.MAIN_FILE), None)
    if not main_of and not any(file.name in format.COMPANIONS for format in FORMATS):
        return None
    run = named_run(file.parent, names_in(file.parent))
    if main_of and isinstance(run, SavedFormat) and run.file != file:
        # The folder holds other results too, and the user asked for these.
        return main_of(file, file)
    return run
