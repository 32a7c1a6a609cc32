"""HTTP connections to one endpoint."""

import os
import ssl
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakSet

import aiohttp
import httpx
import yarl
from aiohttp.connector import Connection

from vf_engine.errors import InputError

T = TypeVar("T")
Send = Callable[[httpx.Request], Awaitable[httpx.Response]]
"""What answers a request, on any engine. It returns before the response's body is read."""

_KEEPALIVE_SECONDS = 4.0
"""Just under the five that uvicorn, Node and llama.cpp allow an idle connection."""
_STALE_SECONDS = 5.0
"""A connection that breaks later than this was alive, and its server was at work."""


@dataclass(slots=True)
class _ConnectionUse:
    must_be_new: bool
    was_reused: bool = False


_use: ContextVar[_ConnectionUse] = ContextVar("connection_use")


class _Connector(aiohttp.TCPConnector):
    """Tells each request whether its connection came from the pool."""

    def __init__(self, tls: ssl.SSLContext | bool) -> None:
        # The run's concurrency is the only limit.
        super().__init__(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS, ssl=tls)
        self._used: WeakSet[Any] = WeakSet()

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        use = _use.get()
        connection = await super().connect(*arguments, **options)
        while use.must_be_new and connection.protocol in self._used:
            connection.close()
            connection = await super().connect(*arguments, **options)
        use.was_reused = connection.protocol in self._used
        self._used.add(connection.protocol)
        return connection


class Transport:
    """It follows no redirect and keeps no cookie, so a key can't be led to another host."""

    def __init__(self, url: httpx.URL) -> None:
        """Raises InputError."""
        address = proxy_for(url)
        proxy = httpx.Proxy(address) if address else None
        needs_tls = url.scheme == "https" or (proxy is not None and proxy.url.scheme == "https")
        tls = _tls_context() if needs_tls else True
        self._proxy = address
        self._session = cache(
            lambda: aiohttp.ClientSession(
                connector=_Connector(tls), cookie_jar=aiohttp.DummyCookieJar()
            )
        )
        self._for_httpx = cache(lambda: _as_httpx_transport(self._session(), proxy))

    async def post(
        self, url: yarl.URL, headers: Mapping[str, str], body: bytes, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        """For our own calls. httpx's types would add a fifth to what a short one costs."""
        send = partial(
            self._session().post,
            url,
            headers=headers,
            data=body,
            timeout=timeout,
            proxy=self._proxy,
            allow_redirects=False,
            skip_auto_headers=("Accept-Encoding",),
        )
        return await _again_if_stale(send)

    async def send(self, request: httpx.Request) -> httpx.Response:
        """For a request that another program made."""
        return await _again_if_stale(partial(self._for_httpx().handle_async_request, request))

    async def close(self) -> None:
        if self._session.cache_info().currsize:
            await self._session().close()
            self._session.cache_clear()
            self._for_httpx.cache_clear()


def _as_httpx_transport(
    session: aiohttp.ClientSession, proxy: httpx.Proxy | None
) -> httpx.AsyncBaseTransport:
    from httpx_aiohttp import AiohttpTransport

    # The connector verifies. This only spares loading the certificates twice.
    return AiohttpTransport(verify=False, proxy=proxy, client=session)


async def _again_if_stale(send: Callable[[], Awaitable[T]]) -> T:
    """A server may close a pooled connection just as it is taken, as llama.cpp does after each
    stream. It never saw that request, which goes again on a new connection."""
    _use.set(use := _ConnectionUse(must_be_new=False))
    started = monotonic()
    try:
        return await send()
    except aiohttp.ServerTimeoutError:
        raise
    except (httpx.ConnectError, aiohttp.ClientConnectionError):
        if not use.was_reused or monotonic() - started > _STALE_SECONDS:
            raise
    use.must_be_new = True
    return await send()


def shared_tls_context() -> ssl.SSLContext:
    """httpx's default, which takes tens of milliseconds to load."""
    return _loaded_tls_context(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))


@cache
def _loaded_tls_context(_file: str | None, _folder: str | None) -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _tls_context() -> ssl.SSLContext:
    """Raises InputError."""
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        named = os.environ.get("SSL_CERT_FILE")
        where = f"$SSL_CERT_FILE names {named}, which" if named else "the list of certificates"
        raise InputError(f"{where} can't be read: {error.strerror}") from None


def proxy_for(url: httpx.URL) -> str | None:
    """Raises InputError."""
    if url.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    if not (address := proxies.get(scheme)):
        return None
    if address.lower().startswith("socks"):
        raise InputError(
            f"${scheme.upper()}_PROXY names a SOCKS proxy, and only HTTP proxies can be used; "
            f"set {url.scheme.upper()}_PROXY to one, or add {url.host} to NO_PROXY"
        )
    return address if "://" in address else f"http://{address}"
