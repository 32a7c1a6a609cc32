"""Telling apart the model calls that are sent from verifiers' process."""

import sys
import traceback
from collections.abc import Awaitable
from functools import cache

import httpx
import psutil
from verifiers.v1.clients.client import SESSION_ID_HEADER

from vf_engine.jsonio import Json
from vf_engine.llm.transport import Send
from vf_engine.run.calls.listening import DIRECT_CALL
from vf_engine.run.engines.verifiers.traces import TraceWatcher


@cache
def _is_served_here(port: int | None) -> bool:
    return any(
        connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
        for connection in psutil.Process().net_connections("tcp")
    )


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
        if request.url.host == "127.0.0.1" and _is_served_here(request.url.port):
            return None
        frames = traceback.walk_stack(sys._getframe())
        callers = {frame.f_globals.get("__name__") for frame, _ in frames}
        return "vf.Judge" if "verifiers.v1.judge" in callers else DIRECT_CALL
