"""One line of messages within a rollout, and its place in the trace's graph."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from time import time
from typing import Any

import msgspec

from vf_engine import jsonio
from vf_engine.events.records import Usage
from vf_engine.events.types import MessageAdded, Purpose
from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import Message, content_text, to_wire
from vf_engine.run.authoring.trace import AnyTrace, MessageNode, ParentLink
from vf_engine.run.calls.recorder import TraceRecorder
from vf_engine.run.calls.remarks import words_in

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1000


@dataclass(eq=False)
class HistoryEntry:
    """A message, encoded and recorded once however often it is sent."""

    message: Message
    number: int
    encoded: msgspec.Raw
    counted_prompt: int | None = None
    """Of a reply, the tokens that the server counted in its prompt."""

    @cached_property
    def words(self) -> int:
        return words_in(to_wire(self.message))

    @property
    def estimated_tokens(self) -> int:
        content = self.message.content
        if isinstance(content, list):
            images = sum(part.type == "image_url" for part in content)
            return len(content_text(content)) // BYTES_PER_TOKEN + images * IMAGE_TOKENS
        # Less the JSON around the text.
        return max(1, (len(self.encoded) - 24) // BYTES_PER_TOKEN)


class Conversation:
    def __init__(
        self,
        trace: AnyTrace,
        recorder: TraceRecorder,
        thread: int = 0,
        gate: AbstractAsyncContextManager[Any] | None = None,
    ) -> None:
        """Thread 0 is the rollout's own agent. `gate` is held around each model request."""
        self.trace = trace
        self.recorder = recorder
        self.thread = thread
        self.gate = gate or nullcontext()
        self.links: list[ParentLink] = []
        """What led to the next turn, besides the messages before it."""
        self.last_turn_node: int | None = None
        self.last_request = -1
        self.entries: list[HistoryEntry] = []
        self.last_sent: list[int] = []
        self.last_settings: Json | None = None
        self._committed: list[HistoryEntry] = []
        self._nodes: list[int] = []
        """The graph's node for each committed entry."""
        self._tokens_at: dict[int, int] = {}
        """The context's size at each sampled node."""

    def record(self, message: Message) -> HistoryEntry:
        wire = to_wire(message)
        number = next(self.recorder.episode.message_numbers)
        self.recorder.emit(MessageAdded(*self.recorder.stamp(), number, wire))
        return HistoryEntry(message, number, msgspec.Raw(jsonio.dumps(wire)))

    def add(self, message: Message) -> HistoryEntry:
        self.entries.append(entry := self.record(message))
        return entry

    def counted_prefix(self, prompt: list[HistoryEntry]) -> int | None:
        """What the server counted for the last prompt, if this one only adds to it."""
        last = self._committed
        return last[-1].counted_prompt if last and prompt[: len(last)] == last else None

    def commit(
        self, entries: list[HistoryEntry], usage: Usage | None, purpose: Purpose = "turn"
    ) -> int:
        """Put `entries` in the graph, forking where they leave the last committed path. With
        `usage`, the last of them is a reply. Returns the last one's node."""
        trace = self.trace
        shared = len(self._committed)
        if entries[:shared] != self._committed:
            pairs = enumerate(zip(entries, self._committed, strict=False))
            shared = next((i for i, (new, old) in pairs if new is not old), len(entries))
        nodes = self._nodes
        del nodes[shared:]
        seen = next((self._tokens_at[n] for n in reversed(nodes) if n in self._tokens_at), 0)
        now = time()
        for entry in entries[shared:]:
            trace.nodes.append(MessageNode(nodes[-1] if nodes else None, entry.message, False, now))
            nodes.append(len(trace.nodes) - 1)
        self._committed = list(entries)
        if usage is not None:
            trace.nodes[-1].sampled = True
            trace.num_turns += 1
            trace.num_input_tokens += max(0, usage.input_tokens - seen)
            trace.num_output_tokens += usage.completion_tokens
            self._tokens_at[nodes[-1]] = usage.total_tokens
            self._link(nodes[-1], purpose)
        return nodes[-1]

    def _link(self, index: int, purpose: Purpose) -> None:
        trace = self.trace
        node = trace.nodes[index]
        if purpose == "summary":
            assert self.last_turn_node is not None
            node.semantic_parents = [ParentLink(self.last_turn_node, "compaction_attempt")]
            return
        node.semantic_parents, self.links = self.links, []
        self.last_turn_node = index
        if self.thread == 0:
            trace.root_reply = content_text(node.message.content)
