"""Loading a journal's lines into a store."""

import re
from array import array
from collections.abc import Iterator

from vf_engine.events import types as ev
from vf_engine.events.journal import JournalFile, decode_event
from vf_engine.read.formats.journal.format_1 import with_failure
from vf_engine.read.reader import Damage
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.thread_inference import DAMAGE

EPISODE_LINE = re.compile(rb'\{"event":"\w+","episode":(\d+),')
SKIM_BYTES = 1 << 22
"""A journal that is longer than this when it is opened is skimmed."""

_DETAILS = (
    b"call_|message_|request|reply_|tool_|phase_|trace_|env_|attempt_[fl]|retry_|su|stack_|"
    b"compaction_|item_"
)
_NO_DETAIL = re.compile(rb'\n(?!\{"event":"(?:%s))' % _DETAILS)
_ATTEMPT = re.compile(rb'\{"event":"attempt_started","episode":(\d+),')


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
    def __init__(self, journal: JournalFile, store: RunStore, damage: list[Damage]) -> None:
        self._store = store
        self._journal = journal
        self._reader = journal.reader()
        self.spans = EpisodeSpans()
        self._line = 0
        size = journal.path.stat().st_size
        self._skim = self._skim_to(size) if size > SKIM_BYTES else None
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

    def _skim_to(self, end: int) -> Iterator[None]:
        """An episode's last event holds its whole row, so the rest are parsed only for the
        episodes that have none."""
        starts = self.spans.starts
        unfinished: dict[int, int] = {}
        """Where each one's current play begins."""
        for block in self._reader.blocks(end):
            base = self.offset - len(block)
            for found in _NO_DETAIL.finditer(b"\n" + block, 0, len(block)):
                start = found.start()
                attempt = _ATTEMPT.match(block, start)
                if attempt and (number := int(attempt[1])) < len(starts):
                    unfinished.setdefault(number, base + start)
                    starts[number] = starts[number] or base + start
                    continue
                line = block[start : block.index(b"\n", start)]
                event = self._decode(line)
                if type(event) is ev.EpisodeFinished:
                    unfinished.pop(event.episode, None)
                elif type(event) is ev.EpisodeReopened:
                    unfinished[event.episode] = base + start + len(line) + 1
                elif type(event) in (ev.RunStarted, ev.RunFinished):
                    yield from self._replay(unfinished, base + start)
                if event is None or not self._apply(event, base + start, line):
                    self._note_damage(line, self._line + block.count(b"\n", 0, start) + 1)
            self._line += block.count(b"\n")
            yield
        yield from self._replay(unfinished, self.offset)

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
