"""What travels over a live run's socket, a JSON line each: commands in, and answers or news out."""

from typing import Literal

import msgspec
from msgspec import Struct

from vf_engine.events.types import TokensStreamed

Action = Literal["watch", "pause", "resume", "stop", "concurrency", "cancel", "rerun", "reply"]
News = list[TokensStreamed] | str
"""Tokens, or why the run is ending where its journal can't be written."""


class Command(Struct, omit_defaults=True):
    action: Action
    number: int | None = None
    episode: str | None = None
    """As the user typed it. For `rerun`, "failed" is every failed one."""
    text: str | None = None
    tool: str | None = None
    """A `reply` is `text`, or a call of `tool` with `text` as its arguments. `number` picks the
    request, where several wait."""


class Answer(Struct):
    ok: bool
    message: str


commands = msgspec.json.Decoder(Command)
answers = msgspec.json.Decoder(Answer)
news: msgspec.json.Decoder[News] = msgspec.json.Decoder(News)
