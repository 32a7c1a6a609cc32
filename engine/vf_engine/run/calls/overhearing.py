"""Passing a response on to its sender, while listening to its body.

httpx2 is httpx under another name, which the anthropic SDK and openai 3 are built on. Each checks
that a response's stream is of its own classes.
"""

from collections.abc import AsyncIterator, Iterator
from functools import cache
from types import ModuleType
from typing import Any, Protocol

import httpx


class Listener(Protocol):
    def heard(self, data: bytes) -> None: ...

    def ended(self, error: BaseException | None) -> None: ...


class _Overheard:
    def __init__(self, response: httpx.Response, listener: Listener) -> None:
        self._response = response
        self._listener = listener
        self._error: BaseException | None = None

    def __iter__(self) -> Iterator[bytes]:
        try:
            for data in self._response.iter_bytes():
                self._listener.heard(data)
                yield data
        except Exception as error:
            self._error = error
            raise

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for data in self._response.aiter_bytes():
                self._listener.heard(data)
                yield data
        except Exception as error:
            self._error = error
            raise

    def close(self) -> None:
        self._listener.ended(self._error)
        self._response.close()

    async def aclose(self) -> None:
        self._listener.ended(self._error)
        await self._response.aclose()


@cache
def _stream_class(library: ModuleType) -> Any:
    return type("Overheard", (_Overheard, library.SyncByteStream, library.AsyncByteStream), {})


def overheard(response: Any, listener: Listener, library: ModuleType = httpx) -> Any:
    """A response of that library, in place of the one given."""
    # The bytes that pass through are already decoded.
    headers = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
    return library.Response(
        response.status_code,
        headers=headers,
        stream=_stream_class(library)(response, listener),
        request=response.request,
        extensions=response.extensions,
        history=response.history,
    )
