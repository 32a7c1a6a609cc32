"""Running a harness's `prepare_prompt`."""

from copy import deepcopy

from vf_engine import jsonio
from vf_engine.errors import HarnessError, boundary
from vf_engine.events.types import PhaseStarted
from vf_engine.run.authoring.hooks import call, unbound
from vf_engine.run.authoring.messages import Message, as_messages, to_wire
from vf_engine.run.rollout.conversation import Conversation, Entry
from vf_engine.run.rollout.harness import Harness


async def prepare(conversation: Conversation, entries: list[Entry]) -> list[Entry]:
    """The entries to send. A message that the hook left alone keeps its entry."""
    rollout = conversation.rollout
    hook = rollout.seat.harness.prepare_prompt
    if unbound(hook) is Harness.prepare_prompt:
        return entries
    rollout.emit(PhaseStarted, "preparing", conversation.thread)
    # Copies, so that editing a message in place can't rewrite what was already recorded.
    copies = [_copy(entry.message) for entry in entries]
    originals = {id(copy): entry for copy, entry in zip(copies, entries, strict=True)}
    with boundary(HarnessError, f"{type(rollout.seat.harness).__name__}.prepare_prompt"):
        returned = await call(hook, list(copies), rollout.trace.state)
        if returned is None:
            return entries
        if not isinstance(returned, list | tuple) or not returned:
            raise TypeError(f"expected a list of messages or None, got {returned!r:.80}")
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
