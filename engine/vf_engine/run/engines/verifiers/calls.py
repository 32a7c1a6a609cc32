"""Telling apart the model calls that are sent from verifiers' process."""

from collections.abc import Awaitable

import httpx

from vf_engine.jsonio import Json
from vf_engine.llm.transport import Send
from vf_engine.run.calls.listening import DIRECT_CALL
from vf_engine.run.engines.verifiers.internals.episodes import (
    interception_urls,
    is_called_by_a_judge,
)
from vf_engine.run.engines.verifiers.internals.names import SESSION_ID_HEADER
from vf_engine.run.engines.verifiers.traces import TraceWatcher


class VerifiersCalls:
    def __init__(self, watchers: dict[str, TraceWatcher]) -> None:
        self._watchers = watchers

    def relay(
        self, request: httpx.Request, body: Json, send: Send
    ) -> Awaitable[httpx.Response] | None:
        watcher = self._watchers.get(request.headers.get(SESSION_ID_HEADER, ""))
        return (
            None if watcher is None or watcher.reported else watcher.intercept(request, body, send)
        )

    def caller(self, request: httpx.Request) -> str | None:
        # A harness may run in this process, and its hop to verifiers is not the one to record.
        if str(request.url).startswith(tuple(interception_urls)):
            return None
        return "vf.Judge" if is_called_by_a_judge() else DIRECT_CALL
