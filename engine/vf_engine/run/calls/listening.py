"""Seeing the model calls that other code in this process sends through httpx or httpx2.

verifiers and the providers' SDKs all send that way. Listening there gives the exact bytes while
URLs, keys and headers stay as their sender chose them, which a proxy would not.
"""

import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, Any

import httpx

from vf_engine import jsonio
from vf_engine.coerce import as_dict
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import dialect_of
from vf_engine.run.calls.current import Playing, follow_into_threads, playing

if TYPE_CHECKING:
    from vf_engine.run.calls.direct import DirectCall

DIRECT_CALL = "direct call"


@cache
def listen() -> None:
    """For the rest of the process. Only code that belongs to a run is affected."""
    follow_into_threads()
    _listen_to(httpx)
    if "httpx2" in sys.modules:
        _listen_to(sys.modules["httpx2"])
    else:
        sys.meta_path.insert(0, _OnceImported())


class _OnceImported:
    """Few envs use httpx2, and importing it for the rest would slow their start."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "httpx2" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_listen(module: ModuleType) -> None:
                execute(module)
                _listen_to(module)

            setattr(spec.loader, "exec_module", execute_and_listen)  # noqa: B010
        return spec


def _model_call(request: httpx.Request) -> tuple[Playing, Json] | None:
    """Whose it is, and its body. None for any other request."""
    owner = playing.get()
    if owner is None or request.method != "POST" or dialect_of(str(request.url)) is None:
        return None
    body: Json = {}
    # A body that is itself a stream raises a RuntimeError.
    with suppress(ValueError, RuntimeError):
        body = as_dict(jsonio.loads(request.content))
    return (owner, body) if "model" in body else None


def _caller(owner: Playing, request: httpx.Request) -> str | None:
    return owner.engine.caller(request) if owner.engine else DIRECT_CALL


def _direct_call(
    owner: Playing, name: str, library: ModuleType, request: httpx.Request, body: Json
) -> "DirectCall":
    # Imported here, since most envs make none.
    from vf_engine.run.calls.direct import DirectCall

    return DirectCall(owner, name, library, request, body)


def _listen_to(library: ModuleType) -> None:
    send_async, send_sync = library.AsyncClient.send, library.Client.send

    async def send(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        def upstream(sent: Any) -> Any:
            return send_async(client, sent, stream=True, **options)

        sending: Awaitable[Any] | None = None
        if (call := _model_call(request)) is not None:
            owner, body = call
            sending = owner.engine.relay(request, body, upstream) if owner.engine else None
            if sending is None and (name := _caller(owner, request)):
                sending = _direct_call(owner, name, library, request, body).send(upstream)
        if sending is None:
            return await send_async(client, request, stream=stream, **options)
        response = await sending
        if not stream:
            try:
                await response.aread()
            finally:
                await response.aclose()
        return response

    def send_blocking(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        upstream: Callable[[Any], Any] = partial(send_sync, client, stream=True, **options)
        call = _model_call(request)
        if call is None or not (name := _caller(call[0], request)):
            return send_sync(client, request, stream=stream, **options)
        response = _direct_call(call[0], name, library, request, call[1]).send_blocking(upstream)
        if not stream:
            with closing(response):
                response.read()
        return response

    library.AsyncClient.send, library.Client.send = send, send_blocking
