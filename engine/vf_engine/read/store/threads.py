"""Sorting an observed trace's requests into threads, and finding its compactions.

The links that a harness declares decide. Without any, the shape of the graph does, and what is
found that way is marked as inferred.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from vf_engine.events import types as ev
from vf_engine.events.messages import text_of
from vf_engine.jsonio import Json
from vf_engine.read.store.echoes import Echoes

_RECENT_THREADS = 32
"""How many are asked whether a fresh conversation continues from their summary."""
_ASKS_FOR_A_SUMMARY = re.compile("summar|compact|condens|recap|hand-?off|checkpoint", re.IGNORECASE)


def asks_for_a_summary(message: Json) -> bool:
    """A tap also sees the calls of judges, which quote a reply just as a compaction does."""
    return message["role"] == "user" and _ASKS_FOR_A_SUMMARY.search(text_of(message)) is not None


@dataclass(eq=False)
class ObservedRequest:
    """One request, and what came of it."""

    event: ev.RequestObserved
    settings: Json
    calls: list[ev.Event] = field(default_factory=list)
    """The events of its HTTP attempts, and of the retries between them."""
    result: ev.CallFinished | None = None
    links: dict[str, "ObservedRequest"] = field(default_factory=dict)

    @property
    def tip(self) -> int | None:
        return self.event.tip

    @property
    def reply(self) -> int | None:
        return self.result.reply if self.result else None


class MessageGraph:
    def __init__(self, start: ev.TraceStarted) -> None:
        self.start = start
        self.is_tapped = start.spec is not None and start.spec.harness == ev.TAP
        self.messages: dict[int, ev.MessageAdded] = {}
        self.depths: dict[int | None, int] = {None: 0}
        """How many messages there are up to each one."""
        self.requests: dict[int, ObservedRequest] = {}
        self.has_links = False
        self.end: ev.TraceFinished | None = None

    def take(self, event: ev.Event) -> bool:
        """Returns whether the event needs a place in a thread before it can be shown."""
        match event:
            case ev.MessageAdded():
                self.messages[event.number] = event
                self.depths[event.number] = self.depths[event.parent] + 1
                return False
            case ev.RequestObserved():
                settings = event.settings
                if settings is None:
                    settings = next(reversed(self.requests.values())).settings
                self.requests[event.request] = ObservedRequest(event, settings)
            case ev.CallStarted() | ev.ReplyStarted() | ev.CallFinished() | ev.RetryDecided():
                if event.request is None:
                    return False
                request = self.requests[event.request]
                request.calls.append(event)
                if isinstance(event, ev.CallFinished) and event.error is None:
                    request.result = event
            case ev.RequestDiverged() | ev.ReplyAwaited():
                self.requests[event.request].calls.append(event)
            case ev.RequestsLinked():
                self.has_links = True
                for link in event.links:
                    self.requests[link.request].links.setdefault(
                        link.type, self.requests[link.parent]
                    )
            case ev.TraceFinished():
                self.end = event
                return False
            case _:
                return isinstance(event, ev.ToolStarted)
        return True

    def message(self, number: int) -> Json:
        return self.messages[number].message

    def back_from(self, number: int | None) -> Iterator[int]:
        """That message, and each before it."""
        while number is not None:
            yield number
            number = self.messages[number].parent

    def difference(self, old: int | None, new: int | None) -> tuple[list[int], list[int]]:
        """Of the two conversations that end in these messages, what only each one holds."""
        only_old: list[int] = []
        only_new: list[int] = []
        while old != new:
            if old is not None and self.depths[old] >= self.depths[new]:
                only_old.append(old)
                old = self.messages[old].parent
            elif new is not None:
                only_new.append(new)
                new = self.messages[new].parent
        return only_old[::-1], only_new[::-1]


@dataclass(eq=False)
class InferredThread:
    """A thread, before it has events."""

    number: int
    inferred: bool = False
    requests: list[ObservedRequest] = field(default_factory=list)


class ThreadInference:
    def __init__(self, graph: MessageGraph) -> None:
        self._graph = graph
        self.root = InferredThread(0)
        self.called_by: dict[ObservedRequest, list[InferredThread]] = {}
        self.summaries: dict[ObservedRequest, ObservedRequest | None] = {}
        """Each request for a summary, with the request that went on from it, if one did."""
        self._count = 1
        self._thread_of: dict[ObservedRequest, InferredThread] = {}
        self._holder: dict[int, InferredThread] = {}
        """For each message, the thread that first held it."""
        self._recent: dict[InferredThread, None] = {}
        self._continued = _continued(graph)
        for request in graph.requests.values():
            self._place(request)

    def _place(self, request: ObservedRequest) -> None:
        fresh, holder = [], None
        for number in self._graph.back_from(request.tip):
            if holder := self._holder.get(number):
                break
            fresh.append(number)
        thread = self._declared(request) or self._inferred(request, fresh, holder)
        self._note_repeat(request, thread)
        thread.requests.append(request)
        self._thread_of[request] = thread
        self._recent.pop(thread, None)
        self._recent[thread] = None
        for number in fresh if request.reply is None else [*fresh, request.reply]:
            # Every thread may open with the same system prompt.
            if self._graph.message(number)["role"] != "system":
                self._holder[number] = thread

    def _declared(self, request: ObservedRequest) -> InferredThread | None:
        # Links can form cycles, so only those to earlier requests are followed.
        links = {kind: other for kind, other in request.links.items() if other in self._thread_of}
        if "compaction_attempt" in request.links:
            self.summaries[request] = None
        if summary := links.get("compaction"):
            self.summaries[summary] = request
        for kind in ("compaction", "compaction_attempt", "continuation"):
            if kind in links:
                return self._thread_of[links[kind]]
        return self._subagent(links["subagent_call"]) if "subagent_call" in links else None

    def _inferred(
        self, request: ObservedRequest, fresh: list[int], holder: InferredThread | None
    ) -> InferredThread:
        graph = self._graph
        if any(graph.message(number)["role"] == "assistant" for number in fresh):
            # The harness rewrote its history.
            return holder or self.root
        if not graph.has_links and (summary := self._summary_behind(request, fresh)):
            thread = self._thread_of[summary]
            for earlier in reversed(thread.requests):
                if earlier.tip != summary.tip:
                    break
                self.summaries[earlier] = None
            self.summaries[summary] = request
            return thread
        if holder is None and fresh and (caller := self._waiting_caller()):
            return self._subagent(caller, inferred=True)
        return holder or self.root

    def _summary_behind(self, request: ObservedRequest, fresh: list[int]) -> ObservedRequest | None:
        """A compaction starts a shorter conversation, in which a user quotes the last reply."""
        graph = self._graph
        for thread, _ in zip(reversed(self._recent), range(_RECENT_THREADS), strict=False):
            last = thread.requests[-1]
            if (
                last.tip is not None
                and last.reply is not None
                and last.reply not in self._continued
                and graph.depths[last.tip] > graph.depths[request.tip]
                and graph.message(last.tip)["role"] == "user"
                and (not graph.is_tapped or asks_for_a_summary(graph.message(last.tip)))
                and (said := text_of(graph.message(last.reply)).strip())
                and any(said in text_of(graph.message(number)) for number in fresh)
            ):
                return last
        return None

    def _waiting_caller(self) -> ObservedRequest | None:
        """The root's last request, if it called a tool and the root went on, or still may."""
        last = self.root.requests[-1] if self.root.requests else None
        if last is None or last.reply is None:
            return None
        goes_on = last.reply in self._continued or self._graph.end is None
        return last if goes_on and self._graph.message(last.reply).get("tool_calls") else None

    def _subagent(self, caller: ObservedRequest, inferred: bool = False) -> InferredThread:
        thread = InferredThread(self._count, inferred)
        self._count += 1
        self.called_by.setdefault(caller, []).append(thread)
        return thread

    def _note_repeat(self, request: ObservedRequest, thread: InferredThread) -> None:
        """A harness that compacts, and asks again what was just answered, rejected a summary."""
        graph, last = self._graph, thread.requests[-1] if thread.requests else None
        if (
            not graph.has_links
            and graph.start.spec is not None
            and graph.start.spec.compacts
            and last is not None
            and last.reply is not None
            and request.tip is not None
            and last.tip == request.tip
            and graph.depths[request.tip] > 2
            and graph.message(request.tip)["role"] == "user"
        ):
            self.summaries.setdefault(last, None)
            self.summaries[request] = None


def _continued(graph: MessageGraph) -> set[int | None]:
    """The messages that another follows, be it from the harness's copy of them."""
    echoes, replies = Echoes(), {request.reply for request in graph.requests.values()}
    for number, added in graph.messages.items():
        echoes.add(number, added.parent, added.message, is_reply=number in replies)
    parents = {added.parent for added in graph.messages.values()}
    return parents | {echoes.originals.get(parent) for parent in parents}
