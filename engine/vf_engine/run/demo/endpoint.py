"""The demo's OpenAI-compatible server, on loopback. It streams what the script says."""

import asyncio
import contextlib
import itertools
import json
import re
import socket
import threading
import zlib
from collections.abc import Iterator

from aiohttp import web

from vf_engine.jsonio import Json
from vf_engine.run.demo.script import Reply, Script

MODEL = "scripted"
FIRST_TOKEN_SECONDS = 0.7
TOKEN_SECONDS = 0.04


class ScriptedEndpoint:
    def __init__(self, *, paced: bool) -> None:
        """`paced` streams at a speed that can be read; otherwise nothing waits."""
        self._paced = paced
        self._script = Script()
        self._call_numbers = itertools.count(1)
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/v1"
        threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True).start()

    async def _serve(self) -> None:
        app = web.Application(client_max_size=1 << 26)
        app.router.add_post("/v1/chat/completions", self._complete)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await asyncio.Event().wait()

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        reply = self._script.reply(body)
        prompt = json.dumps([body["messages"], body.get("tools")])
        # Uneven, as real calls are, so that episodes drift apart.
        pace = (0.6 + zlib.crc32(prompt.encode()) % 100 / 100) if self._paced else 0
        await asyncio.sleep(pace * FIRST_TOKEN_SECONDS)
        if reply.status != 200:
            headers = reply.headers if self._paced else dict.fromkeys(reply.headers, "0")
            error = {"error": {"message": reply.content}}
            return web.json_response(error, status=reply.status, headers=headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        deltas = list(self._deltas(reply))
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            opening = {"index": 0, "delta": {"role": "assistant"}}
            await response.write(_event({"choices": [opening]}))
            for delta in deltas[: len(deltas) // 2] if reply.breaks else deltas:
                await response.write(_event({"choices": [{"index": 0, "delta": delta}]}))
                await asyncio.sleep(pace * TOKEN_SECONDS)
            if not reply.breaks:
                usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(deltas)}
                usage["total_tokens"] = sum(usage.values())
                choice = {"index": 0, "delta": {}, "finish_reason": reply.finish_reason}
                await response.write(_event({"choices": [choice], "usage": usage}))
                await response.write(b"data: [DONE]\n\n")
        return response

    def _deltas(self, reply: Reply) -> Iterator[Json]:
        yield from ({"reasoning_content": word} for word in _words(reply.reasoning))
        yield from ({"content": word} for word in _words(reply.content))
        if reply.tool:
            name, arguments = reply.tool
            call_id = f"call_{next(self._call_numbers):04}"
            yield {"tool_calls": [{"index": 0, "id": call_id, "function": {"name": name}}]}
            for word in _words(json.dumps(arguments)):
                yield {"tool_calls": [{"index": 0, "function": {"arguments": word}}]}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+", text)


def _event(chunk: Json) -> bytes:
    # The openai SDK, which verifiers' harnesses use, skips a chunk that lacks these.
    head = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return f"data: {json.dumps(head | chunk)}\n\n".encode()
