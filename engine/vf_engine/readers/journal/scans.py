"""Passes over a whole journal that parse only the kinds of line they need."""

import re
from collections.abc import Iterator
from pathlib import Path

from vf_engine.events import types as ev
from vf_engine.events.journal import JournalReader, decode_event
from vf_engine.events.records import Tally
from vf_engine.readers.base import Said, Sieve
from vf_engine.store.facts import FactSheet
from vf_engine.store.run import RunStore
from vf_engine.store.weaving import DAMAGE

_MEASURED = re.compile(rb'\{"event":"(?:call_|reply_|trace_|attempt_|retry_|episode_[fr])[^\n]*')
_TRACE = re.compile(rb'\{"event":"trace_started"[^\n]*')
_MESSAGE = b'{"event":"message_added"'


class Measuring:
    def __init__(self, journal: Path, store: RunStore) -> None:
        self._reader = JournalReader(journal)
        self._store = store
        self._sheets: dict[int, FactSheet] = {}
        self._ended: dict[int, Tally] = {}

    @property
    def offset(self) -> int:
        return self._reader.offset

    def steps(self, end: int) -> Iterator[None]:
        if self._reader.offset >= end:
            return
        for block in self._reader.blocks(end):
            for line in _MEASURED.findall(block):
                try:
                    self._apply(decode_event(line))
                except DAMAGE:
                    continue
            if self._reader.offset >= end:
                for number, sheet in self._sheets.items():
                    self._store.rows[number].facts = sheet.facts()
            yield

    def _apply(self, event: ev.Event) -> None:
        if not isinstance(event, ev.EpisodeEvent):
            return
        row = self._store.rows[event.episode]
        if (sheet := self._sheets.get(event.episode)) is None:
            sheet = self._sheets[event.episode] = FactSheet()
        if type(event) is ev.EpisodeFinished:
            row.facts = sheet.facts()
            self._ended[event.episode] = event.tally
            del self._sheets[event.episode]
        elif type(event) is ev.EpisodeRequeued:
            sheet.set_aside(row.facts, self._ended.get(event.episode))
        else:
            sheet.apply(event)


def journal_messages(
    journal: Path, store: RunStore, end: int, sieve: Sieve
) -> Iterator[Said | None]:
    names = list(store.started.agents)
    only_agent = names[0] if len(names) == 1 and not store.started.engine else None
    agents: dict[tuple[int, int], str] = {}
    for block in JournalReader(journal).blocks(end):
        lines = [] if only_agent else _TRACE.findall(block)
        for place in sieve(block):
            if block.startswith(_MESSAGE, start := block.rfind(b"\n", 0, place) + 1):
                lines.append(block[start : block.index(b"\n", place)])
        for line in lines:
            try:
                event = decode_event(line)
                if type(event) is ev.TraceStarted:
                    agents[event.episode, event.trace] = event.agent
                elif type(event) is ev.MessageAdded:
                    agent = only_agent or agents[event.episode, event.trace]
                    yield Said(store.rows[event.episode], agent, event.number, event.message)
            except DAMAGE:
                continue
        yield None
