"""A zero-latency endpoint, in a process of its own. The model's name chooses what it does."""

import asyncio
import json
import random
import re

import uvloop

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_FAULT = b"HTTP/1.1 %d No\r\nRetry-After: 0\r\nContent-Length: 2\r\n\r\n{}"
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_END = b"0\r\n\r\n"
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
CELL = "await asyncio.gather(rlm('left', n=1), rlm('right', n=2))"


def chunk(delta=None, finish=None, **more):
    choices = [{"index": 0, "delta": delta or {}, "finish_reason": finish}]
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return _frame(json.dumps({**head, "choices": choices, **more}))


def _frame(data):
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def ending(finish):
    return chunk(finish=finish, usage=USAGE) + _frame("[DONE]") + _END


def tool_call(name, call_id="c", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": call_id, "type": "function", "function": function}
    return chunk({"tool_calls": [call]}) + ending("tool_calls")


def cell(code):
    return tool_call("ipython", code=code)


WORD = chunk({"content": "word "})
REPLY = _HEAD + WORD * 20 + ending("stop")


def whole_reply():
    """For a peer that doesn't ask for a stream."""
    message = {"role": "assistant", "content": "word " * 20}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m"}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    body = json.dumps({**head, "choices": choices, "usage": USAGE}).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


WHOLE_REPLY = whole_reply()


class Connection(asyncio.Protocol):
    faults = random.Random(0)

    def connection_made(self, transport):
        self.transport, self.buffer = transport, bytearray()

    def data_received(self, data):
        self.buffer += data
        if (split := self.buffer.find(b"\r\n\r\n")) < 0:
            return
        length = _LENGTH.search(self.buffer, 0, split)
        if len(self.buffer) >= split + 4 + (int(length[1]) if length else 0):
            body, self.buffer = self.buffer[split + 4 :], bytearray()
            self.answer(body)

    def answer(self, body):
        write, model = self.transport.write, body[:40]
        if not body:
            write(_FAULT % 404)
        elif body.rfind(b'"stream":true') < 0:
            write(WHOLE_REPLY)
        elif b'"counter_add"' in body and b"total=3" not in body:
            write(_HEAD + tool_call("counter_add", f"c{len(body)}", amount=1))
        elif b'"faulty"' in model and self.faults.random() < 0.2:
            fault = self.faults.choice([429, 500, 503, None])
            write(_FAULT % fault if fault else _HEAD + WORD * 5)
            if not fault:
                self.transport.close()
        elif b'"rlm"' in model and b'"role":"tool"' not in body:
            write(_HEAD + cell(CELL if b"asyncio.gather(...)" in body else "n * 2"))
        elif b'"rlm"' in model and b"asyncio.gather(...)" not in body:
            # Every sub-agent is held with its kernel alive, until all of them are.
            asyncio.get_running_loop().call_later(20, write, REPLY)
        elif b'"slow"' in model:
            self.task = asyncio.create_task(self.drip())
        else:
            write(REPLY)

    async def drip(self):
        self.transport.write(_HEAD)
        for _ in range(600):
            await asyncio.sleep(0.05)
            if self.transport.is_closing():
                return
            self.transport.write(WORD)
        self.transport.write(ending("stop"))


async def main():
    server = await asyncio.get_running_loop().create_server(
        Connection, "127.0.0.1", 0, backlog=4096
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
