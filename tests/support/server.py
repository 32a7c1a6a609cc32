"""An OpenAI-compatible server on loopback, whose every answer a test decides."""

import asyncio
import contextlib
import inspect
import json
import socket
import threading
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Raw:
    """An HTTP response, piece by piece. A piece may be an Event to wait for, or DROP."""

    pieces: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


DROP = object()
DONE = b"data: [DONE]\n\n"


def event(chunk):
    return f"data: {json.dumps(chunk)}\n\n".encode()


def delta(finish=None, **fields):
    choice = {"index": 0, "delta": fields, "finish_reason": finish}
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return event({**head, "choices": [choice]})


def usage_event(usage):
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    total = usage["prompt_tokens"] + usage["completion_tokens"]
    return event({**head, "choices": [], "usage": {**usage, "total_tokens": total}})


@dataclass
class Say:
    """A well-formed reply. `usage` None counts four characters a token; False leaves it out."""

    content: str = ""
    calls: tuple = ()
    finish: str | None = None
    usage: dict | bool | None = None
    reasoning: str = ""

    def raw(self, body):
        pieces = [delta(role="assistant")]
        pieces += [delta(reasoning_content=self.reasoning)] if self.reasoning else []
        middle = len(self.content) // 2
        halves = (self.content[:middle], self.content[middle:])
        pieces += [delta(content=half) for half in halves if half]
        for index, (name, arguments) in enumerate(self.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call = {"index": index, "id": f"call_{len(body['messages'])}_{index}"}
            function = {"name": name, "arguments": text}
            pieces.append(delta(tool_calls=[{**call, "type": "function", "function": function}]))
        pieces.append(delta(self.finish or ("tool_calls" if self.calls else "stop")))
        if self.usage is not False:
            counted = {
                "prompt_tokens": prompt_tokens(body),
                "completion_tokens": 1 + len(self.content) // 4,
            }
            pieces.append(usage_event(self.usage or counted))
        return Raw([*pieces, DONE])


def whole_reply(text):
    """Not streamed. It reads alike in the Chat and Anthropic dialects, and counts 100 tokens."""
    message = {"role": "assistant", "content": text}
    whole = {
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "content": [{"type": "text", "text": text}],
        "type": "message",
        "stop_reason": "end_turn",
        "usage": {"prompt_tokens": 50, "completion_tokens": 50, "total_tokens": 100},
    }
    return Raw([json.dumps(whole).encode()], headers={"Content-Type": "application/json"})


def prompt_tokens(body):
    return len(json.dumps(body["messages"])) // 4


def call(name, /, **arguments):
    return Say(calls=((name, arguments),))


def cell(code):
    return call("ipython", code=code)


def refuse(status, message="refused", **headers):
    body = json.dumps({"error": {"message": message}}).encode()
    names = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw([body], status, {"Content-Type": "application/json", **names})


def in_turn(*answers):
    """Gives each answer once, and the last one from then on."""
    left = list(answers)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]


def user_text(body):
    return next(message["content"] for message in body["messages"] if message["role"] == "user")


def tool_results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def strictness_complaint(body):
    """What a strict server would refuse in a conversation."""
    unanswered = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool result has no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a tool call has no result"
        elif message.get("content") is None and not message.get("tool_calls"):
            return "a message has no content"
        for made in message.get("tool_calls") or ():
            unanswered.add(made["id"])
            try:
                json.loads(made["function"]["arguments"]).items()
            except (ValueError, AttributeError):
                return "arguments are not an object"
    return "a tool call has no result" if unanswered else None


class Server:
    """Set `answer` to a function of the request's body. Every server here is strict."""

    def __init__(self):
        self.answer = lambda body: "ok"
        self.models = None
        self.raw_bodies = []
        self.requests = []
        self.other_paths = []
        self.listing_headers = []
        self.in_flight = self.most_in_flight = 0
        listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.host = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"http://{self.host}/v1"
        self._closing = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)])
        self._thread.start()

    @property
    def bodies(self):
        return [json.loads(raw) for raw in self.raw_bodies]

    def close(self):
        self._closing.set()
        self._thread.join()

    async def _serve(self, listener):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/responses", self._complete)
        app.router.add_post("/v1/messages", self._complete)
        app.router.add_get("/v1/models", self._list)
        app.router.add_route("*", "/{other:.*}", self._refuse)
        runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        await wait_for(self._closing)
        await runner.cleanup()

    async def _refuse(self, request):
        self.other_paths.append(request.path)
        raise web.HTTPNotFound

    async def _list(self, request):
        self.listing_headers.append(request.headers)
        return web.json_response({"data": self.models}, status=200 if self.models else 404)

    async def _complete(self, request):
        raw = await request.read()
        self.raw_bodies.append(raw)
        self.requests.append(request)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            body = json.loads(raw)
            complaint = request.path.endswith("completions") and strictness_complaint(body)
            answer = refuse(400, complaint) if complaint else self.answer(body)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.in_flight -= 1
        answer = Say(answer) if isinstance(answer, str) else answer
        answer = answer.raw(body) if isinstance(answer, Say) else answer
        response = web.StreamResponse(status=answer.status, headers=answer.headers)
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            for piece in answer.pieces:
                if piece is DROP:
                    request.transport.close()
                elif isinstance(piece, threading.Event):
                    await wait_for(piece)
                else:
                    await response.write(piece)
        return response


async def wait_for(flag):
    while not flag.is_set():
        await asyncio.sleep(0.01)


async def after(flag, answer):
    await wait_for(flag)
    return answer
