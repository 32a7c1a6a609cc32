"""The program inside a subprocess kernel. It imports nothing of ours.

It speaks JSON lines with the run over the socket whose descriptor is its first argument.
"""

import ast
import asyncio
import concurrent.futures
import contextlib
import inspect
import itertools
import json
import linecache
import os
import queue
import resource
import signal
import socket
import sys
import threading
import traceback
from typing import Any


class Worker:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.channel = socket.socket(fileno=descriptor)
        self.sending = threading.Lock()
        self.orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.waiting: dict[int, concurrent.futures.Future[Any]] = {}
        self.numbers = itertools.count(1)
        self.loop = asyncio.new_event_loop()
        self.names: dict[str, Any] = {"__name__": "__main__", "asyncio": asyncio}

    def send(self, **message: Any) -> None:
        line = json.dumps(message, default=_plain).encode() + b"\n"
        with self.sending:
            self.channel.sendall(line)

    def listen(self) -> None:
        try:
            for line in self.channel.makefile("rb"):
                message = json.loads(line)
                if "answers" not in message:
                    self.orders.put(message)
                elif (
                    waiter := self.waiting.pop(message["answers"])
                ).set_running_or_notify_cancel():
                    if "error" in message:
                        waiter.set_exception(RuntimeError(message["error"]))
                    else:
                        waiter.set_result(message["value"])
        finally:
            # The run is gone, however it went: take every child along.
            os.killpg(0, signal.SIGKILL)

    def host_function(self, name: str) -> Any:
        async def call(*args: Any, **kwargs: Any) -> Any:
            number = next(self.numbers)
            waiter = self.waiting[number] = concurrent.futures.Future()
            self.send(call=number, name=name, args=args, kwargs=kwargs)
            return await asyncio.wrap_future(waiter)

        call.__name__ = call.__qualname__ = name
        return call

    def execute(self, code: str, name: str) -> None:
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        module = ast.parse(code, name)
        last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
        self.evaluate(module, name, "exec")
        if isinstance(last, ast.Expr):
            value = self.evaluate(ast.Expression(last.value), name, "eval")
            if value is not None:
                print(repr(value), end="")

    def evaluate(self, tree: Any, name: str, mode: str) -> Any:
        compiled = compile(tree, name, mode, flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        value = eval(compiled, self.names)
        awaits = compiled.co_flags & inspect.CO_COROUTINE
        asyncio.set_event_loop(self.loop)
        return self.loop.run_until_complete(value) if awaits else value

    def serve(self) -> None:
        threading.Thread(target=self.listen, daemon=True).start()
        setup = self.orders.get()
        self.names |= setup["variables"]
        self.names |= {name: self.host_function(name) for name in setup["functions"]}
        # Not every system lets this be lowered.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (setup["memory"], setup["memory"]))
        asyncio.set_event_loop(self.loop)
        sys.path.append(os.getcwd())
        for cell in itertools.count(1):
            order, failure = self.orders.get(), None
            try:
                self.execute(order["code"], f"<cell {cell}>")
            except BaseException as error:
                frames = error.__traceback__
                while frames and not frames.tb_frame.f_code.co_filename.startswith("<cell"):
                    frames = frames.tb_next
                failure = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
            # The output has a pipe of its own, so its end is marked there.
            os.write(1, setup["marker"].encode())
            self.send(failure=failure)


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, set | frozenset | range) else str(value)


if __name__ == "__main__":
    Worker(int(sys.argv[1])).serve()
