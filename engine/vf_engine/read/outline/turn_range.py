"""Some of an agent's turns, as a user names them."""

import re
from typing import NamedTuple

from vf_engine.errors import InputError
from vf_engine.read.outline.threads import ThreadNode, TurnNode

_RANGE = re.compile(r"\s*(\d{1,9})?\s*(?:(-|:|\.\.)\s*(\d{1,9})?)?\s*", re.ASCII)


class TurnRange(NamedTuple):
    """From 1, as in the transcript, and with both of its ends."""

    first: int = 1
    last: int | None = None

    @classmethod
    def parse(cls, text: str) -> "TurnRange":
        """Raises InputError."""
        found = _RANGE.fullmatch(text)
        first, dash, last = found.groups() if found else (None, None, None)
        if not (first or last):
            raise InputError(f"turns are given as 3, 3-7, 3- or -7; not {text!r}")
        last = last if dash else first
        turns = cls(int(first or 1), int(last) if last else None)
        if turns.first < 1:
            raise InputError("turns count from 1")
        if turns.last is not None and turns.last < turns.first:
            raise InputError(f"turn {turns.last} comes before turn {turns.first}")
        return turns

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last or ''}"

    def holds(self, ordinal: int) -> bool:
        return self.first <= ordinal and (self.last is None or ordinal <= self.last)

    def of(self, thread: ThreadNode) -> list[TurnNode]:
        """A summary goes with the turn that it made room for, or else with the last."""
        chosen, upcoming = [], 1
        for turn in thread.turns:
            if self.holds(min(upcoming, max(1, thread.thread.turns))):
                chosen.append(turn)
            upcoming += turn.request.event.purpose == "turn"
        return chosen


ALL_TURNS = TurnRange()
