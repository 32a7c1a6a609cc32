"""Picking episodes out of a journal."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate

from vf_engine.events import types as ev
from vf_engine.events.journal import JournalFile, decode_event, episode_lines
from vf_engine.read.formats.journal.loading import EPISODE_LINE, EpisodeSpans
from vf_engine.read.reader import EpisodeReader, run_for
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.rows import Row
from vf_engine.read.store.thread_inference import DAMAGE, DAMAGED, load_episode

_FEW_ROWS = 8
"""Up to this many, each is found by its marker rather than by splitting every line."""


class JournalEpisode(EpisodeReader):
    def __init__(
        self, journal: JournalFile, spans: EpisodeSpans, row: Row, *, observed: bool
    ) -> None:
        super().__init__(row)
        self._spans = spans
        self._reader = journal.reader()
        self._kept: list[bytes] | None = [] if observed else None
        """An observed episode's lines, since a later one can change what earlier ones mean."""

    @property
    def is_caught_up(self) -> bool:
        return self._reader.offset >= self._spans.ends[self.row.number]

    def catch_up(self, seconds: float = math.inf) -> None:
        if not self.is_caught_up:
            try:
                run_for(seconds, self._steps())
            except OSError as error:
                self.detail.problem = f"It can't be opened: {error.strerror}."
                self._reader.offset = self._spans.ends[self.row.number]
            if not self.is_caught_up:
                return
            if self._kept:
                self.detail = detail_of(self.row, self._kept)
        if self.row.status != "running":
            self.detail.cut_off()

    def _steps(self) -> Iterator[None]:
        reader, row = self._reader, self.row
        reader.offset = max(reader.offset, self._spans.starts[row.number])
        for block in reader.blocks(self._spans.ends[row.number]):
            for line in episode_lines(block, row.number):
                if self._kept is not None:
                    self._kept.append(line)
                    continue
                try:
                    event = decode_event(line)
                    if type(event) is ev.TraceStarted and event.spec:
                        # The env made a call of its own, which is only observed.
                        self._kept, reader.offset = [], 0
                        yield from self._steps()
                        return
                    self.detail.apply(event)
                except DAMAGE:
                    self.detail.problem = DAMAGED
            yield


class LostEpisode(EpisodeReader):
    """Of a run that has since been deleted or replaced."""

    @property
    def is_caught_up(self) -> bool:
        return True

    def catch_up(self, seconds: float = math.inf) -> None:
        self.detail.problem = "It can't be opened: the run was deleted or replaced."


def detail_of(row: Row, lines: list[bytes]) -> EpisodeDetail:
    return (_loaded if row.status == "running" else ended_detail)(row.number, lines)


def ended_detail(number: int, lines: list[bytes]) -> EpisodeDetail:
    """Of an episode that is not being played."""
    detail = _loaded(number, lines)
    detail.cut_off()
    return detail


def _loaded(number: int, lines: list[bytes]) -> EpisodeDetail:
    events: list[ev.Event] = []
    for line in lines:
        with suppress(*DAMAGE):
            events.append(decode_event(line))
    detail = load_episode(number, events)
    if len(events) < len(lines):
        detail.problem = DAMAGED
    return detail


def lines_of(
    journal: JournalFile, spans: EpisodeSpans, rows: Sequence[Row], end: int
) -> Iterator[tuple[Row, list[bytes]]]:
    """In one pass over the stretches of the journal that hold them."""
    wanted = {row.number for row in rows}
    lines: dict[int, list[bytes]] = defaultdict(list)
    starts = (spans.starts[row.number] or end for row in reversed(rows))
    reader = journal.reader()
    for row, earliest in zip(rows, reversed([*accumulate(starts, min)]), strict=True):
        reader.offset = max(reader.offset, earliest)
        for block in reader.blocks(min(end, spans.ends[row.number])):
            if len(wanted) <= _FEW_ROWS:
                for number in wanted:
                    lines[number] += episode_lines(block, number)
                continue
            for line in block.split(b"\n"):
                if (match := EPISODE_LINE.match(line)) and (number := int(match[1])) in wanted:
                    lines[number].append(line)
        wanted.discard(row.number)
        yield row, lines.pop(row.number, [])
