"""Which episode the code that is running belongs to."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

import httpx

from vf_engine.events.records import Error
from vf_engine.jsonio import Json
from vf_engine.run.calls.children import Children
from vf_engine.run.calls.deadline import Deadline
from vf_engine.run.calls.recorder import EpisodeRecorder

if TYPE_CHECKING:
    # It brings in aiohttp, which is still loading when this is imported.
    from vf_engine.llm.transport import Send


class EngineCalls(Protocol):
    """For an engine whose own calls are sent through httpx too."""

    def relay(
        self, request: httpx.Request, body: Json, send: "Send"
    ) -> Awaitable[httpx.Response] | None:
        """None for a call that is not an agent's."""

    def caller(self, request: httpx.Request) -> str | None:
        """What to record any other call as. None for a hop inside the engine."""


@dataclass
class Playing:
    recorder: EpisodeRecorder | None
    """None for an env's code that belongs to no episode, such as `Env.start`."""
    may_call_a_model: bool
    engine: EngineCalls | None
    name: str = ""
    """The episode's id."""
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    thread: int = field(default_factory=threading.get_ident)
    """The loop's."""
    start_over: Callable[[Error], None] | None = None
    """Has the episode played again, from its recorded calls."""
    children: Children = field(default_factory=Children)


playing: ContextVar[Playing | None] = ContextVar("playing", default=None)


def episode_timeout(seconds: float | None) -> Deadline | asyncio.Timeout:
    """By the clock of the episode that is running, if one is."""
    owner = playing.get()
    return (
        owner.recorder.deadline(seconds) if owner and owner.recorder else asyncio.timeout(seconds)
    )


def _as_part_of(owner: Playing | None, function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        token = playing.set(owner)
        try:
            return function(*arguments, **options)
        finally:
            playing.reset(token)

    return run


@cache
def follow_into_threads() -> None:
    """Python gives a new thread an empty context, so a judge that a reward calls through a pool
    would belong to no episode, and be paid for again in a replay."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_thread(thread: threading.Thread) -> None:
        if (owner := playing.get()) is not None:
            setattr(thread, "run", _as_part_of(owner, thread.run))  # noqa: B010
        start(thread)

    def submit_work(
        pool: ThreadPoolExecutor, work: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Future[Any]:
        return submit(pool, _as_part_of(playing.get(), work), *arguments, **options)

    setattr(threading.Thread, "start", start_thread)  # noqa: B010
    setattr(ThreadPoolExecutor, "submit", submit_work)  # noqa: B010
