"""Recognising rows of conversations, and the folders that hold a file of them for each step."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import Formats, format_of_lines, last_modified, names_in
from vf_engine.read.formats.conversations.shapes import has_conversation, writer_of
from vf_engine.read.formats.jsonl.parsing import load
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.results import ResultsSource
from vf_engine.read.formats.saved.results_file import PlacedFile
from vf_engine.read.formats.saved.rows import RowsFormat
from vf_engine.read.formats.saved.source import EpisodeSource
from vf_engine.redaction.redactor import Redactor

_STEP_FILE = re.compile(
    r"(?:completions_|(?:.*[_.-])?step[_-]?)?(\d{1,7})\.(?:parquet|jsonl?(?:\.zst|\.gz)?)"
)
_EVAL_FOLDER = re.compile(r"(?:^|[_.-])(?:val|valid|validation|eval|test)(?:$|[_.-])", re.I)
_TRL_FOLDER = "completions"


class ConversationsFormat(RowsFormat):
    NAME = "conversations"
    LAYOUT = "a file of conversations for each step"

    @classmethod
    def recognises_record(cls, record: Json) -> bool:
        return has_conversation(record)

    @classmethod
    def in_folder(cls, folder: Path, names: list[str]) -> Self | None:
        for place in _step_files(folder, names)[:1]:
            try:
                if format_of_lines(place.path, [cls]):
                    return cls(folder)
            except InputError:
                # Opening it will say what is missing or wrong.
                return cls(folder) if place.path.name.startswith("completions_") else None
        return None

    @classmethod
    def episode(cls, record: Json) -> SavedEpisode:
        from vf_engine.read.formats.conversations.records import episode_of

        return episode_of(record)

    def _files(self) -> Iterator[PlacedFile]:
        if self.file:
            return iter([_placed(self.file)])
        return iter(_step_files(self.path, names_in(self.path)))

    def modified(self) -> float:
        return last_modified([place.path for place in self._files()][-1:])

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        writer = None
        for place in list(self._files())[:1]:
            found = format_of_lines(place.path, formats)
            with suppress(ValueError):
                writer = writer_of(load(found[1])) if found else None
        return ResultsSource(self, formats, redactor, files=self._files, writer=writer)


def _placed(path: Path) -> PlacedFile:
    named = _STEP_FILE.fullmatch(path.name)
    kind = "eval" if _EVAL_FOLDER.search(path.absolute().parent.name) else "train"
    return PlacedFile(path, int(named[1]) if named else None, kind, is_guessed=True)


def _step_files(folder: Path, names: list[str]) -> list[PlacedFile]:
    paths = [folder / name for name in names if _STEP_FILE.fullmatch(name)]
    # Many programs save one conversation to each of 1.json, 2.json and so on.
    paths = [path for path in paths if not (path.stem.isdecimal() and path.suffix == ".json")]
    if not paths and _TRL_FOLDER in names:
        return _step_files(folder / _TRL_FOLDER, names_in(folder / _TRL_FOLDER))
    return sorted(map(_placed, paths), key=lambda place: (place.step, place.path))
