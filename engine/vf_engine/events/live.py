"""What travels over a live run's socket: commands in, tokens and answers out, a JSON line each."""

from typing import Literal

import msgspec
from msgspec import Struct

from vf_engine.events.types import TokensStreamed

MAX_LINE_BYTES = 1 << 30


class Command(Struct, omit_defaults=True):
    action: Literal["watch", "stop"]


class Answer(Struct):
    ok: bool
    message: str


commands = msgspec.json.Decoder(Command)
answers = msgspec.json.Decoder(Answer)
token_batches = msgspec.json.Decoder(list[TokensStreamed])
