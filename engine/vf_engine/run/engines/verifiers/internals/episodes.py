"""What we change in verifiers to follow its episodes, on either path."""

import asyncio
import sys
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Protocol

from aiohttp import web
from verifiers.v1 import env, rollout
from verifiers.v1.dialects import DIALECTS
from verifiers.v1.harnesses.utils.compaction import CONTEXT_WINDOW_FIELDS
from verifiers.v1.interception import server as interception
from verifiers.v1.interception.server import InterceptionServer
from verifiers.v1.session import RolloutSession

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts
from vf_engine.run.calls.current import Playing, episode_timeout, playing
from vf_engine.run.engines.verifiers.internals.patching import StandIn, around

interception_urls: set[str] = set()
"""Of the servers in this process that stand between a harness and its model."""


class Follower(Protocol):
    """Of one trace. It says whether a model's window is to be asked for, or else what it is."""

    owner: Playing | None

    @property
    def asks_for_window(self) -> bool: ...

    def recorded_window(self) -> int | None: ...

    def window_found(self, window: int | None) -> None: ...


followers: ContextVar[dict[str, Any] | None] = ContextVar("followers", default=None)
"""The Follower of each open trace of the run, by the trace's id."""
on_env_error: ContextVar[Callable[[Exception, Any], None] | None] = ContextVar(
    "on_env_error", default=None
)
"""Is given what one of the env's own hooks raised, and verifiers' record of it."""


def _follower(session: Any) -> Follower | None:
    return (followers.get() or {}).get(session.trace.id) if session else None


def _episode_clock() -> Any:
    owner = playing.get()
    return owner.recorder.clock if owner and owner.recorder else asyncio.get_running_loop()


def _timeout_at(when: float | None) -> Any:
    return episode_timeout(None if when is None else when - _episode_clock().time())


@cache
def follow_episodes() -> None:
    # Its timeouts go by the episode's clock, as ours do. They only ask the loop for its time.
    env.asyncio = rollout.asyncio = StandIn(
        asyncio, get_running_loop=_episode_clock, timeout=episode_timeout, timeout_at=_timeout_at
    )
    # Each call is in the journal, and a line for its hop to verifiers would only fill the log.
    interception.web = StandIn(web, AppRunner=partial(web.AppRunner, access_log=None))
    around(RolloutSession, "adopt")(_adopt)
    around(InterceptionServer, "start")(_start_interception)
    around(InterceptionServer, "handle_models")(_list_models)
    around(env, "_as_error")(_as_error)


def _adopt(adopt: Callable[..., None], session: Any, task: Any) -> None:
    # One server handles every episode's requests, and runs their stops and intercepts.
    if (follower := _follower(session)) and follower.owner:
        playing.set(follower.owner)
    adopt(session, task)


async def _start_interception(start: Callable[..., Awaitable[None]], server: Any) -> None:
    await start(server)
    interception_urls.add(url := server.base_url.rstrip("/") + "/")
    server.stack.callback(interception_urls.discard, url)


async def _list_models(relay: Callable[..., Any], server: Any, request: Any) -> Any:
    """A harness asks for the list to learn its model's window, which decides where it compacts."""
    sessions = (server.sessions.get(dialect.secret(request.headers)) for dialect in DIALECTS)
    session: Any = next(filter(None, sessions), None)
    if (follower := _follower(session)) is None:
        return await relay(server, request)
    model = session.ctx.model
    if follower.asks_for_window:
        response = await relay(server, request)
    else:
        card = {
            "id": model,
            "object": "model",
            CONTEXT_WINDOW_FIELDS[0]: follower.recorded_window(),
        }
        response = web.json_response({"object": "list", "data": [card]})
    follower.window_found(_window_in(response.body, model) if response.status == 200 else None)
    return response


def _window_in(listing: bytes, model: str) -> int | None:
    try:
        cards = as_dicts(as_dict(jsonio.loads(listing)).get("data"))
    except ValueError:
        return None
    card = next((card for card in cards if card.get("id") == model), {})
    sizes = map(card.get, CONTEXT_WINDOW_FIELDS)
    return next((size for size in sizes if type(size) is int and size > 0), None)


def _as_error(as_error: Callable[[Exception], Any], error: Exception) -> Any:
    record = as_error(error)
    if listener := on_env_error.get():
        listener(error, record)
    return record


def around_attempts(environment: Any, attempt: Callable[..., Any]) -> Callable[..., Any]:
    """`run_slot` retries an episode without a word. Returns what plays one attempt."""
    original: Callable[..., Any] = environment.run_episode
    environment.run_episode = attempt
    return original


def watch_new_rollout(on_failure: Callable[[Callable[[Exception], None], Exception], None]) -> Any:
    """Its task. verifiers announces a trace from its rollout's constructor, with no way to that.

    `on_failure` gets the function that records an error on the trace, and the error."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    maker = next(frame for frame in frames if frame.f_code is rollout.Rollout.__init__.__code__)
    made = maker.f_locals["self"]
    made.fail = partial(on_failure, made.fail)
    return made.task


def is_called_by_a_judge() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") == "verifiers.v1.judge" for frame, _ in frames)
