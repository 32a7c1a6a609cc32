"""The episodes of a run that is files of JSON lines, with one episode on each line."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import IO, ClassVar, NamedTuple, Protocol

from msgspec import Struct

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
from vf_engine.read.formats.jsonl.compressed import GAP, LOST
from vf_engine.read.formats.jsonl.files import TOO_LONG, FollowedFile, Replaced, blocks
from vf_engine.read.formats.jsonl.parsing import BOM, UNREADABLE, load, why_unreadable
from vf_engine.read.formats.jsonl.tables import Spool, followed
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.intake import EpisodeSummary, Intake
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import NO_LONGER_THERE, EpisodeSource, SavedRecord
from vf_engine.read.reader import Damage, LineFinder
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.transcripts import TraceMessages, Transcript
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked

_LOGS = ("*.log", "logs/*.log", "logs/attempt_*/**/*.log", "logs/*.stdout")
_REGROUPED = "tasks are inferred from their repeating content, which the saved ids contradict"


class RecordEvents(Protocol):
    def __call__(
        self, record: Json, episode: int, config: SavedConfig, *, with_messages: bool = True
    ) -> Iterator[ev.Event]: ...


class RecordFormat(NamedTuple):
    """How to read a format that has one episode on each line. `ResultsSource` does the rest."""

    name: str
    capabilities: Capabilities
    summarise: Callable[[bytes | memoryview], EpisodeSummary]
    parse: Callable[[bytes], Json]
    task_data: Callable[[Json], Json]
    traces: Callable[[Json], list[TraceMessages]]
    events: RecordEvents
    secrets: Callable[[Json], list[str]]
    saved_id: Callable[[Json], str | None] | None = None
    task_period: Callable[[Path], int | None] | None = None
    """How many tasks a file cycles through, where its ids are wrong."""


class ResultsFormat(SavedFormat):
    """A format whose runs are one file, with an episode on each line."""

    RECORDS: ClassVar[RecordFormat]

    @classmethod
    def records(cls) -> RecordFormat:
        return cls.RECORDS

    def source(self, formats: Formats, redactor: Redactor) -> EpisodeSource:
        return ResultsSource(self, formats, redactor)


class PlacedFile(NamedTuple):
    """A file, and what its place in a training run says of its episodes."""

    path: Path
    step: int | None = None
    kind: str | None = None
    env: str | None = None
    is_guessed: bool = False
    """From its name alone, so a step that a record holds overrules it."""


class LineLocator(Struct, gc=False):
    """A row's locator. The offsets stay in the file's arrays, where they take less room."""

    file: int
    """Among the run's files."""
    index: int
    """Among the file's records."""


def identify(path: Path, formats: Formats) -> tuple[RecordFormat, bytes] | None:
    """How to read a file, and its first record, once it has one. Raises InputError."""
    if (found := format_of_lines(path, formats)) is None:
        return None
    format, line = found
    if not issubclass(format, ResultsFormat):
        raise InputError(f"{path} holds no finished episodes")
    return format.records(), line


class ResultsFile:
    format: RecordFormat
    """Known once it has a record."""

    def __init__(
        self, number: int, place: PlacedFile, formats: Formats, redactor: Redactor, spool: Spool
    ) -> None:
        self._number = number
        self.lines = FollowedFile(place.path)
        self.rows: list[Row] = []
        """One for each record. An episode that was played again is here more than once."""
        self.damage: list[Damage] = []
        self.task_period: int | None = None
        self._place, self._formats, self._redactor, self._spool = place, formats, redactor, spool
        self._starts, self._ends = array("q"), array("q")
        self._is_identified = False
        self._envs_with_errors: set[str | None] = set()

    def new_summaries(self) -> Iterator[list[EpisodeSummary]]:
        """The caller adds each one's row to `rows`. Raises InputError, OSError or Replaced."""
        if not (self._is_identified or self._identify()):
            return
        lines = self.lines
        for block in lines.new_blocks():
            if isinstance(block, int):
                lines.skipped(block)
                self.damage.append(Damage(lines.current, lines.count, TOO_LONG))
            else:
                yield self._summaries_in(block)

    def _identify(self) -> bool:
        lines = followed(self._place.path, self._spool)
        if found := identify(lines.current, self._formats):
            self.lines, self.format = lines, found[0]
            if self.format.task_period:
                self.task_period = self.format.task_period(self.lines.current)
            self._is_identified = True
        return self._is_identified

    def _summaries_in(self, block: bytes) -> list[EpisodeSummary]:
        """A last line with no LF counts if it is whole, and is waited for if it isn't."""
        lines, summarise, view = self.lines, self.format.summarise, memoryview(block)
        summaries: list[EpisodeSummary] = []
        start, offset, place = 0, lines.offset, self._place
        while start < len(block):
            newline = block.find(b"\n", start)
            is_ended = newline >= 0
            end = newline + 1 if is_ended else len(block)
            try:
                summary = summarise(view[start:end])
                if summary.row.error:
                    summary = self._redacted(summary, block[start:end])
            except UNREADABLE as error:
                if not is_ended:
                    break
                if block[start:end].removeprefix(BOM).strip():
                    why = LOST if block.endswith(GAP, start, end) else why_unreadable(error)
                    self.damage.append(Damage(lines.current, lines.count + 1, why))
            else:
                index = len(self._starts)
                summary.row.locator = LineLocator(self._number, index)
                self._starts.append(offset + start)
                self._ends.append(offset + end)
                if self.task_period:
                    summary.task = (index + len(self.damage)) % self.task_period
                if place.is_guessed:
                    summary.step = place.step if summary.step is None else summary.step
                    summary.kind = None if summary.step is None else place.kind
                elif place.step is not None:
                    summary.step, summary.kind = place.step, place.kind or summary.kind
                    summary.env = summary.env or place.env
                summaries.append(summary)
            if is_ended:
                lines.count += 1
            start = end
        lines.passed(block, start)
        return summaries

    def _redacted(self, summary: EpisodeSummary, line: bytes) -> EpisodeSummary:
        """An error may repeat a key, and each env's agents may have keys of their own."""
        format, redactor = self.format, self._redactor
        if summary.env not in self._envs_with_errors:
            self._envs_with_errors.add(summary.env)
            redactor.learn(format.secrets(format.parse(line)))
        return format.summarise(redactor.lines(line)) if redactor.is_in(line) else summary

    def size_of(self, index: int) -> int:
        return self._ends[index] - self._starts[index]

    def line(self, opened: IO[bytes], index: int) -> bytes:
        """A record's line, less any secret. Raises OSError."""
        opened.seek(self._starts[index])
        return self._redactor.lines(opened.read(self.size_of(index)))

    def scan(self, find_lines: LineFinder) -> Iterator[Transcript | int]:
        """Raises OSError or Replaced."""
        offset = 0
        with self.lines.reopened() as opened:
            opened.seek(0)
            for block in blocks(opened):
                if isinstance(block, int):
                    offset += block
                    continue
                for position in find_lines(block):
                    if (index := self._record_at(offset + position)) is None:
                        continue
                    line = block[self._starts[index] - offset : self._ends[index] - offset]
                    with suppress(*UNREADABLE):
                        record = self.format.parse(self._redactor.lines(line))
                        yield Transcript(self.rows[index], self.format.traces(record))
                offset += len(block)
                passed = bisect_right(self._starts, offset)
                yield self.rows[passed - 1].number if passed else 0

    def _record_at(self, offset: int) -> int | None:
        """None within a bad line, or a record that a later one has replaced."""
        index = bisect_right(self._starts, offset) - 1
        if index < 0 or offset >= self._ends[index]:
            return None
        return index if self.rows[index].locator == LineLocator(self._number, index) else None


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
        in_order = []
        for place in self._list_files():
            if place.path not in known:
                file = ResultsFile(
                    len(self._files), place, self._formats, self._redactor, self._spool
                )
                known[place.path] = file
                self._files.append(file)
            in_order.append(known[place.path])
            yield
        if len(in_order) < len(known):
            # A trainer that resumes from a checkpoint removes its later steps.
            raise Replaced
        added_before, is_out_of_order = intake.added, False
        unread: list[Damage] = []
        for file in in_order:
            if file.rows and intake.added > added_before:
                is_out_of_order = True
            try:
                for summaries in file.new_summaries():
                    if summaries:
                        _note_what_is_recorded(intake.store, file, summaries)
                        intake.store.clear_running()
                        file.rows += map(add, summaries)
                    yield
            except FileNotFoundError:
                # Of several files, one that was compressed just now is read at the next poll.
                intake.is_lost = self._run.file is not None
            except (OSError, InputError) as error:
                unread.append(_stopped_at(file.lines, error))
        if is_out_of_order:
            intake.renumber(row for file in in_order for row in file.rows)
        intake.damage = [each for file in self._files for each in file.damage] + unread

    def _file_of(self, row: Row) -> ResultsFile:
        return self._files[_locator(row).file]

    def records(self, rows: Sequence[Row], *, as_saved: bool = False) -> Iterator[SavedRecord]:
        for file, some in groupby(rows, key=self._file_of):
            with ExitStack() as stack:
                opened: IO[bytes] | None = None
                for row in some:
                    try:
                        opened = opened or stack.enter_context(file.lines.reopened())
                        line = file.line(opened, _locator(row).index)
                        record = load(line) if as_saved else file.format.parse(line)
                    except Replaced:
                        yield NO_LONGER_THERE
                    except (OSError, *UNREADABLE) as error:
                        yield f"It can't be opened: {why_unreadable(error)}."
                    else:
                        yield without_secrets(record) if as_saved else record

    def events(self, row: Row, record: Json, *, with_messages: bool = True) -> Iterator[ev.Event]:
        format = self._file_of(row).format
        return format.events(record, row.number, self.config, with_messages=with_messages)

    def task_data(self, row: Row, record: Json) -> Json:
        return self._file_of(row).format.task_data(record)

    def saved_id(self, row: Row, record: Json) -> str | None:
        saved_id = self._file_of(row).format.saved_id
        return saved_id(record) if saved_id else None

    def traces(self, row: Row, record: Json) -> list[TraceMessages]:
        return self._file_of(row).format.traces(record)

    def scan(self, find_lines: LineFinder) -> Iterator[Transcript | int]:
        for file in list(self._files):
            with suppress(OSError, Replaced):
                yield from file.scan(find_lines)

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
    if any(summary.records_retries for summary in summaries):
        known = replace(known, records_retries=True)
    if any(summary.records_compactions for summary in summaries):
        known = replace(known, records_compactions=True)
    if any(summary.row.tally.turns for summary in summaries):
        known = replace(known, records_turns=True)
    store.capabilities = known
