"""Seeing the requests that other code in this process sends to a provider.

verifiers and the openai SDK both send through httpx in this process. Listening there gives the
exact bytes while URLs, keys and headers stay as verifiers chose them, which a proxy would not.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import httpx

from vf_engine.llm.transport import Send

Interceptor = Callable[[httpx.Request, Send], Awaitable[httpx.Response | None]]
"""Returns None for a request that is not a model call."""


class Listener(Protocol):
    def heard(self, data: bytes) -> None: ...

    def ended(self, error: BaseException | None) -> None: ...


class _Overheard(httpx.AsyncByteStream):
    def __init__(self, response: httpx.Response, listener: Listener) -> None:
        self._response = response
        self._listener = listener
        self._error: BaseException | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for data in self._response.aiter_bytes():
                self._listener.heard(data)
                yield data
        except Exception as error:
            self._error = error
            raise

    async def aclose(self) -> None:
        self._listener.ended(self._error)
        await self._response.aclose()


def overheard(response: httpx.Response, listener: Listener) -> httpx.Response:
    # The bytes that pass through are already decoded.
    headers = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
    return httpx.Response(
        response.status_code,
        headers=headers,
        stream=_Overheard(response, listener),
        request=response.request,
        extensions=response.extensions,
    )


@contextmanager
def tapped(intercept: Interceptor) -> Iterator[None]:
    original = httpx.AsyncClient.send

    async def send(
        client: httpx.AsyncClient, request: httpx.Request, *, stream: bool = False, **options: Any
    ) -> httpx.Response:
        response = await intercept(
            request, lambda request: original(client, request, stream=True, **options)
        )
        if response is None:
            return await original(client, request, stream=stream, **options)
        if not stream:
            try:
                await response.aread()
            finally:
                await response.aclose()
        return response

    setattr(httpx.AsyncClient, "send", send)  # noqa: B010
    try:
        yield
    finally:
        setattr(httpx.AsyncClient, "send", original)  # noqa: B010
