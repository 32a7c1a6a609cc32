"""Loading a journal's lines into a store."""

import os
import re
from array import array
from collections.abc import Iterator

from vf_engine.events import types as ev
from vf_engine.events.journal import JournalFile, decode_event
from vf_engine.read.disk_cache import file_version
from vf_engine.read.formats.journal.format_1 import with_failure
from vf_engine.read.formats.journal.skimming import Marks, marks_in
from vf_engine.read.reader import Damage
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.thread_inference import DAMAGE
from vf_engine.redaction.redactor import Redactor

EPISODE_LINE = re.compile(rb'\{"event":"\w+","episode":(\d+),')
SKIM_BYTES = 1 << 22
"""A journal that is longer than this when it is opened is skimmed."""


class EpisodeSpans:
    """Byte offsets by episode number, which is all the locator that a row of ours needs.
    Both are 0 for an episode that has not begun."""

    def __init__(self) -> None:
        self.starts = array("q")
        self.ends = array("q")

    def grow_to(self, episodes: int) -> None:
        zeros = [0] * (episodes - len(self.starts))
        self.starts.extend(zeros)
        self.ends.extend(zeros)


class JournalLoader:
    def __init__(
        self, journal: JournalFile, store: RunStore, damage: list[Damage], redactor: Redactor
    ) -> None:
        self._store = store
        self._journal = journal
        self._reader = journal.reader()
        self.spans = EpisodeSpans()
        self._line = 0
        self.version = file_version(journal.path)
        """From before it was read."""
        self.is_at_end = False
        is_long = journal.path.stat().st_size > SKIM_BYTES
        self._skim = self._skim_all(redactor) if is_long else None
        self._damage = damage

    @property
    def offset(self) -> int:
        return self._reader.offset

    def steps(self) -> Iterator[None]:
        """Load what has been written. The caller may stop after any step, and go on later."""
        # Not `yield from`, which would close the skim when the caller stops.
        while self._skim is not None and next(self._skim, False) is None:
            yield
        self._skim = None
        for block in self._reader.blocks():
            offset = self.offset - len(block)
            for line in block.split(b"\n")[:-1]:
                self._line += 1
                if (event := self._decode(line)) is None or not self._apply(event, offset, line):
                    self._note_damage(line, self._line)
                offset += len(line) + 1
            yield
        self.is_at_end = True

    def close(self) -> None:
        self._skim = None

    def _decode(self, line: bytes) -> ev.Event | None:
        try:
            return decode_event(line)
        except DAMAGE:
            return None

    def _apply(self, event: ev.Event, offset: int, line: bytes) -> bool:
        if type(event) is ev.EpisodeFinished and self._store.started.format == 1:
            event = with_failure(event)
        try:
            if isinstance(event, ev.EpisodeEvent):
                starts, number = self.spans.starts, event.episode
                self.spans.ends[number] = offset + len(line) + 1
                if not starts[number]:
                    starts[number] = offset
                self._store.apply(event)
            else:
                self._apply_to_run(event)
        except DAMAGE:
            return False
        return True

    def _apply_to_run(self, event: ev.Event) -> None:
        try:
            self._store.apply(event)
        finally:
            self.spans.grow_to(len(self._store.rows))

    def _note_damage(self, line: bytes, number: int) -> None:
        if line.strip():
            self._damage.append(Damage(self._journal.path, number, "it is damaged"))

    def _skim_all(self, redactor: Redactor) -> Iterator[None]:
        """An episode's last event holds its whole row, so the rest are parsed only for the
        episodes that have none."""
        unfinished: dict[int, int] = {}
        """Where each one's current play begins."""
        with self._journal.open() as file:
            for marks in marks_in(self._journal.path, self.version, redactor):
                if marks:
                    yield from self._take(marks, file.fileno(), unfinished)
                yield
        yield from self._replay(unfinished, self.offset)

    def _take(self, marks: Marks, descriptor: int, unfinished: dict[int, int]) -> Iterator[None]:
        starts = self.spans.starts
        self._reader.offset = marks.end
        for offset, length, number in marks.found:
            if number is not None and number < len(starts):
                unfinished.setdefault(number, offset)
                starts[number] = starts[number] or offset
                continue
            line = os.pread(descriptor, length, offset)
            event = self._decode(line)
            if type(event) is ev.EpisodeFinished:
                unfinished.pop(event.episode, None)
            elif type(event) is ev.EpisodeReopened:
                unfinished[event.episode] = offset + length + 1
            elif type(event) in (ev.RunStarted, ev.RunFinished):
                yield from self._replay(unfinished, offset)
            if event is None or not self._apply(event, offset, line):
                before = os.pread(descriptor, offset - marks.start, marks.start)
                self._note_damage(line, self._line + before.count(b"\n") + 1)
        self._line += marks.lines
        self._journal.note_read_to(descriptor, marks.end)

    def _replay(self, unfinished: dict[int, int], end: int) -> Iterator[None]:
        reader = self._journal.reader(min(unfinished.values(), default=end))
        for block in reader.blocks(end):
            offset = reader.offset - len(block)
            for line in block.split(b"\n")[:-1]:
                match = EPISODE_LINE.match(line)
                if (
                    match
                    and unfinished.get(int(match[1]), end) <= offset
                    and (event := self._decode(line))
                ):
                    self._apply(event, offset, line)
                offset += len(line) + 1
            yield
        unfinished.clear()
