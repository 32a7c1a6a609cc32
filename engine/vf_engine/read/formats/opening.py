"""From a path to the reader of the run that is there."""

from contextlib import suppress
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.folder import JOURNAL, RunFolder
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.formats.saved.config import CONFIG_FILES
from vf_engine.read.formats.saved.layout import (
    RECORDS,
    RESULT_FILES,
    Layout,
    folder_layout,
    names_in,
)
from vf_engine.read.formats.saved.run import SavedRun
from vf_engine.read.formats.saved.sniffing import sniff
from vf_engine.read.reader import RunReader

Location = RunFolder | Layout

_COMPANIONS = {*CONFIG_FILES, *RESULT_FILES, JOURNAL, "config.json", "run.log", "eval.log"}
_OWN_FOLDERS = {"configs", "logs"}


def named_run(folder: Path, names: list[str]) -> Location | None:
    """The run that a folder is, if its files have their usual names."""
    return RunFolder(folder) if JOURNAL in names else folder_layout(folder, names)


def lone_file(path: Path) -> Location:
    """Raises InputError, which names what else the file is."""
    if (found := sniff(path)) is None:
        raise InputError(f"{path} is empty, or holds only a line that is cut short")
    return RunFolder(path.parent, path.name) if found[0] == "journal" else Layout(path, path)


def locate(path: Path) -> Location | None:
    """None for a folder that is not itself a run. Raises InputError."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path} is not a regular file; save it to one first")
        run = named_run(path.parent, names_in(path.parent)) if path.name in _COMPANIONS else None
        if path.name in RESULT_FILES and isinstance(run, Layout) and run.file != path:
            return Layout(path, path)
        return run or lone_file(path)
    names = names_in(path)
    if run := named_run(path, names):
        return run
    files = [name for name in names if RECORDS.fullmatch(name)]
    others = (name for name in names if name[0] != "." and name not in _OWN_FOLDERS)
    if len(files) == 1 and not any((path / name).is_dir() for name in others):
        with suppress(InputError):
            return lone_file(path / files[0])
    return None


def reader_at(location: Location) -> RunReader:
    """Raises InputError."""
    if isinstance(location, Layout) and location.file:
        found = sniff(location.file)
        if found and found[0] == "journal":
            location = RunFolder(location.file.parent, location.file.name)
    return JournalRun(location) if isinstance(location, RunFolder) else SavedRun(location)


def open_run(path: Path | str) -> RunReader:
    """The run at `path`, of any format, with nothing read yet. Raises InputError."""
    path = Path(path)
    if (location := locate(path)) is not None:
        return reader_at(location)
    if not (names := names_in(path)):
        raise InputError(f"{path} is an empty folder")
    if len(files := [name for name in names if RECORDS.fullmatch(name)]) == 1:
        return reader_at(lone_file(path / files[0]))
    raise InputError(
        f"{path} is not a run: it has no {JOURNAL}, {' or '.join(RESULT_FILES)}, and no prime-rl "
        "steps or stream. Name one run or file in it, or browse it with `vf-tui` alone"
    )
