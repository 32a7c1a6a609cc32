"""The tap's HTTP server. It passes every byte on, and lets the recording listen."""

import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp
import anyio
import httpx
from aiohttp import web

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_float
from vf_engine.llm.dialects import dialect_of
from vf_engine.llm.faults import CallFailure
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import sent_secrets
from vf_engine.run.runner.pause import Pause
from vf_engine.run.tap.encodings import Unpacker, readable
from vf_engine.run.tap.episodes import AGENT_HEADER, EPISODE_HEADER, Episodes
from vf_engine.run.tap.exchange import Exchange
from vf_engine.run.tap.peers import is_a_stranger
from vf_engine.run.tap.upstreams import Upstream

LARGEST_BODY_BYTES = 64 << 20
"""A larger request is passed on as it arrives, and is not recorded."""
BACKLOG = 4096
_OF_ONE_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
)
_NOT_FORWARDED = _OF_ONE_HOP | {b"host", b"expect", EPISODE_HEADER.encode(), AGENT_HEADER.encode()}
_TIMEOUTS = {"timeout": {"connect": 30.0}}
"""How long to wait for a reply is for the program to say."""
_UPSTREAM_FAULTS = (httpx.TransportError, httpx.StreamError, aiohttp.ClientError, OSError)
_NO_EPISODE = -1
_ONLY_ITS_USER = (
    "with {url} in its command, which any user can read, the tap serves only its own user; "
    "for a program that runs as another, use the variable alone"
)


class Proxy:
    def __init__(
        self,
        upstreams: list[Upstream],
        episodes: Episodes,
        pause: Pause,
        redactor: Redactor,
        *,
        refuses_strangers: bool,
        on_new_secret: Callable[[], object],
        on_unrecorded: Callable[[str], None],
    ) -> None:
        """`on_unrecorded` is told why a model call went by without being recorded in full."""
        self._upstreams = upstreams
        self._episodes = episodes
        self._pause = pause
        self._redactor = redactor
        self._refuses_strangers = refuses_strangers
        self._on_new_secret = on_new_secret
        self._on_unrecorded = on_unrecorded
        self._held: set[anyio.CancelScope] = set()
        self._refusal: str | None = None

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        # aiohttp's complaints quote the request, with the secret in its path and its key.
        silent = logging.Logger(__name__, logging.CRITICAL + 1)
        server = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=silent,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=BACKLOG).start()
            yield
        finally:
            await runner.cleanup()
            for upstream in self._upstreams:
                await upstream.transport.close()

    def refuse_calls(self, reason: str) -> None:
        """Those that are held, and all later ones."""
        self._refusal = reason
        for held in self._held:
            held.cancel()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        target, _, query = request.raw_path.partition("?")
        secret, slash, rest = target.removeprefix("/").partition("/")
        given = secret.encode(errors="replace")
        for upstream in self._upstreams:
            if secrets.compare_digest(given, upstream.secret.encode()):
                break
        else:
            return _error(404, "this is not the tap's URL; use the whole of the one that it gave")
        if self._refuses_strangers and _is_a_strangers(request):
            return _error(403, _ONLY_ITS_USER)
        if "websocket" in request.headers.get("upgrade", "").lower():
            return _error(426, "the tap carries HTTP, and no WebSocket")
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        content = await _read_up_to_the_limit(request)
        if request.method == "POST" and rest in ("reward", "v1/reward"):
            return self._take_reward(content)
        return await self._forward(request, upstream, upstream.url(slash + rest, query), content)

    def _take_reward(self, content: bytes) -> web.Response:
        posted = {}
        with suppress(ValueError, RecursionError):
            posted = as_dict(jsonio.loads(content))
        name, given = posted.get("episode"), posted.get("reward")
        reward = None if isinstance(given, str) else as_float(given)
        if type(name) not in (str, int) or reward is None:
            return _error(400, 'send {"episode": NAME, "reward": NUMBER}, with a finite number')
        if (episode := self._episodes.named.get(str(name))) is None:
            return _error(404, f"no request has had the header X-Episode: {name}")
        episode.score(reward)
        return web.json_response({"episode": name, "reward": reward})

    async def _forward(
        self, request: web.BaseRequest, upstream: Upstream, url: str, content: bytes
    ) -> web.StreamResponse:
        with self._recording():
            if self._redactor.learn(sent_secrets(request.headers, url)):
                self._on_new_secret()
        headers = _without(_NOT_FORWARDED, request.raw_headers)
        exchange, is_a_call = None, request.method == "POST" and dialect_of(url) is not None
        if is_a_call and self._refusal is None:
            exchange = self._begin(request, url, content)
        try:
            if is_a_call and (refusal := await self._admit(exchange)):
                return _error(400, f"the tap is stopping: {refusal}")
            if exchange is not None:
                headers = [_asking_for_what_can_be_read(*pair) for pair in headers]
            body = content if request.content.at_eof() else _with_the_rest(content, request)
            sent = httpx.Request(
                request.method, url, headers=headers, content=body, extensions=_TIMEOUTS
            )
            return await self._relay(request, upstream, sent, exchange)
        finally:
            if exchange is not None:
                with self._recording():
                    exchange.cut_off()

    def _begin(self, request: web.BaseRequest, url: str, content: bytes) -> Exchange | None:
        dialect = dialect_of(url)
        assert dialect is not None
        with self._recording():
            if len(content) > LARGEST_BODY_BYTES:
                raise ValueError(f"its body is over {LARGEST_BODY_BYTES >> 20} MB")
            unpacker = Unpacker(request.headers.get("content-encoding", ""), LARGEST_BODY_BYTES)
            return self._episodes.begin(url, dialect, request.headers, unpacker.unpack(content))
        return None

    async def _admit(self, exchange: Exchange | None) -> str | None:
        """Returns why the call may not be made, if so."""
        if self._refusal is None:
            with anyio.CancelScope() as held:
                self._held.add(held)
                try:
                    with self._recording():
                        await (exchange.start() if exchange else self._pause.wait(_NO_EPISODE))
                finally:
                    self._held.remove(held)
        return self._refusal

    async def _relay(
        self,
        request: web.BaseRequest,
        upstream: Upstream,
        sent: httpx.Request,
        exchange: Exchange | None,
    ) -> web.StreamResponse:
        try:
            answer = await upstream.transport.send(sent)
        except _UPSTREAM_FAULTS as error:
            said = self._broke(exchange, f"the connection to {upstream.host} failed", error)
            return _error(502, said)
        try:
            headers = _without(_OF_ONE_HOP, answer.headers.raw)
            response = web.StreamResponse(
                status=answer.status_code,
                reason=answer.reason_phrase or None,
                headers=[(n.decode(), v.decode(errors="replace")) for n, v in headers],
            )
            if exchange is not None:
                exchange.answered(answer.status_code, answer.headers)
            with suppress(ConnectionError):
                await response.prepare(request)
                try:
                    await self._pass_body(answer, response, exchange)
                except httpx.TransportError as error:
                    self._broke(exchange, f"the stream from {upstream.host} broke", error)
                    # A clean end would pass the fragment off as the whole.
                    if request.transport is not None:
                        request.transport.close()
            return response
        finally:
            await answer.aclose()

    async def _pass_body(
        self, answer: httpx.Response, response: web.StreamResponse, exchange: Exchange | None
    ) -> None:
        left = response.content_length
        async for data in answer.aiter_raw():
            left = left and left - len(data)
            if exchange is not None:
                with self._recording():
                    exchange.heard(data)
                    if left == 0:
                        exchange.ended()
            await response.write(data)
        if exchange is not None:
            with self._recording():
                exchange.ended()

    def _broke(self, exchange: Exchange | None, what: str, error: Exception) -> str:
        said = self._redactor.error(f"{what}: {error or type(error).__name__}")
        if exchange is not None:
            with self._recording():
                exchange.ended(CallFailure(said))
        return said

    @contextmanager
    def _recording(self) -> Iterator[None]:
        """A fault in recording never reaches the program."""
        try:
            yield
        except Exception as error:
            kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
            self._on_unrecorded(f"{kind}{error}")


def _is_a_strangers(request: web.BaseRequest) -> bool:
    if request.transport is None:
        return True
    return is_a_stranger(*map(request.transport.get_extra_info, ("peername", "sockname")))


async def _read_up_to_the_limit(request: web.BaseRequest) -> bytes:
    content = bytearray()
    while len(content) <= LARGEST_BODY_BYTES and (data := await request.content.readany()):
        content += data
    return bytes(content)


async def _with_the_rest(content: bytes, request: web.BaseRequest) -> AsyncIterator[bytes]:
    yield content
    async for data in request.content.iter_any():
        yield data


def _without(
    names: frozenset[bytes], headers: Iterable[tuple[bytes, bytes]]
) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in names]


def _asking_for_what_can_be_read(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    if name.lower() == b"accept-encoding":
        return name, readable(value.decode("latin-1")).encode("latin-1")
    return name, value


def _error(status: int, message: str) -> web.Response:
    """Both providers' SDKs read this form."""
    error = {"type": "error", "error": {"type": "vf_tui_tap", "message": f"vf-tui: {message}"}}
    return web.json_response(error, status=status)
