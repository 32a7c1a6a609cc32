"""Running a harness's `prepare_prompt`."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from vf_engine import jsonio
from vf_engine.errors import HarnessError, boundary
from vf_engine.redaction.excerpts import head
from vf_engine.run.authoring.calling import call
from vf_engine.run.authoring.messages import Message, Messages, as_messages, to_wire
from vf_engine.run.authoring.state import State
from vf_engine.run.rollout.conversation import Conversation, HistoryEntry


@dataclass(frozen=True)
class PreparePrompt:
    harness: str
    """The name of its class, for errors."""
    hook: Callable[[Messages, Any], Any]


async def prepare(
    prepare_prompt: PreparePrompt,
    conversation: Conversation,
    entries: list[HistoryEntry],
    state: State,
) -> list[HistoryEntry]:
    """The entries to send. A message that the hook left alone keeps its entry."""
    conversation.recorder.phase("preparing", conversation.thread)
    # Copies, so that editing a message in place can't rewrite what was already recorded.
    copies = [_copy(entry.message) for entry in entries]
    originals = {id(copy): entry for copy, entry in zip(copies, entries, strict=True)}
    with boundary(HarnessError, f"{prepare_prompt.harness}.prepare_prompt"):
        returned = await call(prepare_prompt.hook, list(copies), state)
        if returned is None:
            return entries
        if not isinstance(returned, list | tuple) or not returned:
            raise TypeError(f"expected a list of messages or None, got {head(repr(returned), 80)}")
        messages = as_messages(returned)
        kept = [originals.get(id(message)) for message in messages]
        kept = [e if e and e.message == m else None for e, m in zip(kept, messages, strict=True)]
        unused = set(entries).difference(kept)
        # A hook may rebuild a message, equal but not identical.
        rebuilt = {bytes(entry.encoded): entry for entry in reversed(entries) if entry in unused}
        return [
            entry
            or rebuilt.pop(jsonio.dumps(to_wire(message)), None)
            or conversation.record(message)
            for entry, message in zip(kept, messages, strict=True)
        ]


def _copy(message: Message) -> Message:
    is_flat = not any(isinstance(value, list) for value in vars(message).values())
    return message.model_copy() if is_flat else deepcopy(message)
