"""Finding the reply that a request goes on from, which makes the two one episode.

Each reply is taken by one request, so rollouts that are alike to the letter still stay apart.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, Literal, TypeVar

from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.jsonio import Json, texts
from vf_engine.read.store.echoes import is_echo
from vf_engine.read.store.threads import asks_for_a_summary
from vf_engine.run.tap.prompts import Prompt, likeness, parsed_arguments

Owner = TypeVar("Owner")
Relation = Literal["turn", "compaction", "subagent"]

REMEMBERED_REPLIES = 100_000
_KEPT_CHARS = 2000
_DISTINCT_CHARS = 16
"""A shorter text, such as "yes", turns up in two conversations by chance."""
_SEARCHED = 1024
"""How many of the latest replies are tried, where no digest leads to the right one."""
_SUMMARIES, _TOOL_CALLS = "summaries", "tool calls"


@dataclass(eq=False, slots=True)
class Ending(Generic[Owner]):
    """A reply, as the end of a conversation."""

    owner: Owner
    episode_name: str | None
    likeness: bytes
    gist: Json
    """The reply, cut short and without its reasoning."""
    asked: bytes
    """The likeness of the message before it."""
    depth: int
    settings: bytes
    role: bytes
    opening: bytes
    """The prompt that its episode began with."""
    settle: Callable[[], None] | None = None
    """Finishes its call, whose stream may still be open when the next request comes."""
    number: int | None = None
    """Of its message, once its call has finished."""
    is_taken: bool = False
    keys: list[Hashable] = field(default_factory=list)

    @property
    def calls_tools(self) -> bool:
        return bool(self.gist["tool_calls"])


class Lineage(Generic[Owner]):
    def __init__(self) -> None:
        self._endings: deque[Ending[Owner]] = deque()
        self._index: dict[Hashable, dict[Ending[Owner], None]] = {}

    def add(
        self,
        owner: Owner,
        prompt: Prompt,
        reply: Json,
        *,
        episode_name: str | None,
        opening: bytes,
        ids: Iterable[str] = (),
    ) -> Ending[Owner]:
        """`ids` are those under which the server keeps the conversation."""
        gist = {
            "role": "assistant",
            "content": text_of(reply).strip()[:_KEPT_CHARS],
            "tool_calls": reply.get("tool_calls"),
        }
        ending = Ending(
            owner,
            episode_name,
            likeness(reply),
            gist,
            asked=b"".join(prompt.likenesses[-1:]),
            depth=len(prompt.messages),
            settings=prompt.settings,
            role=prompt.role,
            opening=opening,
        )
        ending.keys += [("prompt", prompt.prefixes[-1]), ("reply", ending.likeness)]
        ending.keys += [("id", each) for each in {*ids}]
        if ending.calls_tools:
            ending.keys.append(_TOOL_CALLS)
        elif prompt.replies and gist["content"] and asks_for_a_summary(prompt.messages[-1]):
            ending.keys.append(_SUMMARIES)
        for key in ending.keys:
            self._index.setdefault(key, {})[ending] = None
        self._endings.append(ending)
        if len(self._endings) > REMEMBERED_REPLIES:
            self.forget(self._endings.popleft())
        return ending

    def forget(self, ending: Ending[Owner]) -> None:
        while ending.keys:
            del self._index[key := ending.keys.pop()][ending]
            if not self._index[key]:
                del self._index[key]

    def find(self, prompt: Prompt, name: str | None) -> tuple[Ending[Owner], Relation] | None:
        """`name` is that of the request's episode, if it gave one."""
        if prompt.earlier_turns:
            kept = next(self._latest(("id", prompt.earlier_turns), name), None)
            return (kept, "turn") if kept else None
        earlier, last = prompt.replies[:-1], max(prompt.replies, default=None)
        if last is not None and (ending := self._followed(prompt, last, name)):
            return ending, "turn"
        if ending := self._summary(prompt, name):
            return ending, "compaction"
        if last is None:
            caller = self._caller(prompt, name)
            return (caller, "subagent") if caller else None
        # The program changed its history, or wrote some of the model's messages itself.
        found = (self._followed(prompt, place, name) for place in reversed(earlier) if place)
        ending = self._kept(prompt, last, name) or next(filter(None, found), None)
        return (ending, "turn") if ending else None

    def _latest(self, key: Hashable, name: str | None) -> Iterator[Ending[Owner]]:
        endings = reversed(self._index.get(key, {}))
        return (each for each in endings if name is None or each.episode_name == name)

    def _untaken(self, key: Hashable, name: str | None) -> Iterator[Ending[Owner]]:
        return (each for each in islice(self._latest(key, name), _SEARCHED) if not each.is_taken)

    def _followed(self, prompt: Prompt, place: int, name: str | None) -> Ending[Owner] | None:
        """The reply at that place, made to the very messages before it."""
        copy, best, best_rank = prompt.messages[place], None, (False, False, False)
        for ending in self._latest(("prompt", prompt.prefixes[place]), name):
            is_same = ending.likeness == prompt.likenesses[place]
            if is_same or (not ending.is_taken and _is_a_copy(copy, ending.gist)):
                # One that is taken already is the start of a second branch.
                rank = is_same, not ending.is_taken, ending.settings == prompt.settings
                if all(rank):
                    return ending
                if rank > best_rank:
                    best, best_rank = ending, rank
        return best

    def _kept(self, prompt: Prompt, place: int, name: str | None) -> Ending[Owner] | None:
        """The reply at that place, whatever became of the older messages."""
        endings = [*self._untaken(("reply", prompt.likenesses[place]), name)]
        for ending in endings:
            if place and ending.asked == prompt.likenesses[place - 1]:
                return ending
        for ending in endings:
            if ending.calls_tools or len(ending.gist["content"]) >= _DISTINCT_CHARS:
                return ending
        return None

    def _summary(self, prompt: Prompt, name: str | None) -> Ending[Owner] | None:
        """A compaction starts a shorter conversation, which quotes a summary."""
        if _SUMMARIES not in self._index:
            return None
        said = "\n".join(map(text_of, prompt.messages))
        for ending in self._untaken(_SUMMARIES, name):
            summary = ending.gist["content"]
            is_distinct = name is not None or len(summary) >= _DISTINCT_CHARS
            if ending.depth > len(prompt.messages) and is_distinct and summary in said:
                return ending
        return None

    def _caller(self, prompt: Prompt, name: str | None) -> Ending[Owner] | None:
        """A sub-agent's prompt is an argument of a tool call that has no result yet."""
        if _TOOL_CALLS not in self._index or not (asked := prompt.text("user").strip()):
            return None
        for ending in self._untaken(_TOOL_CALLS, name):
            # Another rollout of the caller's task, which it may well have quoted in a search.
            if ending.opening == prompt.prefixes[-1]:
                continue
            for call in tool_calls_of(ending.gist):
                for given in texts(parsed_arguments(call.arguments)):
                    shorter, longer = sorted((given.strip(), asked), key=len)
                    is_part = len(shorter) >= _DISTINCT_CHARS and shorter in longer
                    if shorter == longer or (is_part and ending.role != prompt.role):
                        return ending
        return None


def _is_a_copy(copy: Json, reply: Json) -> bool:
    """As `is_echo`, but among many rollouts an empty text is no likeness."""
    has_text = bool(text_of(copy).strip() and reply["content"])
    return (has_text or bool(reply["tool_calls"])) and is_echo(copy, reply)
