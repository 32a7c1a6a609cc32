"""Passes over a whole journal that parse only the kinds of line they need."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.journal import JournalFile, decode_event
from vf_engine.events.records import Tally, Usage
from vf_engine.read.reader import Sieve
from vf_engine.read.store.measurements import Measurements, MeasurementSheet
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.thread_inference import DAMAGE

_MEASURED = re.compile(rb'\{"event":"(?:call_|reply_|trace_|attempt_|retry_|episode_[fr])[^\n]*')
_MESSAGE = re.compile(rb'\{"event":"message_added","episode":(\d+),')
_OF_A_TRANSCRIPT = re.compile(
    rb'\{"event":"(?:message_|call_f|tool_|trace_s|attempt_s|episode_f|subagent_s|compaction_s)'
)


@dataclass(slots=True)
class _Play:
    """An episode's latest play, for as long as that has given no result."""

    sheet: MeasurementSheet = field(default_factory=MeasurementSheet)
    spent: Tally = field(default_factory=Tally)
    """By the episode's earlier plays too."""
    is_requeued: bool = False
    """The next attempt begins another play."""


class _History:
    """Of one episode, whose every play may have spent something."""

    __slots__ = ("_is_tapped", "_play", "_result")

    def __init__(self, is_tapped: bool) -> None:
        self._is_tapped = is_tapped
        self._play: _Play | None = None
        self._result: tuple[Measurements, Tally] | None = None
        """Its latest, and what it had spent by then."""

    def apply(self, event: ev.Event) -> None:
        play = self._play
        if play is None or (play.is_requeued and type(event) is ev.AttemptStarted):
            play = self._play = self._next_play()
        if type(event) is ev.EpisodeRequeued:
            play.is_requeued = True
        elif type(event) is ev.EpisodeReopened:
            self._result = None
        elif type(event) is not ev.EpisodeFinished:
            ev.count(play.spent, event)
            play.sheet.apply(event)
        elif event.status != "cancelled":
            self._result = play.sheet.measurements(), event.tally
            # A tap's episode may yet go on.
            if not self._is_tapped:
                self._play = None

    def _next_play(self) -> _Play:
        """If it gives a result, all that came before it was wasted."""
        if self._play:
            measurements, spent = self._play.sheet.measurements(), self._play.spent
        elif self._result:
            measurements, spent = self._result
        else:
            return _Play()
        play = _Play(spent=replace(spent))
        play.sheet.set_aside(measurements, spent)
        return play

    def measurements(self) -> Measurements | None:
        """An earlier result stands, and then it is the plays since that were wasted."""
        if self._result is None:
            return self._play.sheet.measurements() if self._play else None
        measurements, spent_then = self._result
        if self._play is None or self._is_tapped:
            return measurements
        since = replace(self._play.spent)
        since.add(spent_then, -1)
        if not since.tokens:
            return measurements
        lost = Usage(since.input_tokens, since.output_tokens, cost=since.cost)
        return replace(
            measurements, wasted=Usage.aggregate(filter(None, (measurements.wasted, lost)))
        )


def measurements_in(lines: list[bytes], is_tapped: bool) -> Measurements | None:
    """From all of one episode's lines."""
    history = _History(is_tapped)
    for line in filter(_MEASURED.match, lines):
        try:
            if isinstance(event := decode_event(line), ev.EpisodeEvent):
                history.apply(event)
        except DAMAGE:
            continue
    return history.measurements()


class Measuring:
    """Keeps every row's measurements level with a journal that may be growing."""

    def __init__(self, journal: JournalFile, store: RunStore) -> None:
        self._reader = journal.reader()
        self._store = store
        self._histories: dict[Row, _History] = defaultdict(
            lambda: _History(store.started.is_tapped)
        )
        self._changed: set[Row] = set()

    @property
    def offset(self) -> int:
        return self._reader.offset

    def steps(self, end: int) -> Iterator[None]:
        for block in self._reader.blocks(end):
            for line in _MEASURED.findall(block):
                try:
                    self._apply(decode_event(line))
                except DAMAGE:
                    continue
            if self._reader.offset >= end:
                while self._changed:
                    row = self._changed.pop()
                    row.measurements = self._histories[row].measurements()
            yield

    def _apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.EpisodeEvent):
            row = self._store.rows[event.episode]
            history = self._histories[row]
            history.apply(event)
            if type(event) is ev.EpisodeFinished:
                row.measurements = history.measurements()
                self._changed.discard(row)
            else:
                self._changed.add(row)


def episodes_kept(journal: JournalFile, start: int, end: int, sieve: Sieve) -> set[int]:
    """Those with a message between the two offsets that the sieve keeps."""
    found = set()
    for block in journal.reader(start).blocks(end):
        for place in sieve.places(block):
            if line := _MESSAGE.match(block, block.rfind(b"\n", 0, place) + 1):
                found.add(int(line[1]))
    return found


def transcript_events(lines: list[bytes]) -> Iterator[ev.Event]:
    for line in lines:
        if _OF_A_TRANSCRIPT.match(line):
            try:
                yield decode_event(line)
            except DAMAGE:
                continue
