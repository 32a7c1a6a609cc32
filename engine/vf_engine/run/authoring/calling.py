"""Calling an author's function. A plain one gets a thread, so that it blocks no other episode."""

import asyncio
import ctypes
import inspect
import math
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import anyio.to_thread
from anyio.lowlevel import RunVar

from vf_engine.events.records import Error
from vf_engine.run.calls.current import Playing, playing

_threads: RunVar[anyio.CapacityLimiter] = RunVar("threads")
_needs_main_thread: set[object] = set()
"""The code of plain functions that were seen to set a signal handler."""


class _CallEnded(BaseException):
    """Raised inside a plain function whose result is no longer wanted."""


@dataclass(eq=False)
class AuthoredCall:
    owner: Playing | None
    thread: threading.Thread | None = None
    """While a plain function runs."""
    time_left: float = math.inf
    """Of its episode, as it began."""
    is_abandoned: bool = False
    cpu_clock: int | None = None
    cpu_at_start: float = 0.0
    """Its thread's, in seconds."""
    cpu_at_end: float | None = None
    set_a_handler: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run_here(self, work: Callable[[], Any]) -> Any:
        self.cpu_at_start, self.thread = time.thread_time(), threading.current_thread()
        if sys.platform == "linux":
            self.cpu_clock = time.pthread_getcpuclockid(threading.get_ident())
        try:
            ThreadWatcher.current.started(self)
            return work()
        finally:
            with self._lock:
                self.cpu_at_end, self.thread = time.thread_time(), None
            ThreadWatcher.current.ended(self)

    def abandon(self) -> None:
        """Or a function that loops for ever would take a core for the rest of the run."""
        self.is_abandoned = True
        if self.owner is not None:
            self.owner.children.end_those_of(self)
        with self._lock:
            if self.thread is not None and self.thread.ident is not None:
                thread, ending = ctypes.c_ulong(self.thread.ident), ctypes.py_object(_CallEnded)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ending)


class ThreadWatcher:
    """A worker puts one of its own in `current`. Its methods are called on the call's thread."""

    current: "ThreadWatcher"

    def started(self, call: AuthoredCall) -> None:
        pass

    def ended(self, call: AuthoredCall) -> None:
        pass


ThreadWatcher.current = ThreadWatcher()
calling: ContextVar[AuthoredCall | None] = ContextVar("calling", default=None)


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = calling.set(authored := AuthoredCall(playing.get()))
    if authored.owner and authored.owner.recorder:
        authored.owner.recorder.services.events.flush()
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        result = await _call_plain(authored, function, partial(function, *args, **kwargs))
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        authored.abandon()
        raise
    except (SystemExit, KeyboardInterrupt) as error:
        # Rewards often run what a model wrote. Left alone, its exit() would end the whole run.
        raise RuntimeError(f"it raised {error!r}") from error
    finally:
        calling.reset(token)


async def _call_plain(
    authored: AuthoredCall, function: Callable[..., Any], work: Callable[[], Any]
) -> Any:
    code = getattr(function, "__code__", function)
    if code in _needs_main_thread:
        return _run_on_the_loop(work)
    _notice_signal_handlers()
    if authored.owner and authored.owner.recorder:
        authored.time_left = authored.owner.recorder.time_left
    try:
        result = await anyio.to_thread.run_sync(
            authored.run_here, work, abandon_on_cancel=True, limiter=_thread_limiter()
        )
    except (Exception, _CallEnded):
        if not authored.set_a_handler:
            raise
    if not authored.set_a_handler:
        return result
    _needs_main_thread.add(code)
    if authored.owner is None or authored.owner.start_over is None:
        return _run_on_the_loop(work)
    # Calling it again here would repeat whatever it had already done to the episode's state.
    name = getattr(function, "__name__", "a function")
    why = f"{name} uses signals, which need the main thread, and runs there from now on"
    authored.owner.start_over(Error("NeedsMainThread", why))
    return await asyncio.Future()


def _run_on_the_loop(work: Callable[[], Any]) -> Any:
    """As on a thread of its own, it may start a loop with `asyncio.run`."""
    loop = asyncio.get_running_loop()
    asyncio._set_running_loop(None)
    try:
        return work()
    finally:
        asyncio._set_running_loop(loop)


@cache
def _notice_signal_handlers() -> None:
    """Off the main thread `signal.signal` raises, and math-verify takes that for a wrong answer."""
    set_handler = signal.signal

    def noticed(number: Any, handler: Any) -> Any:
        authored = calling.get()
        loop_thread = authored.owner.thread if authored and authored.owner else None
        # Where the loop is not on the main thread, an async function would fail too.
        can_move = loop_thread == threading.main_thread().ident
        if authored and can_move and authored.thread is threading.current_thread():
            authored.set_a_handler = True
            raise _CallEnded
        return set_handler(number, handler)

    setattr(signal, "signal", noticed)  # noqa: B010


def _thread_limiter() -> anyio.CapacityLimiter:
    # anyio's own would let 40 slow tools hold up everyone else's.
    limiter = _threads.get(None)
    if limiter is None:
        _threads.set(limiter := anyio.CapacityLimiter(math.inf))
    return limiter
