"""What a list says of an episode beyond its row: its task, its answer, and the cause of its error.

These are read from disk, and so only for the rows that are in view.
"""

from bisect import insort
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from rich.cells import cell_len

from vf_engine.jsonio import Json
from vf_engine.read.analysis.final_answers import final_answer, last_reply
from vf_engine.read.analysis.task_labels import Template
from vf_engine.read.analysis.whole_errors import whole_error
from vf_engine.read.reader import RunReader, run_for
from vf_engine.read.store.rows import Row

_SAMPLE_TASKS = 12
_SAMPLE_ROWS = 4096
"""How far down the run the sample's tasks are looked for."""
_ANSWERS_MEASURED = 20
_KEPT = 4096
_MOST_BYTES = 2 << 20
"""A saved record is parsed in one go, so a longer one is read only when it is opened."""
_MOST_JOURNAL_BYTES = 64 << 20
_STEP_SECONDS = 0.004
_EXPECTED_CHARS = 60
_NAME_CELLS = 30


@dataclass
class Gist:
    task: str = ""
    expected: str = ""
    """The task's own answer, if that is short."""
    answer: str | None = None
    """None with no reply, and empty where the reply was."""
    error: str | None = None
    """In full, where the row has only its start."""
    is_whole: bool = False
    """Its messages were read, as they are once it has ended, unless they are very long."""


def _env(row: Row) -> str:
    return row.cohort.env if row.cohort else ""


def _state(row: Row) -> tuple[str, int, float | None]:
    """A gist is read again once this changes."""
    return row.status, row.plays, row.finished


class Gists:
    def __init__(self, reader: RunReader) -> None:
        self._reader = reader
        self._restarts = reader.restarts
        self._samples: dict[str, dict[int, Json]] = {}
        """By env, and then by task."""
        self._templates: dict[str, Template] = {}
        self._sampled_at: dict[str, int] = {}
        self._read: dict[Row, tuple[object, Gist]] = {}
        self._steps: Iterator[None] | None = None
        self.longest_task = 0
        """Of those read so far."""
        self._answer_sizes: list[int] = []

    @property
    def task_cells(self) -> int:
        """The width of a list's column of tasks. A lone task has no others to be told
        from, so unless it has a short name, its words are boilerplate and get no column."""
        has_others = sum(map(len, self._samples.values())) > 1
        if self.longest_task > _NAME_CELLS and not has_others:
            return 0
        return self.longest_task and max(len("task"), self.longest_task)

    @property
    def usual_answer(self) -> int:
        """A length that most answers are within, judged by the first few so that it settles."""
        sizes = self._answer_sizes
        return sizes[len(sizes) * 3 // 4] if sizes else 0

    def task(self, row: Row) -> str:
        """Read now, unless it is known."""
        if gist := self.known(row):
            return gist.task
        for _ in self._sampling(row):
            pass
        return self._templates[_env(row)].label(self._data(row))

    def of(self, row: Row) -> Gist:
        """Read now, unless it is known."""
        for _ in self._reading(row) if self._is_unread(row) else ():
            pass
        return self.known(row) or Gist()

    def known(self, row: Row) -> Gist | None:
        """It may be a moment out of date."""
        read = self._read.get(row)
        return read[1] if read else None

    def lacks(self, rows: Iterable[Row]) -> bool:
        return any(map(self._is_unread, rows))

    def read(self, rows: Iterable[Row], seconds: float) -> None:
        """For about that long at most. A row that was begun is finished first."""

        def steps() -> Iterator[None]:
            for row in filter(self._is_unread, rows):
                while self._is_unread(row):
                    self._steps = self._steps or self._reading(row)
                    # Not `yield from`, which would close it along with this generator.
                    for _ in self._steps:
                        yield
                    self._steps = None

        if self._restarts != self._reader.restarts:
            Gists.__init__(self, self._reader)
        run_for(seconds, steps())

    def _is_unread(self, row: Row) -> bool:
        read = self._read.get(row)
        return row.status != "queued" and (read is None or read[0] != _state(row))

    def _is_quick(self, row: Row) -> bool:
        is_journal = self._reader.store.capabilities.has_task_index
        return self._reader.stored_bytes(row) < (_MOST_JOURNAL_BYTES if is_journal else _MOST_BYTES)

    def _data(self, row: Row) -> Json:
        if self._reader.store.capabilities.has_task_index or self._is_quick(row):
            with suppress(OSError):
                return next(self._reader.tasks([row])) or {}
        return {}

    def _sampling(self, like: Row) -> Iterator[None]:
        """Learn the template of its env, from more tasks if more have begun."""
        store, env = self._reader.store, _env(like)
        sample = self._samples.setdefault(env, {})
        size = len(sample)
        if size < _SAMPLE_TASKS and self._sampled_at.get(env) != store.order_version:
            self._sampled_at[env] = store.order_version
            begun = (row for row in islice(store.rows, _SAMPLE_ROWS) if row.status != "queued")
            of_task = {row.task: row for row in [*begun, like] if _env(row) == env}
            for row in islice(of_task.values(), _SAMPLE_TASKS):
                if row.task not in sample and (data := self._data(row)):
                    sample[row.task] = data
                    yield
        if len(sample) > size or env not in self._templates:
            self._templates[env] = Template([*sample.values()])
            # The labels that the old template gave stay in view until they are made again.
            self._read = {row: (None, gist) for row, (_, gist) in self._read.items()}
            self.longest_task = 0

    def _reading(self, row: Row) -> Iterator[None]:
        state = _state(row)
        yield from self._sampling(row)
        data = self._data(row)
        gist = Gist(self._templates[_env(row)].label(data), _expected(data))
        if row.status in ("ok", "failed") and self._is_quick(row):
            with suppress(OSError):
                episode = self._reader.episode(row)
                episode.catch_up(_STEP_SECONDS)
                while not episode.is_caught_up:
                    yield
                    episode.catch_up(_STEP_SECONDS)
                reply = last_reply(episode.detail)
                gist.answer = final_answer(reply) if reply else None
                gist.error = whole_error(row, episode.detail)
                gist.is_whole = episode.detail.problem is None
        self.longest_task = max(self.longest_task, cell_len(gist.task))
        if gist.answer and len(self._answer_sizes) < _ANSWERS_MEASURED:
            insort(self._answer_sizes, len(gist.answer) + len(gist.expected))
        if len(self._read) >= _KEPT:
            del self._read[next(iter(self._read))]
        self._read[row] = state, gist
        yield


def _expected(data: Json) -> str:
    answer = data.get("answer")
    text = str(answer) if isinstance(answer, str | int | float) else ""
    return " ".join(text.split()) if len(text) <= _EXPECTED_CHARS else ""
