"""Seeing each request on its hop to the provider.

verifiers and the openai SDK both send through httpx in this process. Listening there gives the
exact bytes while URLs, keys and headers stay as verifiers chose them, which a proxy would not.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import httpx


class Listener(Protocol):
    def heard(self, data: bytes) -> None: ...

    def ended(self, status: int | None, error: BaseException | None) -> None:
        """The status is None where no response came."""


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
        self._listener.ended(self._response.status_code, self._error)
        await self._response.aclose()


@contextmanager
def tapped(intercept: Callable[[httpx.Request], Awaitable[Listener | None]]) -> Iterator[None]:
    """`intercept` may hold a request back, and returns None for one that is not a model call."""
    original = httpx.AsyncClient.send

    async def send(
        client: httpx.AsyncClient, request: httpx.Request, *, stream: bool = False, **options: Any
    ) -> httpx.Response:
        if (listener := await intercept(request)) is None:
            return await original(client, request, stream=stream, **options)
        try:
            real = await original(client, request, stream=True, **options)
        except BaseException as error:
            listener.ended(None, error)
            raise
        # The bytes that pass through are already decoded.
        headers = [pair for pair in real.headers.raw if pair[0].lower() != b"content-encoding"]
        response = httpx.Response(
            real.status_code,
            headers=headers,
            stream=_Overheard(real, listener),
            request=request,
            extensions=real.extensions,
        )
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
