"""From a path to the reader of the run that is there."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.read.formats.base import Format, by_content, format_of_file, names_in, run_in_folder
from vf_engine.read.formats.registry import known_formats
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.reader import RunReader
from vf_engine.read.store.reward_choice import RewardChoice

_FOLDERS_WITHOUT_RUNS = {"configs", "logs"}
_MOST_FILES_TRIED = 20


def open_run(path: Path | str, reward: str | None = None) -> RunReader:
    """The run at `path`, of any format, with nothing read yet. `reward` names the part or column
    to take as each episode's reward. Raises InputError."""
    return reader_of(_run_at(Path(path)), reward)


def _run_at(path: Path) -> Format:
    if run := locate(path):
        return run
    if not (names := names_in(path)):
        raise InputError(f"{path} is an empty folder")
    files = possible_runs(names)
    # Most files named .json are settings, and no fault of theirs is worth telling.
    if len(files := [name for name in files if not name.endswith(".json")] or files) == 1:
        return lone_file(path / files[0])
    *main_files, last = [format.MAIN_FILE for format in known_formats() if format.MAIN_FILE]
    layouts = ", ".join(format.LAYOUT for format in known_formats() if format.LAYOUT)
    raise InputError(
        f"{path} is not a run: it has no {', '.join(main_files)} or {last}, and is none of these: "
        f"{layouts}. "
        "Name one run or file in it, or browse it with `vf-tui` alone"
    )


def reader_of(run: Format, reward: str | None = None) -> RunReader:
    """Raises InputError."""
    formats = known_formats()
    reader = by_content(run, formats).open(formats)
    reader.reward_choice = RewardChoice(reward) if reward else None
    return reader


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
    if len(files) > _MOST_FILES_TRIED or any((path / name).is_dir() for name in others):
        return None
    runs = list(islice(filter(None, (listed_file(path / name) for name in files)), 2))
    return runs[0] if len(runs) == 1 else None


def listed_file(path: Path) -> Format | None:
    """The run that a file is, where nobody has named it and it may be anything."""
    with suppress(InputError):
        if path.is_file() and (run := lone_file(path)).is_listed():
            return run
    return None


def named_run(folder: Path, names: list[str]) -> Format | None:
    """The run that a folder is, if its files have their usual names."""
    return run_in_folder(folder, names, known_formats())


def lone_file(path: Path) -> Format:
    """Raises InputError, which says what else the file is."""
    if (format := format_of_file(path, known_formats())) is None:
        raise InputError(f"{path} is empty, or holds only a line that is cut short")
    return format(path, path)


def possible_runs(names: Iterable[str]) -> list[str]:
    """The names under which some format might have saved a run."""
    patterns = {format.FILE_NAMES for format in known_formats()}
    return [name for name in names if any(pattern.fullmatch(name) for pattern in patterns)]


def _run_around(file: Path) -> Format | None:
    """The run that a file stands for, if it has a name that is usual in a run's folder."""
    main_of = next((format for format in known_formats() if file.name == format.MAIN_FILE), None)
    if not main_of and not any(file.name in format.COMPANIONS for format in known_formats()):
        return None
    run = named_run(file.parent, names_in(file.parent))
    if main_of and isinstance(run, SavedFormat) and run.file != file:
        # The folder holds other results too, and the user asked for these.
        return main_of(file, file)
    return run
