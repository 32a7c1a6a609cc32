"""An observed trace as a graph of messages, with the requests that were made of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from vf_engine.events import types as ev
from vf_engine.jsonio import Json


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
