"""Joining a reply's chunks before the chat program reads them.

verifiers gives the program a reply only once it is whole, and the SDK then rebuilds the message
for each chunk, which for a long reply would hold up every episode in the process.
"""

from typing import Any

import httpx

from vf_engine import jsonio
from vf_engine.jsonio import Json
from vf_engine.llm.transport import Send

_DATA, _DONE = b"data:", b"[DONE]"


class _Irregular(Exception):
    """What the SDK makes of such a stream is left to the SDK."""


class WholeReplies(httpx.AsyncBaseTransport):
    def __init__(self, send: Send) -> None:
        self._send = send

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await self._send(request)
        kind = response.headers.get("content-type", "")
        if not kind.startswith("text/event-stream"):
            return response
        try:
            stream = await response.aread()
        finally:
            await response.aclose()
        headers = {"content-type": kind}
        return httpx.Response(response.status_code, headers=headers, content=joined(stream))


def joined(stream: bytes) -> bytes:
    """A stream of one chunk, from which the program makes the same message."""
    try:
        return b"data: %s\n\ndata: [DONE]\n\n" % jsonio.dumps(_one_chunk(_chunks(stream)))
    except (_Irregular, ValueError, LookupError, TypeError, AttributeError):
        return stream


def _chunks(stream: bytes) -> list[Json]:
    *events, unfinished = stream.replace(b"\r\n", b"\n").split(b"\n\n")
    chunks: list[Json] = []
    for event in events:
        if not event.startswith(_DATA) or b"\n" in event or b"\r" in event:
            raise _Irregular
        if (data := event[len(_DATA) :].strip()) == _DONE:
            return chunks
        chunk = jsonio.loads(data)
        if chunk.get("object") != "chat.completion.chunk" or chunk.get("error"):
            raise _Irregular
        chunks.append(chunk)
    if unfinished:
        raise _Irregular
    return chunks


def _one_chunk(chunks: list[Json]) -> Json:
    delta: Json = {}
    finish_reason = None
    for chunk in chunks:
        for choice in chunk["choices"]:
            if choice["index"] != 0:
                raise _Irregular
            _add_delta(delta, choice["delta"])
            finish_reason = choice.get("finish_reason") or finish_reason
    if finish_reason is None:
        raise _Irregular
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    # The SDK keeps the last chunk's usage, even if only an earlier one has any.
    return {**chunks[0], "choices": [choice], "usage": chunks[-1].get("usage")}


def _add_delta(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key == "tool_calls" and value:
            whole[key] = calls = whole.get(key) or []
            _add_calls(calls, value)
        elif key == "reasoning_details" and value:
            # The program joins these itself.
            whole[key] = [*(whole.get(key) or ()), *value]
        elif key == "role" and value:
            whole[key] = value
        else:
            _add_field(whole, key, value)


def _add_calls(calls: list[Json], pieces: list[Json]) -> None:
    for piece in pieces:
        if piece["index"] == len(calls):
            calls.append(piece)
        elif 0 <= piece["index"] < len(calls):
            for key, value in piece.items():
                _add_field(calls[piece["index"]], key, value)
        else:
            raise _Irregular


def _add_field(whole: Json, key: str, value: Any) -> None:
    earlier = whole.get(key)
    if earlier is None or key in ("index", "type"):
        whole[key] = value
    elif isinstance(earlier, str) and isinstance(value, str):
        whole[key] = earlier + value
    elif isinstance(earlier, dict) and isinstance(value, dict):
        for name, member in value.items():
            _add_field(earlier, name, member)
    elif value is not None and value != []:
        raise _Irregular
