"""The episodes of a run that is files of JSON lines, with one episode on each line."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, ClassVar, TypeVar

from vf_engine.coerce import as_dict
from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.rows import OWN_KEY
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import (
    JSON_LINES_NAME,
    ROWS_NAME,
    Format,
    Formats,
    format_of_lines,
    names_in,
)
from vf_engine.read.formats.jsonl.files import FollowedFile, Replaced
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, load, why_unreadable
from vf_engine.read.formats.jsonl.tables import Spool
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.first_pass import FirstPass
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.record_format import RecordFormat
from vf_engine.read.formats.saved.results_file import LineLocator, PlacedFile, ResultsFile
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import NO_LONGER_THERE, EpisodeSource, SavedRecord
from vf_engine.read.reader import Damage, Sieve
from vf_engine.read.store.measurements import MeasurementSheet
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.transcripts import TraceMessages
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked

T = TypeVar("T")
_LOGS = ("*.log", "logs/*.log", "logs/attempt_*/**/*.log", "logs/*.stdout")
_REGROUPED = "tasks are inferred from their repeating content, which the saved ids contradict"


class ResultsFormat(SavedFormat):
    """A format whose runs are one file, with an episode on each line."""

    RECORDS: ClassVar[RecordFormat]

    @classmethod
    def records(cls) -> RecordFormat:
        return cls.RECORDS

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        return ResultsSource(self, formats, redactor)


def identify(path: Path, formats: Formats) -> tuple[RecordFormat, bytes] | None:
    """How to read a file, and its first record, once it has one. Raises InputError."""
    if (found := format_of_lines(path, formats)) is None:
        return None
    format, line = found
    if not issubclass(format, ResultsFormat):
        raise InputError(f"{path} holds no finished episodes")
    is_built_in = format.__module__.startswith("vf_engine.")
    return format.records()._replace(is_built_in=is_built_in), line


class ResultsSource(EpisodeSource):
    def __init__(
        self,
        run: Format,
        formats: Formats,
        redactor: Redactor,
        *,
        files: Callable[[], Iterator[PlacedFile]] | None = None,
        writer: str | None = None,
    ) -> None:
        """`files` lists them, if there is more than the run's one file. `writer` names the
        program, if that is not the one whose records they are."""
        self._run, self._formats, self._redactor = run, formats, redactor
        self._list_files = files or (lambda: iter([PlacedFile(run.file or run.path)]))
        self._writer = writer
        self._files: list[ResultsFile] = []
        self._spool = Spool()
        self._was_held_up = False
        """A file could not be read in its turn, so the rows may be in another order next time."""
        self.config = SavedConfig(run.folder if self._owns_its_folder else None)
        self._describe()

    @property
    def has_files(self) -> bool:
        return bool(self._files)

    @property
    def _owns_its_folder(self) -> bool:
        """A config beside several files of results could be any one's."""
        run = self._run
        if run.path != run.file or any(run.path.name == each.MAIN_FILE for each in self._formats):
            return True
        alike = JSON_LINES_NAME if JSON_LINES_NAME.fullmatch(run.path.name) else ROWS_NAME
        return len([name for name in names_in(run.folder) if alike.fullmatch(name)]) <= 1

    def _describe(self) -> None:
        """From the config, and from the first record once there is one."""
        run, config = self._run, self.config
        parent = run.folder.absolute().parent.name
        started = ev.RunStarted(
            format=0,
            time=0.0,
            id="",
            name=run.path.absolute().name,
            env=config.env or (parent.partition("--")[0] if "--" in parent else ""),
            agents={"agent": config.run_spec()},
            concurrency=None,
            scripted=as_dict(config.settings.get(OWN_KEY)).get("scripted") is True,
        )
        self._redactor.learn(config.secrets)
        self._has_first_record = False
        first = next(self._list_files(), None)
        with suppress(InputError, OSError, *UNREADABLE):
            if first and (found := identify(FollowedFile(first.path).current, self._formats)):
                format, line = found
                started.engine = format.name
                started.env = started.env or format.summarise(line).env or ""
                record = format.parse(line)
                self._has_first_record = True
                self._redactor.learn(format.secrets(record))
                events = format.events(record, 0, config)
                traces = [event for event in events if isinstance(event, ev.TraceStarted)]
                started.agents = {t.agent: t.spec for t in traces if t.spec} or started.agents
        named_after = run.folder.absolute() if self._owns_its_folder else run.path
        started.env = started.env or named_after.name
        started.engine = self._writer or started.engine or "verifiers"
        self.started, self.planned = started, config.planned

    def read(self, intake: Intake) -> Iterator[None]:
        added_before = intake.added
        yield from self.read_files(intake, intake.add)
        if intake.added > added_before:
            intake.settle()
        intake.describe(self.started, self.planned)

    def read_files(self, intake: Intake, add: Callable[[EpisodeSummary], Row]) -> Iterator[None]:
        """Pass each new episode to `add`. Raises Replaced."""
        config = self.config.latest()
        if config is not self.config or not self._has_first_record:
            self.config = config
            self._describe()
        intake.describe(self.started, self.planned)
        known = {file.lines.path: file for file in self._files}
        in_order, seen_before = [], len(self._files)
        for place in self._list_files():
            if place.path not in known:
                identify_file = partial(identify, formats=self._formats)
                file = ResultsFile(
                    len(self._files), place, identify_file, self._redactor, self._spool
                )
                known[place.path] = file
                self._files.append(file)
            in_order.append(known[place.path])
            yield
        if len(in_order) < len(known):
            # A trainer that resumes from a checkpoint removes its later steps.
            raise Replaced
        with closing(FirstPass(self._redactor)) as first_pass:
            yield from first_pass.start(self._files[seen_before:])
            yield from self._read_in_order(in_order, first_pass, intake, add)

    def _read_in_order(
        self,
        files: list[ResultsFile],
        first_pass: FirstPass,
        intake: Intake,
        add: Callable[[EpisodeSummary], Row],
    ) -> Iterator[None]:
        added_before, is_out_of_order = intake.added, False
        unread: list[Damage] = []
        for file in files:
            if file.rows and intake.added > added_before:
                is_out_of_order = True
            try:
                for summaries in first_pass.summaries(file):
                    if summaries:
                        _note_what_is_recorded(intake.store, file, summaries)
                        intake.store.clear_running()
                        file.rows += map(add, summaries)
                    yield
            except FileNotFoundError:
                # Of several files, one that was compressed just now is read at the next poll.
                intake.is_lost = self._run.file is not None
                self._was_held_up = True
            except (OSError, InputError) as error:
                unread.append(_stopped_at(file.lines, error))
                self._was_held_up = True
        if is_out_of_order:
            intake.renumber(row for file in files for row in file.rows)
        intake.damage = [each for file in self._files for each in file.damage] + unread

    @property
    def shared_bytes(self) -> int:
        is_ours = all(file.format.is_built_in for file in self._files if file.rows)
        return sum(file.lines.offset for file in self._files) if is_ours else 0

    def version(self) -> str | None:
        if self._was_held_up or not all(file.is_unchanged for file in self._files):
            return None
        return " ".join(file.version for file in self._files)

    def _file_of(self, row: Row) -> ResultsFile:
        return self._files[_locator(row).file]

    def _read(
        self,
        rows: Sequence[Row],
        read: Callable[[RecordFormat, Row, bytes], T],
        sieve: Sieve | None = None,
    ) -> Iterator[T | str | None]:
        """What `read` makes of each one's line, less any secret; or why it can't be read; or None
        where the sieve leaves it out."""
        without_keys = self._redactor.lines
        for file, some in groupby(rows, key=self._file_of):
            with ExitStack() as stack:
                opened: IO[bytes] | None = None
                for row in some:
                    try:
                        opened = opened or stack.enter_context(file.lines.reopened())
                        line = file.line(opened, _locator(row).index)
                        is_wanted = sieve is None or sieve.keeps(line)
                        yield read(file.format, row, without_keys(line)) if is_wanted else None
                    except Replaced:
                        yield NO_LONGER_THERE
                    except (OSError, *UNREADABLE) as error:
                        yield f"It can't be opened: {why_unreadable(error)}."

    def records(self, rows: Sequence[Row], *, as_saved: bool = False) -> Iterator[SavedRecord]:
        def record(format: RecordFormat, _row: Row, line: bytes) -> Json:
            return without_secrets(load(line)) if as_saved else format.parse(line)

        return (each for each in self._read(rows, record) if each is not None)

    def sifted(self, rows: Sequence[Row], sieve: Sieve) -> Iterator[SavedRecord | None]:
        return self._read(rows, lambda format, _row, line: format.parse(line), sieve)

    def sheets(self, rows: Sequence[Row]) -> Iterator[MeasurementSheet | None]:
        def sheet(format: RecordFormat, row: Row, line: bytes) -> MeasurementSheet:
            if format.measure:
                return format.measure(line)
            return MeasurementSheet.of(self.events(row, format.parse(line)))

        return (None if isinstance(each, str) else each for each in self._read(rows, sheet))

    def events(self, row: Row, record: Json) -> Iterator[ev.Event]:
        return self._file_of(row).format.events(record, row.number, self.config)

    def task_data(self, row: Row, record: Json) -> Json:
        return self._file_of(row).format.task_data(record)

    def saved_id(self, row: Row, record: Json) -> str | None:
        saved_id = self._file_of(row).format.saved_id
        return saved_id(record) if saved_id else None

    def traces(self, row: Row, record: Json) -> list[TraceMessages]:
        return self._file_of(row).format.traces(record)

    def stored_bytes(self, row: Row) -> int:
        return self._file_of(row).size_of(_locator(row).index)

    def settings(self) -> Json:
        return self.config.settings

    def logs(self) -> list[Path]:
        if not self._owns_its_folder:
            return []
        folder = self._run.folder
        found = [path for pattern in _LOGS for path in folder.glob(pattern) if path.is_file()]
        return sorted(found, key=lambda path: path.stat().st_mtime)


def without_secrets(record: Json) -> Json:
    hidden: Json = {key: masked(record[key]) for key in ("agent", "sampling_args") if key in record}
    if type(record.get("traces")) is list:
        hidden["traces"] = [without_secrets(as_dict(trace)) for trace in record["traces"]]
    return record | hidden


def _locator(row: Row) -> LineLocator:
    assert isinstance(row.locator, LineLocator)
    return row.locator


def _stopped_at(lines: FollowedFile, error: OSError | InputError) -> Damage:
    """The rest of the file is tried again at the next poll."""
    if isinstance(error, OSError):
        why = why_unreadable(error)
    else:
        why = "it " + str(error).removeprefix(f"{lines.current} ")
    return Damage(lines.current, lines.count + 1, why)


def _note_what_is_recorded(
    store: RunStore, file: ResultsFile, summaries: list[EpisodeSummary]
) -> None:
    """A run records whatever one of its formats declares, or one of its rows shows."""
    if not store.done:
        store.capabilities = file.format.capabilities
        store.caveat = _REGROUPED if file.task_period else None
    if not store.capabilities.missing:
        return
    known = store.capabilities.with_records_of(file.format.capabilities)
    if any(summary.records_stops for summary in summaries):
        known = replace(known, records_truncation=True, records_stops=True)
    if any(summary.row.stops for summary in summaries):
        known = replace(known, records_stops=True)
    if any(summary.records_retries for summary in summaries):
        known = replace(known, records_retries=True)
    if any(summary.records_compactions for summary in summaries):
        known = replace(known, records_compactions=True)
    if any(summary.row.tally.turns for summary in summaries):
        known = replace(known, records_turns=True)
    store.capabilities = known
