"""How two requests differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from vf_engine.events.messages import Message
from vf_engine.jsonio import Json

MAX_MATCHED = 400
"""Matching is quadratic. A longer changed stretch is shown as removed, then added."""
CONTEXT_LINES = 2

Opcode = tuple[str, int, int, int, int]
Sign = Literal["+", "-", " ", "…"]


@dataclass(frozen=True)
class MessageChange:
    position: int
    """From 1: in the newer list, or for a removed message in the older one."""
    role: str
    old: Message | None
    new: Message | None

    @property
    def kind(self) -> Literal["added", "edited", "removed"]:
        if self.old is None:
            return "added"
        return "removed" if self.new is None else "edited"


def _opcodes(old: Sequence[Any], new: Sequence[Any]) -> list[Opcode]:
    """The stretches that differ."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    codes: Sequence[Opcode] = [("replace", 0, len(old), 0, len(new))] if old or new else []
    # Message numbers are unique, which makes matching them linear.
    if old and new and (isinstance(old[0], int) or max(len(old), len(new)) <= MAX_MATCHED):
        codes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        (tag, old_start + head, old_end + head, new_start + head, new_end + head)
        for tag, old_start, old_end, new_start, new_end in codes
        if tag != "equal"
    ]


def message_changes(
    old: list[int], new: list[int], messages: dict[int, Message]
) -> list[MessageChange]:
    """A message that took the place of one with the same role counts as an edit of it."""
    changes = []
    for _, old_start, old_end, new_start, new_end in _opcodes(old, new):
        added = list(range(new_end - 1, new_start - 1, -1))
        for index in range(old_start, old_end):
            before = messages[old[index]]
            if added and messages[new[added[-1]]].role == before.role:
                position = added.pop()
                changes.append(
                    MessageChange(
                        position + 1, before.role, old=before, new=messages[new[position]]
                    )
                )
            else:
                changes.append(MessageChange(index + 1, before.role, old=before, new=None))
        for index in reversed(added):
            after = messages[new[index]]
            changes.append(MessageChange(index + 1, after.role, old=None, new=after))
    return changes


def line_changes(change: MessageChange) -> list[tuple[Sign, str]]:
    """Runs of lines, each with its sign. "…" stands for unchanged lines that are left out."""
    old = change.old.full_text.split("\n") if change.old else []
    new = change.new.full_text.split("\n") if change.new else []
    runs: list[tuple[Sign, list[str]]] = []
    position = 0
    for _, old_start, old_end, new_start, new_end in [*_opcodes(old, new), ("", len(old), 0, 0, 0)]:
        same = old[position:old_start]
        if len(same) > 2 * CONTEXT_LINES + 1:
            skipped = f"{len(same) - 2 * CONTEXT_LINES:,} unchanged lines"
            runs += [(" ", same[:CONTEXT_LINES]), ("…", [skipped]), (" ", same[-CONTEXT_LINES:])]
        else:
            runs.append((" ", same))
        runs += [("-", old[old_start:old_end]), ("+", new[new_start:new_end])]
        position = old_end
    return [(sign, "\n".join(lines)) for sign, lines in runs if lines]


def setting_changes(old: Json, new: Json) -> list[tuple[str, object, object]]:
    return [
        (key, old.get(key), new.get(key)) for key in {**old, **new} if old.get(key) != new.get(key)
    ]
