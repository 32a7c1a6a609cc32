"""Sending a request body and streaming its reply. Nothing here retries."""

import asyncio
from typing import Protocol

import aiohttp
import httpx

from vf_engine import jsonio
from vf_engine.coerce import as_dict
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import CHAT
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.endpoint import Endpoint
from vf_engine.llm.faults import CallFailure, status_failure
from vf_engine.llm.transport import Transport

_ERROR_BODY_BYTES = 1 << 16
_WINDOW_FIELDS = (
    *("max_model_len", "context_length", "context_window", "max_context_length"),
    *("max_input_tokens", "n_ctx"),
)
_LISTING_TRIES = 2
_LISTING_SECONDS = 10


class ReplySink(Protocol):
    @property
    def finish_reason(self) -> str | None: ...

    def feed(self, data: bytes) -> None: ...


class ChatClient:
    def __init__(self, endpoint: Endpoint, dialect: Dialect = CHAT) -> None:
        """Raises InputError."""
        self.endpoint = endpoint
        self._url = httpx.URL(endpoint.url(dialect.route))
        self._host = self._url.netloc.decode()
        self._headers = httpx.Headers(
            {
                "content-type": "application/json",
                "accept": "text/event-stream, application/json",
                "user-agent": "vf-tui",
                **{name: value.get_secret_value() for name, value in endpoint.headers.items()},
            }
        )
        self._extensions = {"timeout": endpoint.timeout.model_dump()}
        self._cards: list[Json] | None = None
        self._listing = asyncio.Lock()
        self._transport = Transport(self._url)

    async def answer(self, body: bytes, reply: ReplySink) -> None:
        """Feed `reply` with the response to `body`. Raises CallFailure."""
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=body, extensions=self._extensions
        )
        response = None
        try:
            response = await self._transport.send(request)
            if response.status_code != 200:
                raise await refusal(response)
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
            seconds = self.endpoint.timeout.read
            return CallFailure(f"{self._host} sent nothing for {seconds:g}s ({timeouts}.read)", 504)
        if isinstance(cause := error.__cause__, aiohttp.ClientConnectorError):
            reason = cause.os_error.strerror or cause.os_error
            return CallFailure(f"can't connect to {self._host}: {reason}", 503, unreachable=True)
        what = "stream from" if answered else "connection to"
        return CallFailure(f"the {what} {self._host} broke: {error or type(error).__name__}", 502)

    async def context_window(self, model: str) -> int | None:
        """What the endpoint's model list advertises. It is asked for once."""
        async with self._listing:
            if self._cards is None:
                self._cards = await self._list_models()
        named = [card for card in self._cards if card.get("id") == model]
        # llama.cpp and SGLang serve their one model under any name.
        for card in self._cards if len(self._cards) == 1 else named:
            fields = as_dict(card.get("meta")) | card
            sizes = (fields.get(field) for field in _WINDOW_FIELDS)
            return next((size for size in sizes if type(size) is int and size > 0), None)
        return None

    async def _list_models(self) -> list[Json]:
        request = httpx.Request("GET", self.endpoint.url("/models"), headers=self._headers)
        for attempt in range(_LISTING_TRIES):
            await asyncio.sleep(attempt / 2)
            try:
                async with asyncio.timeout(_LISTING_SECONDS):
                    response = await self._transport.send(request)
                    body = await response.aread()
                if not CallFailure("", response.status_code).is_transient:
                    return [card for card in jsonio.loads(body)["data"] if isinstance(card, dict)]
            except (httpx.RequestError, aiohttp.ClientError, OSError):
                continue
            except (ValueError, LookupError, TypeError):
                break
        return []

    async def close(self) -> None:
        await self._transport.close()


async def refusal(response: httpx.Response) -> CallFailure:
    if response.is_redirect:
        target = response.headers.get("location", "").partition("?")[0]
        return CallFailure(f"redirected to {target}, which is not followed", response.status_code)
    body = b""
    async for data in response.aiter_bytes():
        body += data
        if len(body) > _ERROR_BODY_BYTES:
            break
    return status_failure(response.status_code, body, response.headers)
