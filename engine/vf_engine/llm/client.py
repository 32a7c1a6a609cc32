"""Sending a request's body to an endpoint, and streaming the reply. Nothing here retries."""

from typing import Protocol

import aiohttp
import httpx

from vf_engine.llm.dialects import CHAT
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.endpoint import Endpoint
from vf_engine.llm.faults import CallFailure, status_failure
from vf_engine.llm.models import ModelList
from vf_engine.llm.transport import Send, Transport

_ERROR_BODY_BYTES = 1 << 16


class ReplySink(Protocol):
    @property
    def finish_reason(self) -> str | None: ...

    def feed(self, data: bytes) -> None: ...


class ModelClient:
    def __init__(self, endpoint: Endpoint, dialect: Dialect = CHAT) -> None:
        """Raises InputError."""
        self.endpoint = endpoint
        self.models = ModelList(endpoint)
        self._url = httpx.URL(endpoint.url(dialect.route))
        self._host = self._url.netloc.decode()
        self._headers = httpx.Headers(
            {
                "content-type": "application/json",
                "accept": "text/event-stream, application/json",
                "user-agent": "vf-tui",
                **endpoint.plain_headers(),
            }
        )
        self._extensions = {"timeout": endpoint.timeouts}
        self._transport = Transport(self._url)

    async def stream(self, body: bytes, reply: ReplySink, send: Send | None = None) -> None:
        """Feed `reply` with the response to `body`. `send` answers in place of the endpoint.
        Raises CallFailure."""
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=body, extensions=self._extensions
        )
        response = None
        try:
            response = await (send or self._transport.send)(request)
            if response.status_code != 200:
                raise await _refusal(response)
            async for data in response.aiter_bytes():
                reply.feed(data)
        except (httpx.RequestError, aiohttp.ClientError, OSError) as error:
            # What follows a finish reason is only usage and `[DONE]`.
            if reply.finish_reason is None:
                raise self._broken(error, answered=response is not None) from None
        finally:
            if response is not None:
                await response.aclose()

    def _broken(self, error: Exception, *, answered: bool) -> CallFailure:
        timeouts = f"{self.endpoint.flag}.timeout"
        if isinstance(error, httpx.ConnectTimeout):
            return CallFailure(f"connecting to {self._host} timed out ({timeouts}.connect)", 504)
        if isinstance(error, httpx.TimeoutException):
            seconds = self.endpoint.timeouts["read"]
            return CallFailure(f"{self._host} sent nothing for {seconds:g}s ({timeouts}.read)", 504)
        if isinstance(cause := error.__cause__, aiohttp.ClientConnectorError):
            reason = cause.os_error.strerror or cause.os_error
            return CallFailure(f"can't connect to {self._host}: {reason}", 503, unreachable=True)
        what = "stream from" if answered else "connection to"
        return CallFailure(f"the {what} {self._host} broke: {error or type(error).__name__}", 502)

    async def close(self) -> None:
        await self._transport.close()


async def _refusal(response: httpx.Response) -> CallFailure:
    if response.is_redirect:
        target = response.headers.get("location", "").partition("?")[0]
        return CallFailure(f"redirected to {target}, which is not followed", response.status_code)
    body = b""
    async for data in response.aiter_bytes():
        body += data
        if len(body) > _ERROR_BODY_BYTES:
            break
    return status_failure(response.status_code, body, response.headers)
