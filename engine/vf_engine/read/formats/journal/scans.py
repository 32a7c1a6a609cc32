"""Passes over a whole journal that parse only the kinds of line they need."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from vf_engine.events import types as ev
from vf_engine.events.journal import JournalFile, decode_event
from vf_engine.events.records import Tally, Usage
from vf_engine.read.reader import LineFinder
from vf_engine.read.store.measurements import Measurements, MeasurementSheet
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


class Measuring:
    def __init__(self, journal: JournalFile, store: RunStore) -> None:
        self._reader = journal.reader()
        self._store = store
        self._plays: dict[int, _Play] = {}
        self._results: dict[int, tuple[Measurements, Tally]] = {}
        """Each episode's latest, and what it had spent by then."""
        self._changed: set[int] = set()
        """Of the plays, those that their rows don't show yet."""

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
                for number in self._changed:
                    self._store.rows[number].measurements = self._standing(number)
                self._changed.clear()
            yield

    def _apply(self, event: ev.Event) -> None:
        if not isinstance(event, ev.EpisodeEvent):
            return
        row, number = self._store.rows[event.episode], event.episode
        play = self._plays.get(number)
        if play is None or (play.is_requeued and type(event) is ev.AttemptStarted):
            play = self._plays[number] = self._next_play(number)
        self._changed.add(number)
        if type(event) is ev.EpisodeRequeued:
            play.is_requeued = True
        elif type(event) is ev.EpisodeReopened:
            self._results.pop(number, None)
        elif type(event) is not ev.EpisodeFinished:
            ev.count(play.spent, event)
            play.sheet.apply(event)
        elif event.status != "cancelled":
            row.measurements = play.sheet.measurements()
            self._results[number] = row.measurements, event.tally
            # A tap's episode may yet go on.
            if not self._store.started.is_tapped:
                del self._plays[number]
            self._changed.remove(number)

    def _next_play(self, number: int) -> _Play:
        """If it gives a result, all that came before it was wasted."""
        if last := self._plays.get(number):
            measurements, spent = last.sheet.measurements(), last.spent
        elif number in self._results:
            measurements, spent = self._results[number]
        else:
            return _Play()
        play = _Play(spent=replace(spent))
        play.sheet.set_aside(measurements, spent)
        return play

    def _standing(self, number: int) -> Measurements:
        """An earlier result stands, and then it is the plays since that were wasted."""
        play = self._plays[number]
        if number not in self._results:
            return play.sheet.measurements()
        measurements, spent_then = self._results[number]
        since = replace(play.spent)
        since.add(spent_then, -1)
        if not since.tokens:
            return measurements
        lost = Usage(since.input_tokens, since.output_tokens, cost=since.cost)
        return replace(
            measurements, wasted=Usage.aggregate(filter(None, (measurements.wasted, lost)))
        )


def episodes_with(
    journal: JournalFile, end: int, find_lines: LineFinder, found: set[int]
) -> Iterator[float]:
    """Adds to `found` each episode with a message that `find_lines` picks. Yields the share of
    the journal that has been read."""
    reader = journal.reader()
    for block in reader.blocks(end):
        for place in find_lines(block):
            if line := _MESSAGE.match(block, block.rfind(b"\n", 0, place) + 1):
                found.add(int(line[1]))
        yield reader.offset / end


def transcript_events(lines: list[bytes]) -> Iterator[ev.Event]:
    for line in lines:
        if _OF_A_TRANSCRIPT.match(line):
            try:
                yield decode_event(line)
            except DAMAGE:
                continue
