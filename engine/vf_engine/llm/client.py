"""Sending a request's body to an endpoint, and streaming the reply. Nothing here retries."""

from typing import Protocol

import aiohttp
import httpx
import yarl
from aiohttp.http import HttpProcessingError

from vf_engine.llm.dialects import CHAT
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.endpoint import Endpoint
from vf_engine.llm.faults import CallFailure, status_failure
from vf_engine.llm.models import ModelList
from vf_engine.llm.transport import Transport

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
        url = httpx.URL(endpoint.url(dialect.route))
        self._url = yarl.URL(str(url), encoded=True)
        self._host = url.netloc.decode()
        self._headers = {
            "content-type": "application/json",
            "accept": "text/event-stream, application/json",
            "user-agent": "vf-tui",
            **endpoint.plain_headers(),
        }
        timeouts = endpoint.timeouts
        self._timeout = aiohttp.ClientTimeout(
            sock_connect=timeouts["connect"], sock_read=timeouts["read"], connect=timeouts["pool"]
        )
        self._transport = Transport(url)

    async def stream(self, body: bytes, reply: ReplySink) -> None:
        """Feed `reply` with the response to `body`. Raises CallFailure."""
        response = None
        try:
            response = await self._transport.post(self._url, self._headers, body, self._timeout)
            if response.status != 200:
                raise await _refusal(response)
            while data := await response.content.readany():
                reply.feed(data)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            # What follows a finish reason is only usage and `[DONE]`.
            if reply.finish_reason is None:
                raise self._broken(error, answered=response is not None) from None
        finally:
            if response is not None:
                response.release()

    def _broken(self, error: Exception, *, answered: bool) -> CallFailure:
        timeouts = f"{self.endpoint.flag}.timeout"
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return CallFailure(f"connecting to {self._host} timed out ({timeouts}.connect)", 504)
        if isinstance(error, aiohttp.ServerTimeoutError):
            seconds = self.endpoint.timeouts["read"]
            return CallFailure(f"{self._host} sent nothing for {seconds:g}s ({timeouts}.read)", 504)
        if isinstance(error, aiohttp.ClientConnectorError):
            reason = error.os_error.strerror or error.os_error
            return CallFailure(f"can't connect to {self._host}: {reason}", 503, unreachable=True)
        what = "stream from" if answered else "connection to"
        said = str(error) or type(error).__name__
        return CallFailure(f"the {what} {self._host} broke: {said}", 502)

    async def close(self) -> None:
        await self._transport.close()


async def _refusal(response: aiohttp.ClientResponse) -> CallFailure:
    if 300 <= response.status < 400:
        target = response.headers.get("location", "").partition("?")[0]
        return CallFailure(f"redirected to {target}, which is not followed", response.status)
    body = b""
    while len(body) <= _ERROR_BODY_BYTES and (data := await response.content.readany()):
        body += data
    return status_failure(response.status, body, response.headers)
