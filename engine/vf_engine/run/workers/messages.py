"""What a run and its worker say to each other. A worker's events travel as their journal lines.

Messages go in batches, each a pickled list after its length. Both ends are the same user's.
"""

import asyncio
import pickle
import struct
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from vf_engine.events.records import Error
from vf_engine.events.types import RunStarted, TokensStreamed
from vf_engine.jsonio import Json
from vf_engine.run.calls.services import Hold
from vf_engine.run.hosting.env import EnvSummary, TaskChoice, TaskKeys
from vf_engine.run.hosting.jobs import Job, Played

_LENGTH = struct.Struct("!Q")
CUT_OFF = asyncio.CancelledError()
"""Stands for any failure of a call that was not the server's doing."""

# From the run, while the worker loads. Each has one answer, or `Refused`.


class Load(Struct):
    settings: Json
    folder: str
    """The working directory."""
    import_paths: list[str]


class PackTasks(Struct):
    pass


class UseTasks(Struct):
    packed: bytes


class Serve(Struct):
    run: RunStarted
    worker: int


# From the run, afterwards. A ticket stands for one wait, for admission or for a person.


class Cancel(Struct):
    episode: int


class Held(Struct):
    ticket: int
    reason: Hold


class Admitted(Struct):
    ticket: int
    is_contested: bool


class Typed(Struct):
    ticket: int
    reply: Json


class Watched(Struct):
    is_watched: bool


class Stop(Struct):
    pass


# From the worker.


class Refused(Struct):
    why: str


class Done(Struct):
    answer: EnvSummary | TaskKeys | bytes | None = None


class Admit(Struct):
    ticket: int
    episode: int
    agent: str | None


class AskPerson(Struct):
    ticket: int
    episode: int
    request: int
    settings: Json


class Replying(Struct):
    ticket: int


class Released(Struct):
    """Also ends a wait that is no longer wanted."""

    ticket: int
    failure: BaseException | None
    settings: Json
    is_last_try: bool


class Tokens(Struct):
    deltas: list[TokensStreamed]


class Secrets(Struct):
    secrets: list[str]


class Lost(Struct):
    episode: int
    cause: Error


class Broke(Struct):
    episode: int
    why: str


Question = Load | TaskChoice | PackTasks | UseTasks | Serve
ToWorker = Question | Job | Cancel | Held | Admitted | Typed | Watched | Stop
FromWorker = (
    bytes
    | Refused
    | Done
    | Admit
    | AskPerson
    | Replying
    | Released
    | Tokens
    | Secrets
    | Played
    | Lost
    | Broke
)


def packed(batch: Sequence[ToWorker | FromWorker]) -> bytes:
    data = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(data)) + data


class Unpacker:
    """Of one stream, whose pieces may end anywhere."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        buffer, start, messages = self._buffer, 0, []
        buffer += data
        while len(buffer) - start >= _LENGTH.size:
            (size,) = _LENGTH.unpack_from(buffer, start)
            if (end := start + _LENGTH.size + size) > len(buffer):
                break
            messages += pickle.loads(buffer[start + _LENGTH.size : end])
            start = end
        del buffer[:start]
        return messages
